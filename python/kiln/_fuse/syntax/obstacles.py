"""Why a function or a statement gets no site, in words for `explain`."""

import ast
from types import CodeType

from ..declined import Declined
from .vocabulary import Vocabulary, weight

# A function that mentions one of these may look at variables that a kernel would not store.
_SEES_VARIABLES = frozenset(
    """locals vars dir eval exec breakpoint set_trace _getframe currentframe f_locals evaluate
    re_evaluate query""".split()
)


def check_function(code: CodeType) -> None:
    if seen := _SEES_VARIABLES.intersection(code.co_names):
        raise Declined(f"{min(seen)} may look at its variables")


def of_statement(statement: ast.stmt, vocabulary: Vocabulary) -> str | None:
    """Why the statement has no site, or None if nobody would expect it to have one."""
    if not hasattr(statement, "value"):
        return None
    for node in ast.walk(statement):
        match node:
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return "comprehensions run as they are"
            case ast.IfExp() | ast.BoolOp():
                return "only one side of a condition is evaluated"
            case ast.Call() if not vocabulary.is_operation(node):
                return f"it calls {ast.unparse(getattr(node, 'callee', node.func))}"
            case ast.BinOp() if not vocabulary.is_operation(node):
                return "a product of stored arrays is left to BLAS"
    return "one operation has nothing to be fused with" if weight(statement) == 1 else None
