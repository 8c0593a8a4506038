"""Splits a statement into steps, each of which is all arithmetic or has none.

    y = a * b + g(c - d)      t0 = a * b;  t1 = g;  t2 = c - d;  t3 = t1(t2);  y = t0 + t3

Everything is still evaluated in Python's order, so `g` may do what it likes to `a`.
"""

import ast
import itertools
from typing import Any, NamedTuple

from .templates import expression, replaced, statements
from .vocabulary import Vocabulary, operand_fields, operands, weight

TEMPORARY = ".t"  # No name of the user's can start so.


class Step(NamedTuple):
    statement: ast.stmt
    is_arithmetic: bool


class Flattener:
    def __init__(self, vocabulary: Vocabulary, own_names: set[str]) -> None:
        self._vocabulary = vocabulary
        self._own_names = own_names
        self._numbers = itertools.count()
        self._steps: list[Step] = []

    def steps(self, statement: ast.stmt) -> list[Step]:
        self._steps = []
        last = self._last_step(statement)
        return [*self._steps, last]

    def _last_step(self, statement: ast.stmt) -> Step:
        is_arithmetic = self._vocabulary.is_arithmetic
        match statement:
            case ast.AnnAssign(target=ast.Name() as target, value=ast.expr() as value):
                return self._last_step(statements("x = y", statement, x=target, y=value)[0])
            case ast.Assign(targets=[target], value=value) if self._is_target(target):
                return self._finish(statement, value)
            case ast.AugAssign(op=ast.MatMult()):
                pass
            case ast.AugAssign(target=target, value=value) if is_arithmetic(target):
                # Python reads the target first, so only one that no call can rebind may wait.
                rebinds = any(isinstance(node, ast.NamedExpr) for node in ast.walk(value))
                is_own = getattr(target, "id", "") in self._own_names and not rebinds
                if is_own or is_arithmetic(value):
                    return self._finish(statement, value)
            case ast.Assign(value=value) | ast.Expr(value=value) | ast.Return(ast.expr() as value):
                return Step(replaced(statement, value=self._without_arithmetic(value)), False)
            case ast.If(test=test):
                return Step(replaced(statement, test=self._without_arithmetic(test)), False)
        return Step(statement, False)

    def _is_target(self, target: ast.expr) -> bool:
        names = target.elts if isinstance(target, ast.Tuple) else [target]
        is_simple = isinstance(target, ast.Subscript) or all(type(n) is ast.Name for n in names)
        return is_simple and self._vocabulary.is_arithmetic(target)

    def _finish(self, statement: ast.stmt, value: ast.expr) -> Step:
        is_arithmetic = self._vocabulary.is_operation(value)
        if not is_arithmetic and isinstance(statement, ast.AugAssign):
            return Step(replaced(statement, value=self._stored(value)), True)
        return Step(replaced(statement, value=self._simplified(value)), is_arithmetic)

    def _without_arithmetic(self, node: ast.expr) -> Any:
        if not self._vocabulary.is_operation(node):
            return self._simplified(node)
        return self._stored(node) if weight(node) else node

    def _simplified(self, node: Any) -> Any:
        """Moves operands to earlier steps, until it is all arithmetic or holds none."""
        children = list(operands(node))
        is_operation = self._vocabulary.is_operation(node)
        unlike = [
            place
            for place, child in enumerate(children)
            if (not self._vocabulary.is_arithmetic(child) if is_operation else weight(child))
        ]
        if not unlike:
            return node
        last = unlike[-1]
        children[:last] = map(self._stored, children[:last])
        is_kept = is_operation and self._vocabulary.is_operation(children[last])
        children[last] = (self._simplified if is_kept else self._stored)(children[last])
        return _with_operands(node, children)

    def _stored(self, node: Any) -> Any:
        """Evaluates it now, and gives a name for the value."""
        if isinstance(node, ast.Constant):
            return node
        if isinstance(node, ast.keyword):
            return replaced(node, value=self._stored(node.value))
        name = f"{TEMPORARY}{next(self._numbers)}"
        assignment = statements("x = y", node, x=name, y=node)[0]
        step = self._finish(assignment, node)
        self._steps.append(step)
        return expression("x", node, x=name)


def _with_operands(node: ast.AST, children: list[Any]) -> ast.AST:
    remaining = iter(children)
    fields = {}
    for field in operand_fields(node):
        old = getattr(node, field)
        is_list = isinstance(old, list)
        fields[field] = [next(remaining) for _ in old] if is_list else old and next(remaining)
    return replaced(node, **fields)
