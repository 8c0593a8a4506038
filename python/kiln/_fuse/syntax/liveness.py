"""Which variables may still be read. A kernel need not store the others."""

import ast
from collections.abc import Iterable, Iterator


def assigned(statement: ast.stmt) -> list[str]:
    """The names that a simple statement always binds."""
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=targets)]) | ast.Assign(targets=targets):
            return [target.id for target in targets if isinstance(target, ast.Name)]
        case ast.AugAssign(target=ast.Name(id=name)):
            return [name]
    return []


def read_by(block: Iterable[ast.stmt]) -> dict[str, None]:
    """The names whose earlier values a block may read."""
    read: dict[str, None] = {}
    bound: set[str] = set()
    for statement in block:
        read.update((name, None) for name in _reads(statement) if name not in bound)
        bound.update(assigned(statement))
    return read


def live_after_each(block: list[ast.stmt], always: set[str]) -> list[set[str]]:
    """`always` holds what is read beyond the block, which a jump may reach from anywhere in it."""
    live = set(always)
    after = []
    for statement in reversed(block):
        after.append(live)
        live = live.difference(assigned(statement)).union(_reads(statement), always)
    return after[::-1]


def _reads(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.expr):
        names = (each for each in ast.walk(node) if type(each) is ast.Name)
        yield from (name.id for name in names if type(name.ctx) is not ast.Store)
        return
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield node.target.id
    for _, field in ast.iter_fields(node):
        children = field if isinstance(field, list) else [field]
        if children and isinstance(children[0], ast.stmt):
            yield from read_by(children)
        else:
            for child in children:
                if isinstance(child, ast.AST):
                    yield from _reads(child)
