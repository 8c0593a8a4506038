"""The value of `x` after `x[index] = value`."""

import operator
from typing import Any

import numpy as np

from .._aliases import CERTAIN_VIEWS, WRITABLE_VIEWS, Source
from .._errors import KilnIndexError, KilnTypeError
from .._numpy import Call


def after_write(call: Call, x: Any, items: tuple[Any, ...], value: Any) -> Any:
    if all(map(_is_basic, items)):
        return _after_basic_write(call, x, items, _stretched(call, value, x[items]))
    if len(items) == 1 and getattr(items[0], "dtype", None) == np.bool_ and value.ndim == 0:
        mask = call("astype", items[0], dtype=bool)
        if mask.shape != x.shape[: mask.ndim]:
            raise KilnIndexError(f"a mask of shape {mask.shape} cannot index one of {x.shape}")
        return call("where", mask[(..., *[None] * (x.ndim - mask.ndim))], value, x)
    if len(items) == 1 and getattr(items[0], "dtype", np.dtype(float)).kind in "iu":
        return call("scatter", x, items[0], _stretched(call, value, x[items]))
    return _scattered(call, x, lambda whole: whole[items], value)


def taken_anew(call: Call, source: Source) -> Any:
    """A view, after a write to its memory."""
    if source.function not in CERTAIN_VIEWS:
        raise KilnTypeError(
            f"an array is assigned to between {_described(source)} and the use of that result, "
            "which kiln cannot follow: work on a .copy()"
        )
    return call(source.function, source.base, *source.args, **dict(source.kwargs))


def base_after(call: Call, source: Source, new: Any) -> Any:
    """What a view's base holds once the view holds `new`."""
    base = source.base
    if source.is_update:
        return call("broadcast_to", new.astype(base.dtype), base.shape)
    if source.function not in WRITABLE_VIEWS:
        raise KilnTypeError(
            f"kiln cannot assign to the result of {source.function}: work on a .copy()"
        )
    if source.function == "getitem":
        return after_write(call, base, source.args[0], new)
    return _scattered(call, base, lambda whole: taken_anew(call, source._replace(base=whole)), new)


def is_stored_back(update: Source, x: Any, index: Any) -> bool:
    """Whether it is the `+=` of `x[index] += y`."""
    view = update.base._source
    return (
        update.is_update
        and view is not None
        and (view.base is x and view.function == "getitem")
        and len(view.args[0]) == len(index)
        and all(
            a is b or (type(a) in (int, slice) and type(b) is type(a) and a == b)
            for a, b in zip(view.args[0], index, strict=True)
        )
    )


def _described(source: Source) -> str:
    return f"a {source.function}= on it" if source.is_update else f"its {source.function}"


def _scattered(call: Call, x: Any, view: Call, value: Any) -> Any:
    """x after `view(x)[...] = value`. Applied to the positions, the view says where values go."""
    positions = view(call("arange", x.size).reshape(x.shape))
    updates = _stretched(call, value, positions)
    return call("scatter", x.ravel(), positions.ravel(), updates.ravel()).reshape(x.shape)


def _after_basic_write(call: Call, x: Any, items: tuple[Any, ...], value: Any) -> Any:
    """The value is padded out to the shape of x, and chosen where the index reaches."""
    items = tuple(item for item in items if item is not None)
    gap = next((at for at, item in enumerate(items) if item is ...), len(items))
    before, after = items[:gap], items[gap + 1 :]
    items = (*before, *[slice(None)] * (x.ndim - len(before) - len(after)), *after)
    spans = [
        None if isinstance(item, slice) and item == slice(None) else _span(item, length)
        for item, length in zip(items, x.shape, strict=True)
    ]
    if any(span is not None and not span for span in spans):
        return x
    value = value.reshape(
        [n if span is None else len(span) for span, n in zip(spans, x.shape, strict=True)]
    )
    reached = None
    for axis, span in enumerate(spans):
        if span is None:
            continue
        if span.step < 0:
            value, span = call("flip", value, axis), span[::-1]
        along = (slice(None),) * axis
        if span.step > 1 and len(span) > 1:
            value = value.repeat(span.step, axis)[(*along, slice(span[-1] - span[0] + 1))]
        widths = [(0, 0)] * x.ndim
        widths[axis] = span[0], x.shape[axis] - span[-1] - 1
        value = call("pad", value, widths)
        at = call("arange", x.shape[axis])[(..., *[None] * (x.ndim - axis - 1))]
        within = (at >= span[0]) & (at <= span[-1])
        if span.step > 1 and len(span) > 1:
            within = within & ((at - span[0]) % span.step == 0)
        reached = within if reached is None else reached & within
    return value if reached is None else call("where", reached, value, x)


def _span(item: Any, length: Any) -> range:
    if not isinstance(length, int):
        raise KilnTypeError("a dynamic axis can only be assigned to as a whole")
    if isinstance(item, slice):
        return range(length)[item]
    at = range(length)[operator.index(item)]
    return range(at, at + 1)


def _stretched(call: Call, value: Any, selection: Any) -> Any:
    while value.ndim > selection.ndim and value.shape[0] == 1:
        value = value[0]
    return call("broadcast_to", value, selection.shape)


def _is_basic(item: object) -> bool:
    if item is None or item is ...:
        return True
    return isinstance(item, slice | int | np.integer) and not isinstance(item, bool)
