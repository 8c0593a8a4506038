"""Data as people hold it: lists, byte-swapped arrays, pandas, Polars, xarray and Dask.

A call with any of these comes here, and goes back to the kernel with NumPy arrays. None of the
libraries is imported until one of its objects has been passed.
"""

from collections.abc import Mapping
from typing import Any

from .. import _torch
from . import blocks, labels
from .flow import Flows as Flows
from .holders import Held, take_apart
from .holders import is_held as is_held


def call(kernel: Any, flows: Flows, arguments: Mapping[str, Any], out: Any) -> Any:
    held = {name: take_apart(name, value) for name, value in arguments.items()}
    held = labels.broadcast_by_name(held, flows)
    flow = flows.of(_arrays(held))  # Before any call, as it may find that the kernel writes.
    labels.check(held, flow)
    results = _run(kernel, flows, held, out)
    if out is not None or not any(each.axes for each in held.values()):
        return results
    if isinstance(results, tuple):
        return tuple(
            labels.attach(x, held, axes) for x, axes in zip(results, flow.results, strict=True)
        )
    return labels.attach(results, held, flow.results[0])


def placeholders(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Arrays with the same types and shapes, for a dump."""
    arrays = {name: take_apart(name, x).array for name, x in arguments.items()}
    return {name: _torch.placeholder(blocks.placeholder(x)) for name, x in arrays.items()}


def _run(kernel: Any, flows: Flows, held: Mapping[str, Held], out: Any) -> Any:
    arrays = _arrays(held)
    if any(map(blocks.is_lazy, arrays.values())):
        return blocks.call(kernel, flows, arrays, out)
    return kernel(**arrays, out=out)


def _arrays(held: Mapping[str, Held]) -> dict[str, Any]:
    return {name: each.array for name, each in held.items()}
