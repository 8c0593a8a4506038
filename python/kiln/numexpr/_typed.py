"""From a formula and the kinds of its variables to a function that kiln can trace."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._expr import Expr, call
from . import _kinds
from ._kinds import DOUBLE, FLOAT, INT, LONG, REDUCTIONS, Kind
from ._syntax import Formula, Operation, Tree, Variable, is_constant

MAX_MULTIPLIED_EXPONENT = 50

Inputs = Mapping[str, Expr]


class Typed(NamedTuple):
    kind: Kind
    trace: Callable[[Inputs], Expr]


def typed(formula: Formula, kinds: Mapping[str, Kind]) -> Typed:
    def visit(tree: Tree) -> Typed:
        if isinstance(tree, Variable):
            name, kind = tree.name, kinds[tree.name]
            return Typed(kind, lambda inputs: inputs[name].astype(kind.dtype))
        if not isinstance(tree, Operation):
            return _constant(tree)
        if tree.name in REDUCTIONS and tree is not formula.tree:
            raise RuntimeError("a reduction must be the last operation")
        operands = [*map(visit, tree.operands)]
        exponent = tree.operands[-1]
        if tree.name == "power" and _is_simple_exponent(operands[0].kind, exponent, formula):
            return _simple_power(operands[0], exponent)
        return _operation(tree, operands)

    return visit(formula.tree)


def _constant(number: Any) -> Typed:
    kind = _kinds.of_constant(number)
    scalar = kind.dtype.type(number)
    return Typed(kind, lambda _: call("astype", scalar, dtype=kind.dtype))


def _operation(tree: Operation, operands: list[Typed]) -> Typed:
    kinds, result = _kinds.resolve(tree.name, [operand.kind for operand in operands])

    def trace(inputs: Inputs) -> Expr:
        pairs = zip(operands, kinds, strict=True)
        exprs = [operand.trace(inputs).astype(kind.dtype) for operand, kind in pairs]
        return _apply(tree, exprs).astype(result.dtype)

    return Typed(result, trace)


def _apply(tree: Operation, exprs: list[Expr]) -> Expr:
    name, x = tree.name, exprs[0]
    if name not in REDUCTIONS:
        return x if name == "copy" else call(name, *exprs)
    if tree.axis is not None and tree.axis >= x.ndim:
        raise ValueError("the reduction's axis is out of bounds")
    skips_nan = name in ("min", "max") and x.dtype.kind == "f"
    return call(f"nan{name}" if skips_nan else name, x, tree.axis)


def _is_simple_exponent(base: Kind, exponent: Any, formula: Formula) -> bool:
    """Whether numexpr multiplies it out, which also keeps the base's kind."""
    if not is_constant(exponent):
        return False
    if base in (INT, LONG) and _kinds.of_constant(exponent) in (INT, LONG) and exponent < 0:
        raise ValueError("integers to negative integer powers are not allowed")
    if np.iscomplexobj(exponent) or formula.optimization == "none":
        return False
    if formula.optimization == "moderate":
        return exponent in (0, 0.5, 1, 2) or (exponent == -1 and base >= FLOAT)
    return bool(abs(exponent) <= MAX_MULTIPLIED_EXPONENT and 2 * exponent % 1 == 0)


def _simple_power(base: Typed, exponent: Any) -> Typed:
    whole, has_root = int(abs(exponent)), exponent % 1 != 0
    kind = DOUBLE if base.kind < FLOAT and (has_root or exponent < 0) else base.kind

    def trace(inputs: Inputs) -> Expr:
        x = base.trace(inputs).astype(kind.dtype)
        result = call("sqrt", x) if has_root else None
        for bit in range(whole.bit_length()):
            if whole >> bit & 1:
                result = x if result is None else result * x
            x = x * x
        if result is None:
            return call("ones_like", x)
        return 1 / result if exponent < 0 else result

    return Typed(kind, trace)
