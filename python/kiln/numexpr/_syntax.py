"""From text to a tree of named operations, with its constant parts folded as Python would."""

import ast
import operator
import re
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._operators import OPERATORS, UFUNCS
from ._kinds import FUNCTIONS, REDUCTIONS

MAX_CONSTANT_BITS = 4096

# Each operator's name, and the function that folds it on constants.
_OPERATORS = {
    node: (UFUNCS[fold].__name__, fold) for node, fold in OPERATORS.items() if fold in UFUNCS
}
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")


class Variable(NamedTuple):
    name: str


class Operation(NamedTuple):
    name: str
    operands: "tuple[Tree, ...]"
    axis: int | None = None


Tree: TypeAlias = Variable | Operation | complex | np.generic


@dataclass(frozen=True, eq=False)
class Formula:
    tree: Tree
    names: tuple[str, ...]
    """Of its variables, in alphabetical order."""
    optimization: str


def parse(text: str, optimization: str) -> Formula:
    if forbidden := set(";[:").intersection(_QUOTED.sub("", text)):
        raise ValueError(f"the expression has the forbidden control character {min(forbidden)}")
    body = ast.parse(text, "<expr>", "eval").body
    for node in ast.walk(body):
        if isinstance(node, ast.Attribute) and node.attr not in ("real", "imag"):
            raise ValueError(f"the expression has the forbidden attribute .{node.attr}")
        if isinstance(node, ast.Name) and node.id.startswith("__") and node.id.endswith("__"):
            raise ValueError(f"the expression has the forbidden name {node.id}")
    tree = _tree(body)
    return Formula(tree, tuple(sorted(_names(tree))), optimization)


def is_constant(tree: Tree) -> bool:
    return not isinstance(tree, Variable | Operation)


def _tree(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=int() | float() | complex() as number):
            return number
        case ast.Constant(value=str() | bytes()):
            raise NotImplementedError("kiln.numexpr has no strings")
        case ast.Name(id=name):
            if name in FUNCTIONS:
                raise TypeError(f"{name} is a function, and cannot be a variable")
            return Variable(name)
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _tree(operand)
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _operation(*_OPERATORS[type(op)], _tree(operand))
        case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in _OPERATORS:
            return _operation(*_OPERATORS[type(op)], _tree(a), _tree(b))
        case ast.Attribute(value=value, attr=part):
            return _operation(part, lambda z: getattr(complex(z), part), _tree(value))
        case ast.Call(func=ast.Name(id=name)):
            return _call(name, node)
        case ast.BoolOp() | ast.IfExp() | ast.UnaryOp() | ast.Compare(ops=[_, _, *_]):
            raise TypeError(
                "an expression cannot use Python's boolean operators: write & | ~ for and, or, not"
            )
    raise TypeError(f"an expression cannot hold {ast.unparse(node)}")


def _call(name: str, node: ast.Call) -> Any:
    if name == "contains":
        raise NotImplementedError("kiln.numexpr has no strings")
    if name not in FUNCTIONS:
        raise TypeError(f"there is no function named {name}")
    if name in REDUCTIONS:
        return _reduction(name, node)
    if node.keywords or len(node.args) != FUNCTIONS[name]:
        raise TypeError(f"{name} takes {FUNCTIONS[name]} arguments, by position")
    operands = [*map(_tree, node.args)]
    if name == "where" and is_constant(operands[0]):
        return operands[1] if operands[0] else operands[2]
    return _operation(name, complex if name == "complex" else getattr(np, name), *operands)


def _reduction(name: str, node: ast.Call) -> Tree:
    given = [*node.args, *(keyword.value for keyword in node.keywords if keyword.arg == "axis")]
    if not node.args or len(given) > 2 or len(given) < len(node.args) + len(node.keywords):
        raise TypeError(f"{name} takes an expression and an axis")
    has_axis = len(given) == 2 and getattr(given[1], "value", ...) is not None
    axis = operator.index(_tree(given[1])) if has_axis else None
    if axis is not None and axis < 0:
        raise ValueError("a negative axis is not supported")
    return Operation(name, (_tree(given[0]),), axis)


def _operation(name: str, fold: Any, *operands: Any) -> Any:
    if not all(map(is_constant, operands)):
        return Operation(name, operands)
    if name in ("power", "left_shift") and all(isinstance(x, int) for x in operands):
        bits = (abs(operands[0]) // 2).bit_length() if name == "power" else 1
        if bits * operands[1] > MAX_CONSTANT_BITS:
            raise OverflowError("a constant in the expression is too large")
    folded = fold(*operands)
    return folded[()] if isinstance(folded, np.ndarray) else folded


def _names(tree: Tree) -> set[str]:
    if isinstance(tree, Operation):
        return set().union(*map(_names, tree.operands))
    return {tree.name} if isinstance(tree, Variable) else set()
