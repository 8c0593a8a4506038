"""A group of ATen's operations as one kernel."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx.node import map_arg

from .._errors import Error
from .._expr import Expr
from .._kernel import Kernel, pure_kernel
from .._settings import settings_of
from .rules import Node, Rule, fake, is_item, translate

log = logging.getLogger("kiln.torch")

_SIZES_KEPT = 256
Lengths = tuple[int, ...]


def names_of(nodes: Sequence[Node]) -> str:
    return ", ".join(str(getattr(node.target, "__name__", node.target)) for node in nodes)


class Fused:
    """Runs a group. Its results get the strides that PyTorch traced, on which later views rely."""

    def __init__(
        self,
        members: Sequence[Node],
        rules: Mapping[Node, Rule],
        inputs: Sequence[Node],
        results: Sequence[Node],
        symbols: Sequence[Any],
    ) -> None:
        self._members, self._rules, self._symbols = members, rules, symbols
        self._inputs, self._results = inputs, results
        self._specialised = functools.lru_cache(_SIZES_KEPT)(self._specialise)

    def run(self, lengths: Lengths, *tensors: Any) -> Sequence[Any]:
        kernel, allocators = self._specialised(lengths)
        results = tuple([allocate() for allocate in allocators])
        try:
            kernel(*tensors, out=results)
        except Error as error:
            # ATen then does what kiln cannot, or says in its own words that an index is bad.
            log.info("ATen runs %s, since kiln says: %s", names_of(self._members), error)
            for result, value in zip(results, self._run_in_aten(lengths, tensors), strict=True):
                result.copy_(value)
        return results

    def _specialise(self, lengths: Lengths) -> tuple[Kernel, list[Callable[[], Any]]]:
        def trace(*tensors: Expr) -> tuple[Expr, ...]:
            values = self._evaluate(
                lengths, tensors, lambda node, get: translate(node, self._rules[node], get)
            )
            pairs = zip(values, self._results, strict=True)
            return tuple(value.astype(fake(node).dtype) for value, node in pairs)

        def allocator(like: Any) -> Callable[[], Any]:
            layout = ([self._number(n, lengths) for n in ns] for ns in (like.shape, like.stride()))
            place = {"dtype": like.dtype, "device": like.device}
            return functools.partial(torch.empty_strided, *layout, **place)

        names = [node.name for node in self._inputs]
        kernel = pure_kernel(trace, names, settings_of())
        return kernel, [allocator(fake(node)) for node in self._results]

    def _run_in_aten(self, lengths: Lengths, tensors: Sequence[Any]) -> list[Any]:
        def call(node: Node, get: Callable[[Node], Any]) -> Any:
            return node.target(*map_arg(node.args, get), **map_arg(node.kwargs, get))

        return self._evaluate(lengths, tensors, call)

    def _evaluate(
        self, lengths: Lengths, tensors: Sequence[Any], apply: Callable[..., Any]
    ) -> list[Any]:
        values = dict(zip(self._inputs, tensors, strict=True))

        def get(node: Node) -> Any:
            return values[node] if node in values else self._number(fake(node), lengths)

        for node in self._members:
            values[node] = values[node.args[0]][node.args[1]] if is_item(node) else apply(node, get)
        return [values[node] for node in self._results]

    def _number(self, number: Any, lengths: Lengths) -> Any:
        if not isinstance(number, torch.SymInt):
            return number
        return int(number.node.expr.subs(zip(self._symbols, lengths, strict=True)))
