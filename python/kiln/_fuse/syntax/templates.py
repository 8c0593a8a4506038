"""New syntax, written as Python text with holes."""

import ast
from typing import Any, TypeVar

Tree = TypeVar("Tree", bound=ast.AST)


def statements(template: str, place: ast.AST, **holes: Any) -> list[ast.stmt]:
    """A name that is a hole becomes the expression or the statements given for it, or takes the
    string given as its new name. The rest is said to stand at `place`, for tracebacks.
    """
    tree = ast.parse(template)
    for node in ast.walk(tree):
        ast.copy_location(node, place)
    _Filler(holes).visit(tree)
    return tree.body


def expression(template: str, place: ast.AST, **holes: Any) -> ast.expr:
    statement = statements(f"return {template}", place, **holes)[0]
    assert isinstance(statement, ast.Return) and statement.value
    return statement.value


def replaced(node: Tree, **fields: object) -> Tree:
    """A copy with other fields. Trees are shared, so none is changed in place."""
    copy = type(node).__new__(type(node))
    vars(copy).update(vars(node), **fields)
    return copy


class _Filler(ast.NodeTransformer):
    def __init__(self, holes: dict[str, Any]) -> None:
        self.holes = holes

    def visit_Name(self, node: ast.Name) -> Any:
        filling = self.holes.get(node.id, node)
        return replaced(node, id=filling) if isinstance(filling, str) else filling

    def visit_Expr(self, node: ast.Expr) -> Any:
        filling = self.holes.get(getattr(node.value, "id", ""))
        return filling if isinstance(filling, list) else self.generic_visit(node)
