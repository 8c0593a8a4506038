"""Guesses from syntax alone: which expressions are arithmetic, and how much of it they hold.

A wrong guess costs only speed, since a site checks everything that it is given.
"""

import ast
import builtins
import contextlib
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..._operators import OPERATORS
from ..lower import rules
from ..lower.graph import VIEWS
from ..run import host

_UNKNOWN = object()
_NAMES = {function.__name__ for function in rules.RULES} | rules.METHODS.keys() | {"reduce"}
_FREE = {"len", *(function.__name__ for function in VIEWS)}  # They make no pass over an array.
_COMPOUND = {"var", "std", "norm", "diff"}  # Each makes several, so is worth fusing alone.
_PRODUCTS = {"dot", "matmul"}
_PLAIN = (ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.keyword)


class Vocabulary:
    """Reads calls by what their names mean at present, where those are not local."""

    def __init__(self, function: FunctionType, is_followed: Callable[[object], bool]) -> None:
        code = function.__code__
        self._is_followed = is_followed
        self._free_names = code.co_freevars
        self._meanings = vars(builtins) | function.__globals__
        for name in code.co_varnames + code.co_cellvars + code.co_freevars:
            self._meanings.pop(name, None)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It is not bound yet.
                self._meanings[name] = cell.cell_contents

    def is_arithmetic(self, node: Any) -> bool:
        """Whether a site could do all of an expression."""
        return self.is_operation(node) and all(map(self.is_arithmetic, operands(node)))

    def is_operation(self, node: ast.AST) -> bool:
        """Whether a site could do its outermost step."""
        if _unpacks(node):
            return False
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) if _is_private(name):
                return False
            case ast.BinOp(op=ast.MatMult()):
                return _has_computed_factor(node)
            case ast.UnaryOp(op=op) | ast.BinOp(op=op) | ast.Compare(ops=[op]):
                return type(op) in OPERATORS
            case ast.Call(func=callee, keywords=keywords):
                if any(keyword.arg in ("out", "where") for keyword in keywords):
                    return False
                if type(ufunc := self._meaning(callee)) is np.ufunc and len(node.args) > ufunc.nin:
                    return False
                is_useful = _last_name(callee) not in _PRODUCTS or _has_computed_factor(node)
                return is_useful and self._is_known(callee)
        return isinstance(node, _PLAIN)

    def may_be_followed(self, callee: ast.expr) -> bool:
        """Whether a call may lead to more of the user's code."""
        root = callee
        while isinstance(root, ast.Attribute):
            root = root.value
        meaning = self._meaning(callee)
        if meaning is _UNKNOWN or getattr(callee, "id", "") in self._free_names:
            return isinstance(root, ast.Name)  # Another closure may have another callee.
        return self._is_followed(meaning.__func__ if type(meaning) is MethodType else meaning)

    def _is_known(self, callee: ast.expr) -> bool:
        meaning = self._meaning(callee)
        if meaning is not _UNKNOWN:
            return rules.is_known(meaning) or host.is_pure(meaning)
        if isinstance(callee, ast.Attribute) and getattr(callee.value, "id", "") == "self":
            return False
        name = _last_name(callee)
        return name in _NAMES or isinstance(vars(np).get(name), np.ufunc)

    def _meaning(self, node: ast.expr) -> object:
        if isinstance(node, ast.Name):
            return self._meanings.get(node.id, _UNKNOWN)
        if isinstance(node, ast.Attribute):
            owner = self._meaning(node.value)
            if type(owner) is ModuleType:
                return vars(owner).get(node.attr, _UNKNOWN)
        return _UNKNOWN


def operand_fields(node: ast.AST) -> tuple[str, ...]:
    """The fields that are always evaluated, in Python's order, with nothing else in between."""
    if _unpacks(node):
        return ()
    match node:
        case ast.BinOp():
            return "left", "right"
        case ast.UnaryOp():
            return ("operand",)
        case ast.Compare(ops=[_]):
            return "left", "comparators"
        case ast.Call():
            return "func", "args", "keywords"
        case ast.Attribute() | ast.keyword() | ast.Yield():
            return ("value",)
        case ast.Subscript():
            return "value", "slice"
        case ast.Slice():
            return "lower", "upper", "step"
        case ast.Tuple() | ast.List():
            return ("elts",)
    return ()


def operands(node: ast.AST) -> Iterator[Any]:
    for field in operand_fields(node):
        value = getattr(node, field)
        yield from value if isinstance(value, list) else [value] if value else []


def weight(node: ast.AST) -> int:
    """Roughly how many passes NumPy would make over arrays."""
    match node:
        case ast.Assign(targets=[ast.Subscript()], value=value):
            return weight(value) + (weight(value) > 0)
        case ast.Assign(value=value) | ast.Subscript(value=value):
            return weight(value)
        case ast.AugAssign(value=value):
            return 1 + weight(value)
        case ast.UnaryOp(operand=ast.Constant()):
            return 0
        case ast.UnaryOp(op=op) | ast.BinOp(op=op) | ast.Compare(ops=[op]):
            own = int(type(op) in OPERATORS)
        case ast.Call(func=callee):
            own = 0 if _last_name(callee) in _FREE else 2 if _last_name(callee) in _COMPOUND else 1
        case _:
            own = 0
    return own + sum(map(weight, operands(node)))


def _unpacks(node: ast.AST) -> bool:
    """Whether it has a `*` or `**` among its operands."""
    return isinstance(node, ast.Call | ast.Tuple | ast.List) and any(
        isinstance(child, ast.Starred) or (isinstance(child, ast.keyword) and child.arg is None)
        for child in ast.iter_child_nodes(node)
    )


def _has_computed_factor(product: ast.AST) -> bool:
    """BLAS cannot be beaten on stored factors."""
    return any(map(weight, operands(product)))


def _last_name(callee: ast.expr) -> str:
    return getattr(callee, "attr", None) or getattr(callee, "id", "")


def _is_private(name: str) -> bool:
    """Within a class, the compiler gives it another name."""
    return name.startswith("__")
