"""Composites that are sums of products, or of neighbours."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..._errors import KilnTypeError, KilnValueError
from ..._expr import Expr, call, possible_view, traced
from .table import composite, floats

for _name in "matmul", "outer", "tensordot", "vecdot":
    composite(f"linalg.{_name}", arrays=2)(functools.partial(call, _name))


@composite(arrays=0)
def einsum(subscripts: str, *operands: Any, optimize: Any = False, **options: Any) -> Expr:
    """`optimize` is ignored, since the order of the sums is kiln's to choose."""
    result = call("einsum", subscripts, *operands, **options)
    given, arrow, wanted = subscripts.partition("->")
    labels = [label for label in given if label.isalpha()]
    sums_nothing = all(label in wanted if arrow else labels.count(label) == 1 for label in labels)
    if len(operands) == 1 and sums_nothing and result.ndim:
        return possible_view(result, operands[0], "einsum")
    return result


@composite(arrays=2)
def inner(a: Expr, b: Expr) -> Expr:
    return call("tensordot", a, b, ((-1,), (-1,))) if a.ndim and b.ndim else a * b


@composite(arrays=2)
def vdot(a: Expr, b: Expr) -> Expr:
    return call("vecdot", a.ravel(), b.ravel())


@composite(arrays=2)
def kron(a: Expr, b: Expr) -> Expr:
    rank = max(a.ndim, b.ndim)
    a, b = (x[(None,) * (rank - x.ndim)] for x in (a, b))
    products = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return products.reshape([*map(operator.mul, a.shape, b.shape)])


@composite("cross", "linalg.cross", arrays=2)
def cross(a: Expr, b: Expr, *, axis: int = -1) -> Expr:
    if a.shape[axis] != 3 or b.shape[axis] != 3:
        raise KilnValueError("cross takes vectors of length 3")
    u, v = (call("moveaxis", x, axis, 0) for x in (a, b))
    return call("stack", [u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))], axis)


@composite("linalg.matrix_power")
def matrix_power(x: Expr, n: int) -> Any:
    if n < 0:
        raise KilnTypeError("kiln cannot invert a matrix")
    if n == 0:
        return call("broadcast_to", call("eye", x.shape[-1], dtype=x.dtype), x.shape)
    if n == 1:
        return x
    half = matrix_power(x, n // 2)
    return half @ half @ x if n % 2 else half @ half


@composite(arrays=2)
def convolve(a: Expr, v: Expr, mode: str = "full") -> Expr:
    if a.ndim != 1 or v.ndim != 1 or mode not in ("full", "same", "valid"):
        raise KilnValueError('convolve takes two vectors, and the mode "full", "same" or "valid"')
    a, v = (a, v) if len(a) >= len(v) else (v, a)
    reach = len(v) - 1
    widths = {"full": reach, "same": (reach - reach // 2, reach // 2), "valid": 0}[mode]
    return (call("sliding_window_view", call("pad", a, widths), len(v)) * v[::-1]).sum(-1)


@composite()
def trapezoid(y: Expr, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    if x is not None:
        x = traced(x)
        dx = call("diff", call("moveaxis", x, axis, -1) if x.ndim > 1 else x)
    y = call("moveaxis", y, axis, -1)
    return ((y[..., 1:] + y[..., :-1]) * dx / 2.0).sum(-1)


@composite(arrays=2)
def correlate(a: Expr, v: Expr, mode: str = "valid") -> Any:
    if len(a) < len(v):
        return np.conj(correlate(v, a, mode))[::-1]
    return convolve(a, np.conj(v)[::-1], mode)


@composite()
def cov(x: Expr, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    parts = [x] if y is None else [x, traced(y)]
    rows: Any = np.vstack([floats(part) if rowvar else floats(part).T for part in parts])
    centred = rows - rows.mean(1, keepdims=True)
    freedom = rows.shape[1] - (int(not bias) if ddof is None else ddof)
    return (centred @ np.conj(centred).T / freedom).squeeze()


@composite()
def corrcoef(x: Expr, y: Any = None, rowvar: bool = True) -> Any:
    covariance = cov(x, y, rowvar)
    if covariance.ndim == 0:
        return covariance / covariance
    deviations = np.sqrt(covariance.diagonal())
    return (covariance / deviations[:, None] / deviations).clip(-1, 1)


@composite()
def gradient(f: Expr, *spacings: Any, axis: Any = None) -> Any:
    """With even spacings, and first differences at the ends."""
    axes = normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    if any(map(np.ndim, spacings)):
        raise KilnTypeError("kiln traces gradient only with a number for each spacing")
    steps = spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes)
    slopes = []
    for each, step in zip(axes, steps, strict=True):
        y = call("moveaxis", floats(f), each, 0)
        parts = [y[1:2] - y[:1], (y[2:] - y[:-2]) / 2, y[-1:] - y[-2:-1]]
        slopes.append(call("moveaxis", call("concatenate", parts, 0) / step, 0, each))
    return tuple(slopes) if len(slopes) > 1 else slopes[0]
