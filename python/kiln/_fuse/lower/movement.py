"""Rules that only move elements: views, selections and writes."""

import operator
from typing import Any

import numpy as np

from ..declined import Declined
from . import elementwise, layout
from .lowering import Lowering, common_mask, on_samples, require_unmasked
from .value import Value


def rearrange(lowering: Lowering, function: Any, x: Value, *options: Any, **named: Any) -> Value:
    """For those that work on a sample as they do on the array, such as `transpose` and `triu`."""
    require_unmasked(x)
    if x.is_scalar:
        raise Declined(f"it calls {function.__name__} on a scalar")
    made = on_samples(function, x, *options, **named)
    if not np.may_share_memory(made, x.sample):
        lowering.count(x.size, passes=2, calls=8)
    return lowering.result(function(x.expr, *options, **named), made)


def reshape(lowering: Lowering, x: Value, shape: Any) -> Value:
    require_unmasked(x)
    if x.is_scalar or not layout.is_in_c_order(x.sample):
        raise Declined("it reshapes a new array that is not in C order")
    expr = x.expr.reshape(np.broadcast_to(0, x.shape).reshape(shape).shape)
    return lowering.result(expr, np.empty((2,) * expr.ndim, x.dtype))


def view(lowering: Lowering, x: Value, index: Any) -> Value:
    """Of a basic index."""
    require_unmasked(x)
    items = index if isinstance(index, tuple) else (index,)
    if x.is_scalar or any(isinstance(item, tuple | bool | np.bool_) for item in items):
        raise Declined("it has an advanced index")
    np.broadcast_to(0, x.shape)[index]  # It raises if the index is out of range.
    small = [slice(None) if isinstance(i, slice) else i if i in (None, ...) else 0 for i in items]
    return lowering.result(x.expr[index], x.sample[tuple(small)])


def difference(lowering: Lowering, x: Value, *, axis: int = -1) -> Value:
    before = (slice(None),) * range(len(x.shape))[axis]
    later, earlier = (view(lowering, x, (*before, at)) for at in (slice(1, None), slice(-1)))
    ufunc = np.not_equal if x.dtype.kind == "b" else np.subtract
    return elementwise.apply(lowering, ufunc, later, earlier)


def select(lowering: Lowering, x: Value, index: Value) -> Value:
    """`x[index]`, for an array of bools or integers."""
    require_unmasked(x, index)
    if not x.shape or not index.shape:
        raise Declined("it indexes a scalar, or with one that it has computed")
    made = on_samples(operator.getitem, x, index)
    lowering.count(index.size, passes=1 if index.dtype.kind == "b" else 3, calls=2)
    if index.dtype.kind == "b":
        _check_mask(x, index)
        return lowering.result(x.expr, made, mask=index)
    at, length = index.expr.astype(np.int64), x.shape[0]
    lowering.alarms.fails_if((index.expr < -length) | (index.expr >= length))
    return lowering.result(x.expr.take(np.where(at < 0, at + length, at), 0, mode="clip"), made)


def update(lowering: Lowering, old: Value, value: Value, *, function: Any) -> Value:
    """What `old += value` and its kin leave in `old`."""
    if old.is_scalar:
        return elementwise.apply(lowering, function, old, value)
    new = elementwise.apply(lowering, function, Value(old.expr, old.sample, old.mask), value)
    if new.shape != old.shape or not np.can_cast(new.dtype, old.dtype, "same_kind"):
        raise Declined("the result does not fit the array that it updates")
    return lowering.result(lowering.cast(new, old.dtype), old.sample, old.mask)


def assign(lowering: Lowering, target: Value, value: Value) -> Value:
    """What `target[...] = value` leaves in it."""
    require_unmasked(value)
    lowering.count(target.size)
    expr = np.broadcast_to(_converted(lowering, value, target), target.shape)
    return lowering.result(expr, target.sample)  # type: ignore[arg-type]


def assign_where(lowering: Lowering, target: Value, mask: Value, value: Value) -> Value:
    """What `target[mask] = value` leaves in it."""
    _check_mask(target, mask)
    common_mask(Value(target.expr, target.sample, mask), value)
    lowering.count(target.size, calls=2)
    expr = np.where(mask.expr, _converted(lowering, value, target), target.expr)
    return lowering.result(expr, target.sample)


def _converted(lowering: Lowering, value: Value, target: Value) -> Any:
    expr = lowering.cast(value, target.dtype)
    if value.is_scalar and not value.is_weak and {value.dtype.kind, target.dtype.kind} <= set("iu"):
        lowering.check_fits(value.expr, target.dtype, None)  # An array would wrap.
    return expr


def _check_mask(x: Value, mask: Value) -> None:
    require_unmasked(mask)
    if mask.dtype.kind != "b" or mask.shape != x.shape or not x.shape:
        raise Declined("an index is not a mask of the array's own shape")
