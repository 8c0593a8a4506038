"""Groups steps into runs: stretches of arithmetic that write to no array before their end."""

import ast
from collections.abc import Iterator, Sequence

from .flatten import Step
from .liveness import assigned
from .vocabulary import weight

MIN_WEIGHT = 2  # One pass cannot be fused with anything.
MAX_STEPS = 64  # Keeps a kernel's inputs and results within their limit.


def runs_in(steps: Sequence[Step]) -> Iterator[range]:
    """The runs that are worth a site, as ranges of steps."""
    for stretch in _stretches(steps):
        weights = [weight(steps[place].statement) for place in stretch]
        if sum(weights) >= MIN_WEIGHT:
            working = [place for place, each in zip(stretch, weights, strict=True) if each]
            # Plain steps at the start stay, since `v = x[mask]` is better not stored.
            yield range(stretch.start, working[-1] + 1)


def store_of(statement: ast.stmt) -> ast.Subscript | ast.Attribute | None:
    """The target of an assignment, unless that is a variable."""
    match statement:
        case ast.Assign(targets=[target]) | ast.AugAssign(target=target):
            if isinstance(target, ast.Subscript | ast.Attribute):
                return target
    return None


def _stretches(steps: Sequence[Step]) -> Iterator[range]:
    start = 0
    computed: set[str] = set()
    for place, (statement, is_arithmetic) in enumerate(steps):
        names = set(assigned(statement))
        may_write = store_of(statement) or (type(statement) is ast.AugAssign and names - computed)
        if not is_arithmetic or may_write or place + 1 - start == MAX_STEPS:
            yield range(start, place + is_arithmetic)
            start, computed = place + 1, set()
        else:
            computed = computed | names if weight(statement) else computed - names
    yield range(start, len(steps))
