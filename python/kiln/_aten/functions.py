"""PyTorch's own functions and methods, on traced values.

PyTorch says which of ATen's operations a call comes to, so its arguments, types and defaults mean
just what they do on tensors. The rules then give those operations in kiln.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch._decomp import core_aten_decompositions
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_arg
from torch.utils._pytree import tree_flatten, tree_unflatten

from .._errors import KilnTypeError
from .._expr import Expr, possible_view
from .._torch import torch_type
from .rules import fake, has_rule, is_item, rule_for, translate

# A dynamic axis is given each of these lengths, and the operations must be the same for both.
_TRIAL_LENGTHS = (96, 2310)


def call(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    name = getattr(function, "__name__", repr(function))
    leaves, tree = tree_flatten((args, kwargs))
    if any(isinstance(leaf, torch.Tensor) for leaf in leaves):
        raise KilnTypeError(
            f"{name} got a tensor that is not an argument of a @kiln.jit function: "
            "add a parameter for it"
        )
    inputs = [leaf for leaf in leaves if isinstance(leaf, Expr)]
    layouts = [(torch_type(x._value.dtype()), x.shape) for x in inputs]
    forms = []

    def flat(*tensors: Any) -> list[Any]:
        waiting = iter(tensors)
        filled = [next(waiting) if isinstance(leaf, Expr) else leaf for leaf in leaves]
        positional, named = tree_unflatten(filled, tree)
        results, form = tree_flatten(function(*positional, **named))
        forms.append(form)
        return list(results)

    is_dynamic = any(isinstance(n, Expr) for _, shape in layouts for n in shape)
    # A new thread is free of whatever modes and transforms the caller is under.
    with ThreadPoolExecutor(1) as thread:
        trace = functools.partial(_as_operations, flat, layouts)
        modules = list(thread.map(trace, _TRIAL_LENGTHS[: 1 + is_dynamic]))
    if len({module.code for module in modules}) > 1:
        raise KilnTypeError(f"PyTorch's {name} needs the length of a dynamic axis: use kiln's")
    return tree_unflatten(_evaluate(name, modules[0].graph, inputs), forms[0])


@functools.cache
def _decompositions() -> dict[Any, Any]:
    return {op: parts for op, parts in core_aten_decompositions().items() if not has_rule(op)}


def _as_operations(function: Callable[..., Any], layouts: Sequence[Any], length: int) -> Any:
    with FakeTensorMode():
        tensors = [
            torch.empty([length if isinstance(n, Expr) else n for n in shape], dtype=dtype)
            for dtype, shape in layouts
        ]
    # Some decompositions write in place, so that is undone after them.
    decomposed = make_fx(function, _decompositions(), "fake")(*tensors)
    module = make_fx(torch.func.functionalize(decomposed), tracing_mode="fake")(*tensors)
    module.graph.eliminate_dead_code()
    return module


def _evaluate(name: str, graph: Any, inputs: Sequence[Expr]) -> list[Any]:
    *nodes, output = graph.nodes
    values: dict[Any, Any] = dict(zip(nodes, inputs, strict=False))
    for node in nodes[len(inputs) :]:
        if is_item(node):
            values[node] = values[node.args[0]][node.args[1]]
        elif rule := rule_for(node):
            values[node] = translate(node, rule, values.__getitem__)
        else:
            raise KilnTypeError(
                f"kiln cannot trace PyTorch's {name}, which here needs {node.target}: write it "
                "with the functions that kiln has, or call it outside the kernel"
            )

    def result(node: Any) -> Any:
        value = values[node].astype(fake(node).dtype)
        for placeholder, base in zip(nodes, inputs, strict=False):
            if torch._C._is_alias_of(fake(node), fake(placeholder)):
                return possible_view(value, base, f"{name} in PyTorch")
        return value

    return list(map_arg(output.args[0], result))
