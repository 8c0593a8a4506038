"""What a node of the graph becomes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Value:
    expr: Any
    """An `Expr`, or a literal number."""
    sample: Any
    """What NumPy would have, in small: an array, a NumPy scalar or a Python number."""
    mask: Value | None = None
    """If NumPy would have `x[mask]`, then `expr` is all of `x`, and this says what counts."""
    is_computed: bool = False
    """Whether NumPy would hold it in a temporary array."""

    @cached_property  # So that it outlasts the trace.
    def shape(self) -> tuple[int, ...]:
        return getattr(self.expr, "shape", ())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(self.sample)

    @property
    def is_weak(self) -> bool:
        """Whether it is a Python number, which takes the type of what it meets."""
        return not isinstance(self.sample, np.ndarray | np.generic)

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.sample, np.ndarray)
