"""Rules for reductions and products."""

from collections.abc import Sequence
from typing import Any

from .. import _functions as kiln
from .._expr import Expr, call
from .rules import Kind, Meaning, rule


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
rule("any", Kind.PLAIN)(lambda x: kiln.any(x))
rule("all", Kind.PLAIN)(lambda x: kiln.all(x))
rule("prod")(lambda x: kiln.prod(x))
rule("prod.dim_int")(lambda x, axis, keep: kiln.prod(x, axis, keep))
rule("max.dim")(lambda x, axis, keep: (kiln.max(x, axis, keep), kiln.argmax(x, axis, keep)))
rule("min.dim")(lambda x, axis, keep: (kiln.min(x, axis, keep), kiln.argmin(x, axis, keep)))
rule("cumsum")(lambda x, axis: kiln.cumsum(x, axis))
rule("cumprod")(lambda x, axis: kiln.cumprod(x, axis))
rule("topk")(lambda x, k, axis: (kiln.topk(x, k, axis), kiln.argtopk(x, k, axis)))
rule("sort")(lambda x, axis: (kiln.sort(x, axis), kiln.argsort(x, axis)))


@rule("linalg_vector_norm", when=lambda _, order, *__: order in (1, 2))
def _norm(x: Expr, order: float, dims: Sequence[int] | None, keep: bool) -> Expr:
    total = kiln.sum(abs(x) if order == 1 else x * x, _axes(dims), keep)
    return total if order == 1 else kiln.sqrt(total)


@rule("var.correction")
def _var(x: Expr, dims: Sequence[int] | None, correction: Any, keep: bool) -> Expr:
    return kiln.var(x, _axes(dims), keep, 1 if correction is None else correction)


rule("std.correction")(lambda x, dims, correction, keep: kiln.sqrt(_var(x, dims, correction, keep)))
rule("var_mean.correction")(
    lambda x, dims, correction, keep: (
        _var(x, dims, correction, keep),
        kiln.mean(x, _axes(dims), keep),
    )
)
rule("_softmax")(lambda x, axis, _: kiln.softmax(x, axis))
rule("_log_softmax")(lambda x, axis, _: kiln.log_softmax(x, axis))
rule("_softmax_backward_data")(lambda dy, y, axis, _: y * (dy - kiln.sum(dy * y, axis, True)))
rule("_log_softmax_backward_data")(
    lambda dy, y, axis, _: dy - kiln.exp(y) * kiln.sum(dy, axis, True)
)


@rule("_safe_softmax")
def _safe_softmax(x: Expr, axis: int) -> Expr:
    return kiln.where(kiln.max(x, axis, True) == -float("inf"), 0, kiln.softmax(x, axis))


rule("mm bmm mv dot")(lambda a, b: a @ b)
rule("addmm")(lambda bias, a, b: a @ b + bias)
