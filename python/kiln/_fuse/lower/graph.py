"""The array operations of a run, in NumPy's terms. Their types and shapes are not known yet."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

# On a stored array these cost nothing, unless `reshape` or `ravel` must copy, as NumPy would too.
VIEWS = (np.transpose, np.reshape, np.ravel, np.flip, np.swapaxes, np.squeeze, np.expand_dims)


class Input(NamedTuple):
    """An array or a number that comes with each call."""

    place: int


@dataclass(frozen=True, eq=False)
class Node:
    function: Any
    operands: tuple[Any, ...]
    """Nodes, inputs, literal numbers and None."""
    options: tuple[Any, ...]
    named: dict[str, Any]

    @property
    def is_view(self) -> bool:
        """Whether it may share the memory of its first operand."""
        return self.function in (*VIEWS, operator.getitem, np.real, np.imag, np.ndarray.conj)

    def equals(self, other: object) -> bool:
        """Whether it is the same computation."""
        return self is other or (
            isinstance(other, Node)
            and self.function == other.function
            and repr((self.options, self.named)) == repr((other.options, other.named))
            and len(self.operands) == len(other.operands)
            and all(
                a.equals(b)
                if isinstance(a, Node)
                else not isinstance(b, Node) and repr(a) == repr(b)
                for a, b in zip(self.operands, other.operands, strict=True)
            )
        )


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    """In the order in which NumPy would compute them, with those whose values go unused."""
    results: list[Node]
    target: int | None
    """The input to which the first result is written."""
    has_hidden_reads: bool
    """Whether the run also reads elements of arrays outside the graph, as in `k = x[0]`."""

    @cached_property
    def has_outer(self) -> bool:
        return any(node.function.__name__ == "outer" for node in self.nodes)

    @cached_property
    def only_overwrites(self) -> bool:
        """Whether it assigns to its target, and never reads that except through another input."""
        uses = [x for node in self.nodes for x in node.operands if isinstance(x, Input)]
        return (
            self.target is not None
            and not self.has_hidden_reads
            and self.results[0].function.__name__ == "assign"
            and uses.count(Input(self.target)) == 1
        )
