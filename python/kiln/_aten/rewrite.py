"""Writes a graph again, with a call of a kernel in place of each group of operations."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import free_symbols

from .fused import Fused, log, names_of
from .groups import Grouping
from .rules import Node, fake, is_item


def with_kernels(module: Any) -> Any:
    nodes = list(module.graph.nodes)
    schemas = [getattr(node.target, "_schema", None) for node in nodes]
    if any(schema and schema.is_mutable for schema in schemas):
        log.info("left to ATen: a graph that writes in place, whose order must stay")
        return module
    return torch.fx.GraphModule(module, _Rewriter(nodes).graph)


class _Rewriter:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.graph = torch.fx.Graph()
        self._position = {node: at for at, node in enumerate(nodes)}
        self._grouping = Grouping(nodes)
        self._new = {n: self.graph.node_copy(n) for n in nodes if n.op == "placeholder"}
        self._inputs = list(self._new)
        for step, is_kernel in self._grouping.steps():
            if not is_kernel or not self._call_kernel(step):
                log.info("left to ATen: %s", names_of(step))
                for node in step:
                    self._copy(node)
        self.graph.node_copy(nodes[-1], self._copy)

    def _copy(self, node: Node) -> Node:
        """The node in the new graph. A view gets there only if ATen or the caller needs it."""
        if node not in self._new:
            self._new[node] = self.graph.node_copy(node, self._copy)
        return self._new[node]

    def _call_kernel(self, step: Sequence[Node]) -> bool:
        made = {*step, *(user for node in step for user in node.users if is_item(user))}
        inside, reads, waiting = set(made), set(), list(step)
        while waiting:
            for operand in set(waiting.pop().all_input_nodes) - inside:
                if self._grouping.is_free(operand):
                    inside.add(operand)
                    waiting.append(operand)
                elif isinstance(fake(operand), torch.Tensor):
                    reads.add(operand)
        members, inputs = (sorted(each, key=self._position.__getitem__) for each in (inside, reads))
        results = [n for n in members if n in made and self._escapes(n, inside)]
        if not results:
            return True

        operands = [fake(n) for member in members for n in (member, *member.all_input_nodes)]
        symbols = sorted(free_symbols(operands), key=str)
        lengths = [self._source_of(symbol) for symbol in symbols]
        if None in lengths:
            return False
        log.info("one kernel: %s", names_of(step))
        fused = Fused(members, self._grouping.rules, inputs, results, symbols)
        call = self.graph.call_function(fused.run, (tuple(lengths), *map(self._copy, inputs)))
        for at, node in enumerate(results):
            self._new[node] = self.graph.call_function(operator.getitem, (call, at))
        return True

    def _escapes(self, node: Node, inside: set[Node]) -> bool:
        """Whether anything outside the kernel reads the tensor, if only through views."""
        return isinstance(fake(node), torch.Tensor) and self._is_read_outside(node, inside)

    def _is_read_outside(self, node: Node, inside: set[Node]) -> bool:
        return any(
            user not in inside
            or (self._grouping.is_free(user) and self._is_read_outside(user, inside))
            for user in node.users
        )

    def _source_of(self, symbol: Any) -> Node | None:
        """What gives the value of a length that may change from call to call."""
        for node in self._inputs:
            value = fake(node)
            if isinstance(value, torch.SymInt) and value.node.expr == symbol:
                return self._new[node]
            for axis, length in enumerate(value.shape if isinstance(value, torch.Tensor) else ()):
                if isinstance(length, torch.SymInt) and length.node.expr == symbol:
                    return self.graph.call_method("size", (self._new[node], axis))
        return None
