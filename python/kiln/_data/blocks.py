"""Runs an elementwise kernel on each block of Dask arrays, when they are computed."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import Error, KilnTypeError
from .holders import library_of

if TYPE_CHECKING:
    from .flow import Flows


def is_lazy(value: object) -> bool:
    return library_of(value) == "dask.array"


def placeholder(value: Any, resize: Callable[[int], int] | None = None) -> Any:
    """For a Dask array, a NumPy array of its type and shape that takes no memory.

    With `resize`, which maps each length to another, NumPy's arrays get one too.
    """
    if not is_lazy(value) and not (resize and isinstance(value, np.ndarray)):
        return value
    shape = [3 if math.isnan(extent) else extent for extent in value.shape]
    return np.broadcast_to(np.zeros((), value.dtype), [*map(resize or int, shape)])


def call(kernel: Any, flows: Flows, arrays: Mapping[str, Any], out: Any) -> Any:
    import dask.array

    if out is not None:
        raise KilnTypeError("a call on a Dask array is lazy, and cannot take out=")
    if not _is_elementwise(flows, arrays):
        raise _not_elementwise()
    shaped = {name: dask.array.asarray(x) for name, x in arrays.items() if np.ndim(x) or is_lazy(x)}
    scalars = {name: x for name, x in arrays.items() if name not in shaped}
    empty = {name: np.zeros([min(1, n) for n in x.shape], x.dtype) for name, x in shaped.items()}
    models = kernel(**scalars, **empty)

    def result(place: int | None, model: np.ndarray) -> Any:
        if model.ndim > max(x.ndim for x in shaped.values()):  # A stack, and not a complex array.
            raise _not_elementwise()
        # Blocks are paired by their axes, counted from the last.
        paired = [part for x in shaped.values() for part in (x, tuple(range(x.ndim))[::-1])]
        meta = np.empty((0,) * model.ndim, model.dtype)
        task = _Task(kernel, tuple(shaped), scalars, place)
        return dask.array.blockwise(
            task, tuple(range(model.ndim))[::-1], *paired, meta=meta, token="kiln"
        )

    if isinstance(models, tuple):
        return tuple(result(place, model) for place, model in enumerate(models))
    return result(None, models)


def _not_elementwise() -> Error:
    return KilnTypeError(
        "the kernel is not elementwise, so it cannot run on a Dask array block by block: "
        "use dask.array.map_blocks if it can, with blocks that are whole along its other axes"
    )


def _is_elementwise(flows: Flows, arrays: Mapping[str, Any]) -> bool:
    """Other shapes are tried too, since `x / len(x)` looks elementwise at any one shape."""
    formula = flows.of(arrays).formula
    resizings = (lambda n: min(n, 2), lambda n: n + (n > 1))
    try:
        return formula is not None and all(
            flows.of({name: placeholder(x, resize) for name, x in arrays.items()}).formula
            == formula
            for resize in resizings
        )
    except Error:
        return False


class _Task:
    """What Dask calls on each block. `place` picks one of several results."""

    def __init__(
        self, kernel: Any, names: tuple[str, ...], scalars: dict[str, Any], place: int | None
    ) -> None:
        self.kernel, self.names, self.scalars, self.place = kernel, names, scalars, place

    def __call__(self, *blocks: Any) -> Any:
        results = self.kernel(**self.scalars, **dict(zip(self.names, blocks, strict=True)))
        return results if self.place is None else results[self.place]
