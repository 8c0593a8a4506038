"""Rules for views, new tensors, joins and look-ups."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from .. import _functions as kiln
from .._expr import Expr
from .rules import Kind, rule


def along(x: Expr, axis: int, index: Any) -> Expr:
    return x[(slice(None),) * (axis % x.ndim) + (index,)]


def no_negatives(indices: Expr, length: int) -> Expr:
    """Puts negative indices out of range, for operations that do not count from the end."""
    return kiln.where(indices < 0, length, indices)


rule("alias detach", Kind.FREE)(lambda x: x)
rule("view _unsafe_view", Kind.FREE)(lambda x, shape: x.reshape(tuple(shape)))
rule("t", Kind.FREE)(lambda x: x.T)
rule("transpose.int", Kind.FREE)(lambda x, a, b: x.swapaxes(a, b))
rule("permute", Kind.FREE)(lambda x, axes: x.transpose(tuple(axes)))
rule("unsqueeze", Kind.FREE)(lambda x, axis: kiln.expand_dims(x, axis))
rule("squeeze", Kind.FREE)(lambda x: x.squeeze())
rule("squeeze.dim", Kind.FREE)(lambda x, axis: x.squeeze(axis) if x.shape[axis] == 1 else x)
rule("select.int", Kind.FREE)(along)
rule("slice.Tensor", Kind.FREE)(lambda x, axis, a, b, step: along(x, axis, slice(a, b, step)))
rule("unbind.int", Kind.FREE)(lambda x, axis: [along(x, axis, at) for at in range(x.shape[axis])])


@rule("expand", Kind.FREE)
def _expand(x: Expr, shape: Sequence[int]) -> Expr:
    kept = [x.shape[at - len(shape)] if n == -1 else n for at, n in enumerate(shape)]
    return kiln.broadcast_to(x, tuple(kept))


@rule("split_with_sizes", Kind.FREE)
def _split(x: Expr, sizes: Sequence[int], axis: int) -> list[Expr]:
    ends = itertools.accumulate(sizes, initial=0)
    return [along(x, axis, slice(*pair)) for pair in itertools.pairwise(ends)]


@rule("split.Tensor", Kind.FREE)
def _split_evenly(x: Expr, size: int, axis: int) -> Any:
    return _split(x, [size] * max(math.ceil(x.shape[axis] / max(size, 1)), 1), axis)


def _full(shape: Sequence[int], value: Any) -> Expr:
    return kiln.full(tuple(shape), value, "f64" if isinstance(value, float) else "i64")


def _counts_in_integers(*bounds: Any) -> bool:
    return all(not isinstance(bound, float) for bound in bounds)


def _have_one_rank(parts: Sequence[Any], _: int) -> bool:
    """PyTorch lets an empty tensor have another rank than those that it meets."""
    return len({part.dim() for part in parts}) == 1


rule("full", Kind.FREE)(_full)
rule("zeros", Kind.FREE)(lambda shape: _full(shape, 0))
rule("ones", Kind.FREE)(lambda shape: _full(shape, 1))
rule("scalar_tensor", Kind.FREE)(lambda value: _full((), value))
rule("full_like", Kind.PLAIN)(lambda x, value: _full(x.shape, value))
rule("zeros_like", Kind.PLAIN)(lambda x: _full(x.shape, 0))
rule("empty_like", Kind.FREE)(lambda x: _full(x.shape, 0))
rule("ones_like", Kind.PLAIN)(lambda x: _full(x.shape, 1))
rule("arange", Kind.FREE, _counts_in_integers)(lambda end: kiln.arange(end))
rule("arange.start", Kind.FREE, _counts_in_integers)(lambda start, end: kiln.arange(start, end))

rule("cat", when=_have_one_rank)(lambda parts, axis: kiln.concatenate(list(parts), axis))
rule("stack")(lambda parts, axis: kiln.stack(list(parts), axis))
rule("flip", Kind.PLAIN)(lambda x, axes: kiln.flip(x, tuple(axes)))
rule("tril", Kind.PLAIN)(lambda x, k: kiln.tril(x, k))
rule("triu", Kind.PLAIN)(lambda x, k: kiln.triu(x, k))
rule("embedding", Kind.PLAIN)(lambda table, indices, _: table[no_negatives(indices, len(table))])


@rule("slice_backward", when=lambda *arguments: arguments[-1] == 1)
def _unslice(dy: Expr, shape: Sequence[int], axis: int, start: int, end: int, _: int) -> Expr:
    before = slice(start, end).indices(shape[axis])[0]
    widths = [(0, 0)] * len(shape)
    widths[axis] = (before, shape[axis] - before - dy.shape[axis])
    return kiln.pad(dy, tuple(widths))


@rule("constant_pad_nd", Kind.PLAIN, when=lambda _, widths, __: all(n >= 0 for n in widths))
def _pad(x: Expr, widths: Sequence[int], value: Any) -> Expr:
    pairs = [*zip(widths[::2], widths[1::2], strict=True)]
    pairs += [(0, 0)] * (x.ndim - len(pairs))
    return kiln.pad(x, tuple(pairs[::-1]), "constant", _full((), value).astype(x.dtype))


@rule("gather", Kind.PLAIN, when=lambda x, axis, index: _have_one_rank([x, index], axis))
def _gather(x: Expr, axis: int, index: Expr) -> Expr:
    # The index may cover only the first of the other axes' elements.
    rows = [slice(n if isinstance(n, int) else None) for n in index.shape]
    rows[axis] = slice(None)
    return kiln.take_along_axis(x[tuple(rows)], no_negatives(index, x.shape[axis]), axis)


rule("index_select", Kind.PLAIN)(
    lambda x, axis, index: kiln.take(x, no_negatives(index, x.shape[axis]), axis)
)
rule("repeat", Kind.PLAIN)(lambda x, counts: kiln.tile(x, tuple(counts)))
