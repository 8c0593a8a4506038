"""Rules for reductions and products."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import _functions as kiln
from .._expr import Expr, call
from .rules import Kind, Meaning, rule

_LARGEST_PRODUCT = 2**28


def _axes(dims: Sequence[int] | None) -> tuple[int, ...] | None:
    """To PyTorch, no axes mean all."""
    return tuple(dims) if dims else None


def _over_axes(name: str) -> Meaning:
    return lambda x, dims, keep: call(name, x, _axes(dims), keep)


for _theirs, _ours in {
    "sum.dim_IntList": "sum",
    "mean.dim": "mean",
    "amax": "max",
    "amin": "min",
    "logsumexp": "logsumexp",
}.items():
    rule(_theirs)(_over_axes(_ours))

rule("sum")(lambda x: kiln.sum(x))
rule("mean")(lambda x: kiln.mean(x))
rule("max")(lambda x: kiln.max(x))
rule("min")(lambda x: kiln.min(x))
rule("any.dim", Kind.PLAIN)(lambda x, axis, keep: kiln.any(x, axis, keep))
rule("all.dim", Kind.PLAIN)(lambda x, axis, keep: kiln.all(x, axis, keep))
rule("argmax", Kind.PLAIN)(lambda x, axis, keep: kiln.argmax(x, axis, keep))
rule("argmin", Kind.PLAIN)(lambda x, axis, keep: kiln.argmin(x, axis, keep))


@rule("var.correction")
def _var(x: Expr, dims: Sequence[int] | None, correction: Any, keep: bool) -> Expr:
    return kiln.var(x, _axes(dims), keep, 1 if correction is None else correction)


rule("std.correction")(lambda x, dims, correction, keep: kiln.sqrt(_var(x, dims, correction, keep)))
rule("_softmax")(lambda x, axis, _: kiln.softmax(x, axis))
rule("_log_softmax")(lambda x, axis, _: kiln.log_softmax(x, axis))
rule("_softmax_backward_data")(lambda dy, y, axis, _: y * (dy - kiln.sum(dy * y, axis, True)))
rule("_log_softmax_backward_data")(
    lambda dy, y, axis, _: dy - kiln.exp(y) * kiln.sum(dy, axis, True)
)


@rule("_safe_softmax")
def _safe_softmax(x: Expr, axis: int) -> Expr:
    return kiln.where(kiln.max(x, axis, True) == -float("inf"), 0, kiln.softmax(x, axis))


def _is_worth_fusing(*operands: Any) -> bool:
    """A large product can only tie with ATen's, which also knows the matrix units."""
    a, b = operands[-2:]
    work = a.numel() * b.shape[-1]
    is_plain = a.is_cpu and a.dtype in (torch.float32, torch.float64)
    return is_plain and isinstance(work, int) and work <= _LARGEST_PRODUCT


rule("mm bmm", when=_is_worth_fusing)(lambda a, b: a @ b)
rule("addmm", when=_is_worth_fusing)(lambda bias, a, b: a @ b + bias)
