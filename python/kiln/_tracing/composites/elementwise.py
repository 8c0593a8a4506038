"""Composites that keep the shape."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._expr import Expr, call, traced
from .table import composite, floats


@composite()
def astype(x: Expr, dtype: Any, *, copy: bool = True, device: Any = None) -> Expr:
    return x.astype(dtype, copy=copy)


@composite()
def copy(x: Expr, order: str = "K") -> Expr:
    return x.copy()


@composite()
def full_like(
    x: Expr, fill_value: Any, dtype: Any = None, *, shape: Any = None, device: Any = None
) -> Expr:
    if shape is None:
        return call("full_like", x, fill_value, dtype=dtype)
    return call("full", shape, fill_value, dtype=x.dtype if dtype is None else dtype)


@composite("zeros_like", "empty_like")
def zeros_like(x: Expr, dtype: Any = None, **options: Any) -> Any:
    return full_like(x, 0, dtype, **options)


@composite()
def ones_like(x: Expr, dtype: Any = None, **options: Any) -> Any:
    return full_like(x, 1, dtype, **options)


@composite()
def clip(
    x: Expr, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Expr:
    return x.clip(a_min if min is None else min, a_max if max is None else max)


@composite("round")
def round_(x: Expr, decimals: int = 0) -> Expr:
    if decimals == 0 or (decimals > 0 and x.dtype.kind in "iu"):
        return call("round", x)
    scale = 10.0 ** abs(decimals)
    if x.dtype.kind in "iu":
        return (call("round", x.astype(np.float64) / scale) * scale).astype(x.dtype)
    return call("round", x * scale) / scale if decimals > 0 else call("round", x / scale) * scale


@composite()
def fabs(x: Expr) -> Expr:
    return abs(floats(x))


@composite(arrays=2)
def float_power(x: Expr, y: Expr) -> Expr:
    wide = np.result_type(x.dtype, y.dtype, np.float64)
    return x.astype(wide) ** y.astype(wide)


@composite("divmod", arrays=0)
def divmod_(x: Any, y: Any) -> tuple[Expr, Expr]:
    return call("floor_divide", x, y), call("remainder", x, y)


@composite()
def modf(x: Expr) -> tuple[Expr, Expr]:
    whole = call("trunc", floats(x))
    return call("copysign", call("where", np.isinf(x), 0, x - whole), x), whole


@composite()
def heaviside(x: Expr, at_zero: Any) -> Expr:
    step = call("where", np.isnan(x), floats(x), x > 0)
    return call("where", x == 0, at_zero, step)


@composite(arrays=2)
def digitize(x: Expr, bins: Expr, right: bool = False) -> Expr:
    """The bins may rise or fall."""
    passed = (x[..., None] > bins if right else x[..., None] >= bins) | np.isnan(x)[..., None]
    return call("where", bins[0] > bins[-1], len(bins) - passed.sum(-1), passed.sum(-1))


@composite()
def sinc(x: Expr) -> Expr:
    angle = np.pi * call("where", x == 0, 1e-20, x)
    return call("sin", angle) / angle


@composite()
def isposinf(x: Expr) -> Expr:
    return x == np.inf


@composite()
def isneginf(x: Expr) -> Expr:
    return x == -np.inf


@composite(arrays=0)
def select(conditions: Sequence[Any], choices: Sequence[Any], default: Any = 0) -> Any:
    for condition, choice in reversed([*zip(conditions, choices, strict=True)]):
        default = call("where", condition, choice, default)
    return default


@composite(arrays=0)
def polyval(coefficients: Any, x: Any) -> Any:
    x = traced(x)
    return functools.reduce(lambda y, c: y * x + c, coefficients, call("zeros_like", x))


@composite(arrays=2)
def isin(x: Expr, among: Expr, *, invert: bool = False) -> Expr:
    found = (x[..., None] == among.ravel()).any(-1)
    return ~found if invert else found
