"""Composites that write to their first argument."""

from typing import Any

import numpy as np

from ..._expr import Expr, call, traced
from .table import composite


@composite("add.at")
def add_at(x: Expr, index: Any, updates: Any) -> None:
    updates = traced(updates)
    if isinstance(index, Expr | np.ndarray) and index.dtype.kind in "iu":
        x[...] = call("scatter_add", x, index, updates)
        return
    positions = call("arange", x.size).reshape(x.shape)[index]
    x[...] = call("scatter_add", x.ravel(), positions, updates).reshape(x.shape)


@composite(arrays=2)
def copyto(x: Expr, source: Expr, *, where: Any = True) -> None:
    x[...] = source if where is True else call("where", traced(where), source.astype(x.dtype), x)


@composite(arrays=2)
def put_along_axis(x: Expr, indices: Expr, values: Any, axis: int) -> None:
    positions = call("arange", x.size).reshape(x.shape)
    positions = call("take_along_axis", positions, indices, axis)
    x[...] = call("scatter", x.ravel(), positions, traced(values).astype(x.dtype)).reshape(x.shape)


@composite()
def fill_diagonal(x: Expr, values: Any) -> None:
    at = call("arange", min(x.shape))
    x[(at,) * x.ndim] = values
