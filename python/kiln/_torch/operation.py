"""A kernel as one of PyTorch's operations, for the graphs of `torch.compile`."""

import itertools
import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake

from .._dtypes import type_name
from .._errors import Error
from . import torch_type
from .derivatives import Pure

Layout = tuple[str, list[int]]

# A graph can name a kernel only by text, and may run at any time, so these are kept for good. Their
# names are random, since PyTorch keeps graphs on disk for other processes.
_IN_GRAPHS: dict[str, Pure] = {}
_NAMES: dict[Pure, str] = {}

_NUMBERS = {torch.SymBool: False, torch.SymInt: 1, torch.SymFloat: 1.0}

torch.library.define(
    "kiln::call",
    "(str name, str kinds, Tensor[] inputs, Scalar[] numbers, Tensor[] like) -> Tensor[]",
)


def _run(
    name: str, kinds: str, inputs: list[Tensor], numbers: list[Any], like: list[Tensor]
) -> list[Tensor]:
    sources = {"t": iter(inputs), "n": iter(numbers)}
    results = _allocate(name, kinds, inputs, numbers, like)
    with torch.no_grad():
        _IN_GRAPHS[name].kernel(*(next(sources[kind]) for kind in kinds), out=tuple(results))
    return results


def _allocate(
    _n: str, _k: str, _i: list[Tensor], _s: list[Any], like: list[Tensor]
) -> list[Tensor]:
    return [each.new_empty(each.shape) for each in like]


torch.library.impl("kiln::call", "default", _run)
torch.library.register_fake("kiln::call", _allocate)


def is_traced(values: Sequence[Any]) -> bool:
    return any(type(x) is not Tensor and isinstance(x, Tensor) and is_fake(x) for x in values)


def call(pure: Pure, values: Sequence[Any]) -> Any:
    """Puts a call in the graph that is being traced. The values are fake tensors and numbers."""
    tensors = [x for x in values if isinstance(x, Tensor)]
    numbers = [x for x in values if not isinstance(x, Tensor)]
    kinds = "".join("t" if isinstance(x, Tensor) else "n" for x in values)
    layouts, is_tuple = _layouts(pure, values)
    like = [
        tensors[0].new_empty((), dtype=torch_type(dtype)).expand(shape) for dtype, shape in layouts
    ]
    name = _NAMES.setdefault(pure, os.urandom(8).hex())
    _IN_GRAPHS[name] = pure
    results = torch.ops.kiln.call(name, kinds, tensors, numbers, like)
    return tuple(results) if is_tuple else results[0]


def _layouts(pure: Pure, values: Sequence[Any]) -> tuple[list[Layout], bool]:
    """The results' types and shapes, and whether they are a tuple.

    A symbolic length stays symbolic if the results only copy it, as traces with far shorter and far
    longer axes suggest. Otherwise the graph is fixed to it. Each run still checks the shapes.
    """
    lengths = [n for x in values if isinstance(x, Tensor) for n in x.shape]
    symbols = {str(n): n for n in lengths if isinstance(n, torch.SymInt)}
    if symbols:
        usual = {name: n.node.hint for name, n in symbols.items()}
        shorter = dict(zip(symbols, itertools.count(2)))
        longer = {name: n * (1024 + shorter[name]) for name, n in usual.items()}
        try:
            return _symbolic_layouts(pure, values, symbols, [usual, shorter, longer])
        except (Error, LookupError):
            pass
    return _trace(pure, values, {name: int(n) for name, n in symbols.items()})


def _symbolic_layouts(
    pure: Pure, values: Sequence[Any], symbols: dict[str, Any], trials: Sequence[dict[str, int]]
) -> tuple[list[Layout], bool]:
    traces = [_trace(pure, values, trial) for trial in trials]
    known = {tuple(trial[name] for trial in trials): n for name, n in symbols.items()}
    layouts = []
    for versions in zip(*(each for each, _ in traces), strict=True):
        axes = zip(*(shape for _, shape in versions), strict=True)
        layouts.append((versions[0][0], [ns[0] if len(set(ns)) == 1 else known[ns] for ns in axes]))
    return layouts, traces[0][1]


def _trace(pure: Pure, values: Sequence[Any], lengths: dict[str, int]) -> tuple[list[Layout], bool]:
    def described(x: Any) -> Any:
        if isinstance(x, Tensor):
            return type_name(x.dtype), [lengths.get(str(n), n) for n in x.shape]
        return _NUMBERS.get(type(x), x)

    return pure.kernel._caller.results([described(x) for x in values])
