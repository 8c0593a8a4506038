"""What the rules share while a graph becomes a kernel: samples, casts, alarms and costs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._dtypes import NUMPY_NAMES
from ..._expr import Expr, call
from ..declined import Declined
from . import costs, layout
from .alarms import Alarms, Vigilance
from .value import Value

# NumPy rounds to 16-bit floats after every step, and kiln only at the end.
TYPES = frozenset(np.dtype(name) for name in NUMPY_NAMES.values() if "float16" not in name)


class Lowering:
    def __init__(self, exprs: Sequence[Expr], given: Sequence[Any], vigilance: Vigilance) -> None:
        self.inputs = [
            Value(expr, layout.sample_of(operand, expr.shape))
            for expr, operand in zip(exprs, given, strict=True)
        ]
        self.alarms = Alarms(vigilance)
        self.numpy_time = 0.0

    def result(self, expr: Expr, model: Any, mask: Value | None = None) -> Value:
        """`model` is what NumPy made of the operands' samples."""
        if not isinstance(model, np.ndarray | np.generic):
            raise Declined(f"a result is of type {type(model).__name__}")
        check_type(model.dtype)
        if 0 in expr.shape:
            raise Declined("an array is empty")
        if mask is None and model.ndim != expr.ndim:
            raise Declined("a result has another shape in kiln")
        sample = layout.sample_of(model, expr.shape if mask is None else (2,))
        return Value(expr.astype(model.dtype), sample, mask, is_computed=True)

    def count(self, elements: int, passes: float = 1, calls: int = 1) -> None:
        """Notes work that NumPy would do."""
        self.numpy_time += calls * costs.NUMPY_CALL + passes * costs.NUMPY_ELEMENT * elements

    def cast(self, value: Value, dtype: np.dtype[Any]) -> Any:
        """As NumPy converts it, with an alarm for whatever does not fit."""
        check_type(dtype)
        source, expr = value.dtype, value.expr
        if source.kind == "c" and dtype.kind != "c":
            raise Declined("it casts a complex number to a real one")
        if not isinstance(expr, Expr):
            with np.errstate(all="raise", under="ignore"):
                return call("astype", dtype.type(expr), dtype=dtype)
        if value.is_weak:
            expr = expr.astype(source)
            if source.kind == "i" and dtype.kind in "fc":
                expr = expr.astype(np.float64)
        if source == dtype:
            return expr
        if dtype.kind in "iu" and (source.kind == "f" or (source.kind == "i" and value.is_weak)):
            self.check_fits(expr, dtype, value.mask)
        result = expr.astype(dtype)
        if source.kind in "fc" and dtype.kind in "fc" and not np.can_cast(source, dtype):
            self.alarms.watch(Value(result, dtype.type(0), value.mask), [expr], [value])
        return result

    def check_fits(self, expr: Any, dtype: np.dtype[Any], mask: Value | None) -> None:
        limits = np.iinfo(dtype)
        low, beyond = limits.min, limits.max + 1
        if expr.dtype.kind == "f":
            self.alarms.fails_if(~((expr >= float(low)) & (expr < float(beyond))), mask)
        else:
            self.alarms.fails_if((expr < low) | (expr > limits.max), mask)


def check_type(dtype: np.dtype[Any]) -> None:
    if dtype not in TYPES or dtype.metadata:
        raise Declined(f"it has elements of type {dtype}")


def on_samples(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """What NumPy makes of the values' samples."""
    with np.errstate(all="ignore"):
        return function(*(x.sample if isinstance(x, Value) else x for x in args), **kwargs)


def common_mask(*values: Value) -> Value | None:
    """A selection can meet only scalars, and selections by the same mask."""
    masks = {value.mask for value in values if value.mask or np.ndim(value.sample)}
    if len(masks) > 1:
        raise Declined("the length of an array depends on its values")
    return masks.pop() if masks else None


def require_unmasked(*values: Value) -> None:
    if any(value.mask for value in values):
        raise Declined("the length of an array depends on its values")
