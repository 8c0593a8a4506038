"""Composites that reduce, scan or sort."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..._errors import KilnTypeError
from ..._expr import Expr, call, traced
from ..._numpy import REDUCTIONS
from .table import composite, floats


def _reduction(name: str) -> None:
    composite(name)(lambda x, *args, **kwargs: getattr(x, name)(*args, **kwargs))


for _name in REDUCTIONS:
    _reduction(_name)


@composite()
def ptp(x: Expr, axis: Any = None, *, keepdims: bool = False) -> Expr:
    return x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims)


@composite()
def average(x: Expr, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return x.mean(axis, keepdims=keepdims)
    weights = traced(weights)
    if weights.ndim != x.ndim:
        weights = weights[(..., *[None] * (x.ndim - 1 - normalize_axis_index(axis, x.ndim)))]
    weights = call("broadcast_to", weights, x.shape)
    return (floats(x) * weights).sum(axis, keepdims=keepdims) / weights.sum(axis, keepdims=keepdims)


@composite()
def trace(x: Expr, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Expr:
    return x.diagonal(offset, axis1, axis2).sum(-1, dtype=dtype)


@composite("linalg.trace")
def last_trace(x: Expr, *, offset: int = 0, dtype: Any = None) -> Any:
    return trace(x, offset, -2, -1, dtype)


@composite(arrays=2)
def allclose(a: Expr, b: Expr, *args: Any, **kwargs: Any) -> Expr:
    return call("isclose", a, b, *args, **kwargs).all()


@composite(arrays=2)
def array_equal(a: Expr, b: Expr) -> Any:
    return a.shape == b.shape and (a == b).all()


def _scan(name: str, standard_name: str, identity: int) -> None:
    def scan(
        x: Expr, axis: int | None = None, dtype: Any = None, *, include_initial: bool = False
    ) -> Expr:
        result = call(name, x if dtype is None else x.astype(dtype), axis)
        if dtype is not None:
            result = result.astype(dtype)
        if not include_initial:
            return result
        widths = [(0, 0)] * result.ndim
        widths[axis or 0] = 1, 0
        return call("pad", result, widths, "constant", identity)

    composite(name, standard_name)(scan)


_scan("cumsum", "cumulative_sum", 0)
_scan("cumprod", "cumulative_prod", 1)


def _ordering(name: str) -> None:
    """kiln's sort is stable, which serves for every `kind`."""

    def order(
        x: Expr,
        axis: int | None = -1,
        kind: Any = None,
        *,
        stable: Any = None,
        descending: bool = False,
    ) -> Any:
        if not descending:
            return call(name, x, axis)
        # Of equal elements the earlier still comes first, and NaN is still last.
        x, axis = (x.ravel(), 0) if axis is None else (x, axis)
        positions = call("argsort", -x if x.dtype.kind not in "biu" else ~x, axis)
        return positions if name == "argsort" else call("take_along_axis", x, positions, axis)

    composite(name)(order)


_ordering("sort")
_ordering("argsort")


@composite()
def quantile(x: Expr, q: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """By NumPy's default method, between the two nearest ranks."""
    if not isinstance(q, int | float) or not 0 <= q <= 1:
        raise KilnTypeError("a traced quantile needs one constant share, from 0 to 1")
    ranks = call("sort", floats(x.ravel() if axis is None else call("moveaxis", x, axis, -1)))
    place = q * (operator.index(ranks.shape[-1]) - 1)
    low, high, share = ranks[..., math.floor(place)], ranks[..., math.ceil(place)], place % 1
    between = low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)
    result = call("where", call("isnan", ranks[..., -1]), math.nan, between)
    if not keepdims:
        return result
    return result.reshape((1,) * x.ndim) if axis is None else call("expand_dims", result, axis)


@composite()
def percentile(x: Expr, q: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    return quantile(x, q / 100, axis, keepdims=keepdims)


@composite("linalg.vector_norm")
def vector_norm(x: Expr, *, axis: Any = None, keepdims: bool = False, ord: float = 2) -> Expr:
    sizes = abs(floats(x))
    if math.isinf(ord):
        return (sizes.max if ord > 0 else sizes.min)(axis, keepdims=keepdims)
    if ord == 0:
        return (sizes != 0).sum(axis, keepdims=keepdims).astype(sizes.dtype)
    return (sizes**ord).sum(axis, keepdims=keepdims) ** (1 / ord)


@composite("linalg.norm")
def norm(x: Expr, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if ord is None or (ord == "fro" and len(axes) == 2) or len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord in (None, "fro") else ord)
    if len(axes) != 2 or ord not in (1, -1, np.inf, -np.inf):
        raise KilnTypeError(f"kiln cannot trace the norm of order {ord!r} over {len(axes)} axes")
    sums = abs(floats(x)).sum(axes[math.isinf(ord)], keepdims=True)
    return (sums.max if ord > 0 else sums.min)(axes, keepdims=keepdims)


@composite("linalg.matrix_norm")
def matrix_norm(x: Expr, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)
