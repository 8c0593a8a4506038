"""Samples: tiny arrays with the type and the order of axes of real ones.

NumPy is run on them, so its own rules say what type each result has, whether it is an array or a
scalar, how it lies in memory, and whether the call is an error.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

Shape = tuple[int, ...]

MIN_FOLDED_LENGTH = 8192
ROW_LENGTHS = range(2048, 63, -1)


def sample_of(model: Any, shape: Shape) -> Any:
    """Like the model in everything but its shape, which is cut down from the one given."""
    if not isinstance(model, np.ndarray):
        return type(model)(0)
    small = tuple(min(extent, 2) for extent in shape)
    stored = tuple(n if stride else 1 for n, stride in zip(small, model.strides, strict=True))
    sample = _empty(stored, model.dtype, _order(model))
    sample[...] = 0
    return sample if stored == small else np.broadcast_to(sample, small)


def maker(shape: Shape, sample: Any) -> Callable[[], np.ndarray]:
    """Of new arrays that lie as the sample does."""
    if is_in_c_order(sample):
        return functools.partial(np.empty, shape, sample.dtype)
    if is_in_c_order(sample.T):
        return functools.partial(np.empty, shape, sample.dtype, "F")
    return functools.partial(np.empty_like, sample, shape=shape)


@functools.lru_cache(maxsize=16)
def in_rows(shape: Shape) -> Shape:
    """A long vector's length as rows and columns, if it has such factors. Any other shape stays.

    kiln sums a row in the pass that stores it, but takes another pass to sum a whole vector.
    """
    if len(shape) == 1 and shape[0] >= MIN_FOLDED_LENGTH:
        for columns in ROW_LENGTHS:
            if shape[0] % columns == 0:
                return shape[0] // columns, columns
    return shape


def is_in_c_order(sample: Any) -> bool:
    return bool(sample.flags.c_contiguous)


def lie_alike(a: np.ndarray, b: np.ndarray) -> bool:
    def long_axes(sample: np.ndarray) -> list[int]:
        return [axis for axis in _order(sample) if sample.shape[axis] > 1]

    return long_axes(a) == long_axes(b)


def _order(array: np.ndarray) -> list[int]:
    """The axes, from the outermost in memory."""
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def _empty(shape: Shape, dtype: np.dtype[Any], order: list[int]) -> np.ndarray:
    packed = np.empty([shape[axis] for axis in order], dtype)
    return packed.transpose([order.index(axis) for axis in range(len(order))])
