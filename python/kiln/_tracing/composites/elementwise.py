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
def empty_like(x: Expr, dtype: Any = None) -> Expr:
    return call("zeros_like", x, dtype=dtype)


@composite()
def clip(
    x: Expr, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Expr:
    return x.clip(a_min if min is None else min, a_max if max is None else max)


@composite("round", "around")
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
