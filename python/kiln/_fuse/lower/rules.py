"""Which of NumPy's functions a kernel can stand for, and the walk that applies their rules.

A rule takes the `Lowering`, a `Value` for each operand, and the call's other arguments. One that is
given an argument which it does not name raises `TypeError`, and so declines.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._operators import UFUNCS
from ..declined import Declined
from . import costs, elementwise, movement, reductions
from .graph import Graph, Input, Node
from .lowering import Lowering, check_type
from .movement import assign as assign
from .movement import assign_where as assign_where
from .movement import select as select
from .movement import update as update
from .value import Value


class Rule(NamedTuple):
    lower: Callable[..., Value]
    operands: int = 1
    """How many of its first arguments are arrays."""


@dataclass(frozen=True)
class UfuncMethod:
    """Such as `np.add.outer`."""

    ufunc: np.ufunc
    method: str

    @property
    def __name__(self) -> str:
        return self.method


def _shared_rule(rule: Callable[..., Value], *functions: Any, operands: int = 1) -> dict[Any, Rule]:
    """Entries for a rule that serves several functions, and is passed the one at hand."""

    def bound(function: Any) -> Rule:
        return Rule(lambda lowering, *args, **kw: rule(lowering, function, *args, **kw), operands)

    return {function: bound(function) for function in functions}


_CHOICES = (np.max, np.min, np.amax, np.amin, np.argmax, np.argmin, np.any, np.all)
_REARRANGEMENTS = (np.transpose, np.swapaxes, np.flip, np.expand_dims, np.squeeze, np.real, np.imag)

RULES: dict[Any, Rule] = {
    **_shared_rule(elementwise.apply, *UFUNCS),
    np.where: Rule(elementwise.where, 3),
    np.clip: Rule(elementwise.clip, 3),
    np.outer: Rule(elementwise.outer_product, 2),
    np.ndarray.astype: Rule(elementwise.astype),
    np.ndarray.copy: Rule(elementwise.copy),
    np.ndarray.conj: Rule(elementwise.conj),
    np.sum: Rule(reductions.total),
    np.mean: Rule(reductions.mean),
    np.var: Rule(reductions.variance),
    np.std: Rule(reductions.deviation),
    np.linalg.norm: Rule(reductions.norm),
    **_shared_rule(reductions.choice, *_CHOICES),
    **_shared_rule(reductions.product, operator.matmul, np.matmul, np.dot, operands=2),
    **_shared_rule(movement.rearrange, *_REARRANGEMENTS, np.triu, np.tril, np.roll),
    np.reshape: Rule(movement.reshape),
    np.ravel: Rule(lambda lowering, x: movement.reshape(lowering, x, -1)),
    np.diff: Rule(movement.difference),
    operator.getitem: Rule(movement.view),
    **{rule: Rule(rule) for rule in (select, update, assign, assign_where)},
}
_SAME_NAMES = """sum mean var std max min argmax argmin any all clip dot transpose swapaxes squeeze
    reshape ravel"""
METHODS: dict[str, Any] = {
    **{name: getattr(np, name) for name in _SAME_NAMES.split()},
    "conj": np.ndarray.conj,
    "astype": np.ndarray.astype,
    "copy": np.ndarray.copy,
}
_UFUNC_REDUCTIONS = {np.add: np.sum, np.maximum: np.max, np.minimum: np.min}
_FUNCTION_IDS = frozenset(id(function) for function in RULES if function.__name__ != "getitem")


def is_known(function: object) -> bool:
    """It may be any object of the user's, so it is neither hashed nor compared."""
    if type(function) is UfuncMethod:
        return elementwise.is_known(function.ufunc)
    return id(function) in _FUNCTION_IDS or (
        type(function) is np.ufunc and elementwise.is_known(function)
    )


def operand_count(function: Any) -> int:
    """How many of a call's first arguments may be arrays."""
    if isinstance(function, UfuncMethod):
        return 2 if function.method == "outer" else 1
    if function in UFUNCS:
        return UFUNCS[function].nin
    return RULES[function].operands if function in RULES else int(function.nin)


def lower(lowering: Lowering, graph: Graph) -> list[Value]:
    """The graph's results in the current trace. It declines if a kernel would not pay."""
    for value in lowering.inputs:
        check_type(value.dtype)
    values: dict[Node, Value] = {}

    def value_of(operand: Any) -> Value | None:
        if isinstance(operand, Node):
            return values[operand]
        if isinstance(operand, Input):
            return lowering.inputs[operand.place]
        return None if operand is None else Value(operand, operand)

    for node in graph.nodes:
        values[node] = _apply(lowering, node, [*map(value_of, node.operands)])
    results = [values[node] for node in graph.results]
    if any(value.mask for value in results):
        raise Declined("the length of a result depends on its values")
    if graph.target is not None and not lowering.inputs[graph.target].sample.flags.writeable:
        raise Declined("it writes to a broadcast array")
    sizes = [value.size for value in results]
    if graph.target is not None and lowering.alarms.is_set:  # A copy or a backup of the target.
        is_buffered = len(results[0].shape) == 1 and not graph.only_overwrites
        sizes.append(sizes[0] if is_buffered else sizes[0] // 2)
    if lowering.numpy_time <= costs.of_kernel(len(lowering.inputs), sizes):
        raise Declined("a kernel would be no faster")
    return results


def _apply(lowering: Lowering, node: Node, operands: list[Any]) -> Value:
    function, options, named = node.function, node.options, node.named
    if not isinstance(function, UfuncMethod):
        if function in RULES:
            return RULES[function].lower(lowering, *operands, *options, **named)
        if not options and not named:
            return elementwise.apply(lowering, function, *operands)
    elif function.method == "outer":
        return elementwise.outer(lowering, function.ufunc, *operands, *options, **named)
    elif function.ufunc in _UFUNC_REDUCTIONS:
        rule = RULES[_UFUNC_REDUCTIONS[function.ufunc]]
        named = named if options else {"axis": 0} | named  # `reduce` defaults to the first axis.
        return rule.lower(lowering, *operands, *options, **named)
    raise Declined(f"kiln lacks this form of {function.__name__}")
