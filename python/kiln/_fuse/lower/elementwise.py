"""Rules for ufuncs, operators and the like. Each operand is cast as NumPy's own loop would."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import _numpy
from ..._expr import Expr
from ..._operators import UFUNCS
from ..declined import Declined
from . import costs, layout
from .alarms import Alarms
from .lowering import Lowering, common_mask, on_samples, require_unmasked
from .value import Value

# On floats, these never warn.
_SILENT = frozenset(
    """negative positive absolute fabs sign floor ceil trunc rint copysign conjugate minimum maximum
    fmin fmax tanh arctan arctan2""".split()
)
# How many of the first operands have infinities and NaNs that are sure to show in the result.
_CARRIED = {
    **dict.fromkeys(["add", "subtract", "multiply", "hypot"], 2),
    **dict.fromkeys("divide square sqrt log log2 log10 log1p sin cos sinh cosh".split(), 1),
}
_ONE_PASS = _SILENT - {"tanh", "arctan", "arctan2"} | {"add", "subtract", "multiply", "square"}
_OVERFLOWING = (operator.add, operator.sub, operator.mul, operator.pow, operator.neg, abs)
_ELISION_BYTES = 256 * 1024


class _Step(NamedTuple):
    """One application of a ufunc."""

    name: str
    operands: Sequence[Value]
    exprs: Sequence[Expr]
    """The operands, cast to the types of NumPy's loop."""
    exponent: Any
    """A number if this is a float or complex power by a literal, else None."""
    result: Value


def is_known(ufunc: np.ufunc) -> bool:
    """Whether it is one of NumPy's own elementwise ufuncs, and the tracer has it."""
    is_numpys = vars(np).get(ufunc.__name__) is ufunc
    return is_numpys and ufunc.nout == 1 and not ufunc.signature and _numpy.has_ufunc(ufunc)


def apply(lowering: Lowering, function: Any, *operands: Value) -> Value:
    """The rule for a ufunc or an operator."""
    ufunc = UFUNCS.get(function, function)
    kinds = [type(x.sample) if x.is_weak and x.dtype.kind != "b" else x.dtype for x in operands]
    *loop, dtype = ufunc.resolve_dtypes((*kinds, None))
    made = on_samples(function, *operands)
    if getattr(made, "dtype", None) != dtype:
        raise Declined(f"NumPy has a special case for this {ufunc.__name__}")
    mask = common_mask(*operands)
    exprs = [lowering.cast(x, each) for x, each in zip(operands, loop, strict=True)]
    is_literal_power = ufunc is np.power and not isinstance(operands[1].expr, Expr)
    exponent = operands[1].expr if is_literal_power and dtype.kind in "fc" else None
    expr = ufunc(*exprs)
    if exponent == 0.5 and function is operator.pow and not operands[0].is_scalar:
        expr = np.sqrt(exprs[0])
    elif dtype.kind == "c" and type(exponent) in (int, float):
        expr = exprs[0] ** exponent  # As a real number, so that a whole one makes a few products.
    elif ufunc is np.sign and dtype.kind == "f":
        expr = np.where(exprs[0] == 0, 0, expr)  # Never -0.
    elif ufunc is np.power and dtype.kind == "f" and _may_be_half(operands[1]):
        # NumPy may take a square root for this, which differs from a power at -inf and -0.
        differs = (exprs[0] == -np.inf) | ((exprs[0] == 0) & np.signbit(exprs[0]))
        lowering.alarms.fails_if(differs & (exprs[1] == 0.5), mask)
    result = lowering.result(expr, made, mask)

    step = _Step(ufunc.__name__, operands, exprs, exponent, result)
    if dtype.kind in "iu":
        _watch_integers(lowering.alarms, function, exprs, result)
    elif loop[0].kind == "c":
        _watch_complex(lowering.alarms, step)
    elif dtype.kind == "f":
        _watch_floats(lowering.alarms, step)
    if function is not ufunc:
        _check_elision(operands, result)
    _count(lowering, step, is_complex=loop[0].kind == "c")
    return result


def _watch_floats(alarms: Alarms, step: _Step) -> None:
    if step.name in _SILENT:
        return
    is_growing = type(step.exponent) in (int, float) and step.exponent > 0
    carried = step.operands[: _CARRIED.get(step.name, int(is_growing))]
    # A NaN among the operands excuses one in the result, except to logaddexp, which still warns.
    alarms.watch(step.result, [] if step.name == "logaddexp" else step.exprs, carried)


def _watch_complex(alarms: Alarms, step: _Step) -> None:
    """With an infinite or NaN part, kiln's result need not be NumPy's, so NumPy must do the run."""
    is_sum = step.name in ("add", "subtract")
    if is_sum and not any(map(alarms.is_kept_finite, step.operands)):
        _watch_floats(alarms, step)  # Each part is added as a float is.
    elif is_sum or step.name in ("multiply", "square", "absolute") or step.exponent == 2:
        alarms.keep_finite(step.result, step.operands)  # The result shows any such part.
    else:
        for each in *step.exprs, step.result.expr:
            alarms.fails_if(~np.isfinite(each), step.result.mask)


