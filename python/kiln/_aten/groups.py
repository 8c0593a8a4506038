"""Which operations of a graph share a kernel.

Each gets a level: an even one in kiln and an odd one in ATen, and none lower than its operands'. So
the operations of an even level can run as one, and no kernel both feeds and needs another step.
"""

import math
from collections.abc import Iterator, Sequence

import torch
from torch.utils._pytree import tree_leaves

from .rules import Kind, Node, Rule, fake, is_item, rule_for

# A call of a kernel costs as much as a few of ATen's, so it needs more operations or more elements.
_FEWEST_OPERATIONS, _FEWEST_ELEMENTS = 4, 16384
# Low enough that, with their views, a group's tensors stay below kiln's limit for a kernel.
_MOST_ARRAYS = 200
# A large product can only tie with ATen's, which also knows the matrix units.
_PRODUCTS, _LARGEST_PRODUCT = {"mm", "bmm", "mv", "dot", "addmm"}, 2**28
# ATen breaks ties in ways of its own, and the cuda target has no scans.
_SORTS, _SCANS = {"sort", "topk"}, {"cumsum", "cumprod"}


class Grouping:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.rules: dict[Node, Rule] = {
            node: found for node in nodes if (found := rule_for(node)) and _is_worth_fusing(node)
        }
        self._levels: dict[Node, int] = {}
        self._nodes = [node for node in nodes if node.op not in ("placeholder", "output")]
        self._place_early()
        self._move_to_users()

    def is_free(self, node: Node) -> bool:
        if is_item(node):
            return self.is_free(node.args[0])
        return node in self.rules and self.rules[node].kind is Kind.FREE

    def steps(self) -> Iterator[tuple[list[Node], bool]]:
        """Operations in an order that can run, and whether they are to be one kernel."""
        levels: dict[tuple[int, str], list[Node]] = {}
        for node in self._nodes:
            if not self.is_free(node) and not is_item(node):
                place = str(_tensors(node)[0].device) if node in self.rules else ""
                levels.setdefault((self._levels[node], place), []).append(node)
        for (level, _), nodes in sorted(levels.items(), key=lambda item: item[0]):
            if level % 2 == 1:
                yield nodes, False
                continue
            for group in _within_limit(nodes):
                yield group, len(group) >= _FEWEST_OPERATIONS or _is_large(group)

    def _place_early(self) -> None:
        last_effect = 1  # Random numbers are drawn in eager's order.
        for node in self._nodes:
            level = max((self._levels.get(each, 0) for each in node.all_input_nodes), default=0)
            if node.is_impure():
                level = last_effect = max(level, last_effect) | 1
            elif not self.is_free(node) and not is_item(node):
                level = level + level % 2 if node in self.rules else level | 1
            self._levels[node] = level

    def _move_to_users(self) -> None:
        """A value that is made beside its first user need not be stored. Results stay early."""
        needed: dict[Node, float] = {}
        for node in reversed(self._nodes):
            latest = min((needed.get(user, math.inf) for user in node.users), default=math.inf)
            if self.is_free(node) or is_item(node):
                needed[node] = latest
                continue
            if node in self.rules and latest < math.inf:
                self._levels[node] = int(latest) // 2 * 2
            needed[node] = self._levels[node]


def _is_worth_fusing(node: Node) -> bool:
    name = node.target.overloadpacket.__name__
    if name in _SORTS:
        return False
    if name in _SCANS:
        return bool(fake(node).is_cpu)
    if name not in _PRODUCTS:
        return True
    a, b = map(fake, node.args[-2:])
    work = a.numel() * (b.shape[-1] if b.dim() > 1 else 1)
    is_plain = a.is_cpu and a.dtype in (torch.float32, torch.float64)
    return is_plain and isinstance(work, int) and work <= _LARGEST_PRODUCT


def _tensors(*nodes: Node) -> list[torch.Tensor]:
    return [x for x in tree_leaves([fake(node) for node in nodes]) if isinstance(x, torch.Tensor)]


def _is_large(group: Sequence[Node]) -> bool:
    sizes = [x.numel() for node in group for x in _tensors(node, *node.all_input_nodes)]
    return any(not isinstance(size, int) or size >= _FEWEST_ELEMENTS for size in sizes)


def _within_limit(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    group: list[Node] = []
    arrays = 0
    for node in nodes:
        own = len(_tensors(node, *node.all_input_nodes))
        if group and arrays + own > _MOST_ARRAYS:
            yield group
            group, arrays = [], 0
        group.append(node)
        arrays += own
    yield group
