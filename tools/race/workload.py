"""What a workload of the race consists of, and how its inputs are drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

Arrays = dict[str, np.ndarray]
Call = Callable[[], Any]
Draw = Callable[[np.random.Generator], np.ndarray]

f16, bf16, f32, f64 = np.float16, ml_dtypes.bfloat16, np.float32, np.float64


@dataclass(frozen=True)
class Way:
    """How a peer's users would do a workload. `prepare` takes the inputs and the thread count."""

    peer: str
    prepare: Callable[[Arrays, int], Call | None]


@dataclass(frozen=True)
class Workload:
    name: str
    kernel: str
    inputs: dict[str, Draw]
    # The library primitive that does the same job to `x`, and its axis.
    primitive: tuple[str, int] | None = None
    # Those along which the inputs are repeated, for the large size on a card.
    growing_axes: tuple[int, ...] = (0,)
    # With none, each peer runs the kernel's own text. Else the first gives the expected results.
    ways: Sequence[Way] = ()
    # The error allowed, over the greatest result, where some peer trades accuracy for speed.
    tolerance: float | None = None
    # What is compared in place of a result that is random.
    statistic: Callable[[np.ndarray], Any] = np.asarray
    # The input that the result is written over.
    overwrites: str | None = None

    def draw(self) -> Arrays:
        random = np.random.default_rng(1)
        return {name: page_aligned(draw(random)) for name, draw in self.inputs.items()}


def page_aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a page, so that no time depends on where the allocator put it."""
    pool = np.empty(array.nbytes + 4096, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, pool, offset=-pool.ctypes.data % 4096)
    copy[...] = array
    return copy


def normal(*shape: int, dtype: DTypeLike = f32, std: float = 1) -> Draw:
    return lambda random: random.normal(0, std, shape).astype(dtype)


def uniform(low: float, high: float, *shape: int, dtype: DTypeLike = f32) -> Draw:
    return lambda random: random.uniform(low, high, shape).astype(dtype)


def integers(low: int, high: int, *shape: int, dtype: DTypeLike = f32) -> Draw:
    return lambda random: random.integers(low, high, shape).astype(dtype)