def _count(lowering: Lowering, step: _Step, is_complex: bool) -> None:
    """Notes the time that NumPy would take, less any that a kernel would lose."""
    result, mask = step.result, step.result.mask
    is_cheap = step.name in _ONE_PASS or result.dtype.kind == "b" or step.exponent == 2
    if lowering.alarms.is_kept_finite(result):
        is_large = mask is None and result.size >= costs.UNCACHED_COMPLEX_ELEMENTS
        lowering.count(result.size if is_large else 0, passes=2)
    elif is_complex and (is_cheap or mask):
        # NumPy is as quick as a kernel that must check each operand, or quicker.
        lowering.count(0)
        lowering.numpy_time -= costs.KERNEL_COMPLEX * result.size
    elif mask is None:
        lowering.count(result.size, passes=1 if is_cheap else 3)
    else:  # NumPy may have next to no elements to work on, and the kernel has them all.
        lowering.count(0)
        if not is_cheap and step.name != "divide":
            lowering.numpy_time -= costs.KERNEL_FUNCTION * result.size


def _may_be_half(exponent: Value) -> bool:
    if not isinstance(exponent.expr, Expr):
        return bool(exponent.expr == 0.5)
    return exponent.dtype.kind == "f" and exponent.size == 1


def _watch_integers(alarms: Alarms, function: Any, exprs: list[Expr], result: Value) -> None:
    ufunc = UFUNCS.get(function, function)
    limits = np.iinfo(result.dtype)
    if ufunc in (np.floor_divide, np.remainder, np.fmod):
        overflows = (exprs[1] == -1) & (exprs[0] == limits.min)
        alarms.warns_if((exprs[1] == 0) | overflows, result.mask)
    elif ufunc is np.power:
        alarms.fails_if(exprs[1] < 0, result.mask)
    elif ufunc is np.reciprocal:
        raise Declined("it takes the reciprocal of integers")
    if result.is_scalar and function in _OVERFLOWING:  # Arrays wrap in silence, but scalars warn.
        rough = function(*(expr.astype(np.float64) for expr in exprs))
        margin = limits.max * 2.0**-40
        low = limits.min + margin if limits.min else 0.0
        alarms.warns_if((rough < low) | (rough > limits.max - margin))


def _check_elision(operands: tuple[Value, ...], result: Value) -> None:
    """NumPy may reuse a large temporary for an operator's result, which then lies as that does."""
    if result.mask or result.size * result.dtype.itemsize < _ELISION_BYTES:
        return
    for x in operands:
        may_be_reused = x.is_computed and x.shape == result.shape and x.dtype == result.dtype
        if may_be_reused and not layout.lie_alike(x.sample, result.sample):
            raise Declined("its arrays lie in different orders")


def where(lowering: Lowering, condition: Value, a: Value, b: Value) -> Value:
    made = on_samples(np.where, condition, a, b)
    chosen = lowering.cast(condition, np.dtype(bool))
    expr = np.where(chosen, lowering.cast(a, made.dtype), lowering.cast(b, made.dtype))
    lowering.count(expr.size, passes=3, calls=2)
    return lowering.result(expr, made, common_mask(condition, a, b))


def clip(lowering: Lowering, x: Value, low: Value | None, high: Value | None) -> Value:
    made = on_samples(np.clip, x, low, high)
    if made.dtype.kind == "c" or x.is_weak:
        raise Declined("it clips complex or plain numbers")
    expr = lowering.cast(x, made.dtype)
    for bound, ufunc in (low, np.maximum), (high, np.minimum):
        if bound:
            expr = ufunc(expr, lowering.cast(bound, made.dtype))
    lowering.count(expr.size, calls=3)
    return lowering.result(expr, made, common_mask(*filter(None, (x, low, high))))


def astype(lowering: Lowering, x: Value, dtype: Any) -> Value:
    expr = lowering.cast(x, np.dtype(dtype))
    lowering.count(x.size)
    return lowering.result(expr, x.sample.astype(dtype), x.mask)


def copy(lowering: Lowering, x: Value) -> Value:
    lowering.count(x.size)
    return lowering.result(x.expr, x.sample.copy(), x.mask)


def conj(lowering: Lowering, x: Value) -> Value:
    """The method, which unlike the ufunc gives back a real array itself."""
    return apply(lowering, np.conjugate, x) if x.dtype.kind == "c" else x


def outer(lowering: Lowering, ufunc: np.ufunc, a: Value, b: Value) -> Value:
    require_unmasked(a, b)
    if a.is_scalar or b.is_scalar:
        raise Declined("it takes an outer product of scalars")
    index = (..., *[None] * len(b.shape))
    return apply(lowering, ufunc, Value(a.expr[index], a.sample[index]), b)


def outer_product(lowering: Lowering, a: Value, b: Value) -> Value:
    require_unmasked(a, b)
    flat = [
        Value(np.ravel(x.expr), layout.sample_of(np.ravel(x.sample), (x.size,))) for x in (a, b)
    ]
    lowering.count(0, calls=2)
    return outer(lowering, np.multiply, *flat)
