"""Rules for reductions, and for the products that are one."""

import operator
from typing import Any

import numpy as np

from ..declined import Declined
from . import elementwise
from .lowering import Lowering, on_samples, require_unmasked
from .value import Value


def total(
    lowering: Lowering, x: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
) -> Value:
    _check_operand(x)
    if x.mask and (axis is not None or keepdims):
        require_unmasked(x)
    terms = lowering.cast(x, on_samples(np.sum, x).dtype if dtype is None else np.dtype(dtype))
    made = on_samples(np.sum, x, axis, dtype, keepdims=keepdims)
    if x.mask:
        terms = np.where(x.mask.expr, terms, made.dtype.type(0))
    result = lowering.result(terms.sum(axis, keepdims=bool(keepdims)), made)
    if made.dtype.kind in "fc":
        lowering.alarms.watch_sum(result, terms, axis, [x])
    lowering.count(x.size, calls=4)
    return result


def mean(
    lowering: Lowering, x: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
) -> Value:
    return _mean(lowering, x, axis, dtype, keepdims, ddof=0)


def variance(
    lowering: Lowering, x: Value, axis: Any = None, *, ddof: int = 0, keepdims: bool = False
) -> Value:
    """By NumPy's steps, so that it overflows where they do."""
    require_unmasked(x)
    if x.dtype.kind == "c":
        raise Declined("it takes the variance of complex numbers")
    centred = elementwise.apply(lowering, np.subtract, x, mean(lowering, x, axis, keepdims=True))
    squares = elementwise.apply(lowering, np.square, centred)
    return _mean(lowering, squares, axis, None, keepdims, ddof)


def deviation(lowering: Lowering, x: Value, *options: Any, **named: Any) -> Value:
    return elementwise.apply(lowering, np.sqrt, variance(lowering, x, *options, **named))


def norm(lowering: Lowering, x: Value, *, axis: Any = None, keepdims: bool = False) -> Value:
    if x.dtype.kind != "f":
        raise Declined("it takes the norm of something other than real floats")
    made = on_samples(np.linalg.norm, x, axis=axis, keepdims=keepdims)
    squares = total(lowering, elementwise.apply(lowering, np.square, x), axis, keepdims=keepdims)
    return lowering.result(np.sqrt(squares.expr), made)


def choice(
    lowering: Lowering, function: Any, x: Value, axis: Any = None, *, keepdims: bool = False
) -> Value:
    """For those that do no arithmetic: `max`, `argmin`, `any` and their kin."""
    _check_operand(x)
    require_unmasked(x)
    made = on_samples(function, x, axis, keepdims=keepdims)
    lowering.count(x.size, calls=4)
    return lowering.result(function(x.expr, axis, keepdims=bool(keepdims)), made)


def product(lowering: Lowering, function: Any, a: Value, b: Value) -> Value:
    """Of a matrix and a vector, or of two vectors."""
    require_unmasked(a, b)
    if not (1 <= len(a.shape) <= 2 and 1 <= len(b.shape) <= 2):
        raise Declined("a product of scalars or stacks is left to NumPy")
    if len(a.shape) == len(b.shape) == 2 and a.shape[0] > 1 and b.shape[1] > 1:
        raise Declined("a product of matrices is left to BLAS")
    made = on_samples(function, a, b)
    if made.dtype.kind == "b":
        raise Declined("a product of bools is left to NumPy")
    result = lowering.result(lowering.cast(a, made.dtype) @ lowering.cast(b, made.dtype), made)
    if made.dtype.kind in "fc":
        lowering.alarms.watch(result, (), [a, b])
    lowering.count(max(a.size, b.size), passes=0.5, calls=2)
    return result


def _mean(lowering: Lowering, x: Value, axis: Any, dtype: Any, keepdims: bool, ddof: int) -> Value:
    dtype = np.dtype(dtype or (x.dtype if x.dtype.kind in "fc" else np.float64))
    if dtype.kind not in "fc":
        raise Declined("it takes a mean in integers")
    summed = total(lowering, x, axis, dtype, keepdims=keepdims)
    if x.mask:
        count = x.mask.expr.sum()
        lowering.alarms.fails_if(count == 0)
    else:
        count = x.size // summed.size - operator.index(ddof)
        if count <= 0:
            raise Declined("there are no degrees of freedom")
    lowering.count(summed.size, calls=4)
    wide = summed.expr.astype(np.result_type(dtype, np.float64))
    return lowering.result(wide / count, summed.sample)


def _check_operand(x: Value) -> None:
    if not x.shape:
        raise Declined("it reduces a scalar")
