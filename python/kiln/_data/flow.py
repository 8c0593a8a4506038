"""What a kernel does with the axes of its inputs, read from the dump of its graph.

In a graph, a complex array has one more axis, for its two parts.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .blocks import placeholder

MAX_REMEMBERED = 64

_NODE = re.compile(r"(%\d+): \w+ (\w+) = (.*)")
_MAP = re.compile(r"(?!reshape)\w+\(%\d+(, %\d+)*\)")
_VIEW = re.compile(r"%\d+\[(.*)\]")
_ALONG = re.compile(r"(\w+)\(.*\) (?:over|along) (i\d(?:, i\d)*)")


class Origin(NamedTuple):
    """An axis of an input."""

    input: str
    axis: int
    is_in_place: bool = True
    """Whether each position still stands for the input's own."""


Axes = list[frozenset[Origin]]


class Flow(NamedTuple):
    results: list[Axes]
    """For each result, the origins of its axes, and perhaps of one more for complex parts."""
    meetings: set[frozenset[Origin]]
    """Axes that the kernel pairs off, position by position."""
    formula: list[str] | None
    """Its operations and constants, if it is elementwise and broadcasts as NumPy would.

    A result that is two such values stacked along a last axis counts too, as a complex one is that.
    """


class _Node(NamedTuple):
    """A line of the dump."""

    shape: list[str]
    text: str
    operands: list[str]
    input: str | None
    """Its name, if it is an input."""
    sources: list[str] | None
    """If it is a view: for each axis of its operand, the position that it reads."""


class Flows:
    """One kernel's flows, for the types and shapes that it has met lately."""

    def __init__(self, caller: _native.Caller) -> None:
        self._caller = caller
        self._known: dict[object, Flow] = {}

    def of(self, arrays: Mapping[str, Any]) -> Flow:
        arrays = {name: placeholder(array) for name, array in arrays.items()}
        shapes = {name: tuple(getattr(array, "shape", ())) for name, array in arrays.items()}
        key = (*shapes.items(), *(getattr(x, "dtype", type(x)) for x in arrays.values()))
        flow = self._known.get(key)
        if flow is None:
            if len(self._known) >= MAX_REMEMBERED:
                self._known.clear()
            dump = self._caller.dump(_native.Level.graph, (), arrays)
            flow = self._known[key] = _read(dump, shapes)
        return flow


def _read(dump: str, inputs: Mapping[str, tuple[int, ...]]) -> Flow:
    *lines, last = dump.splitlines()
    nodes = dict(map(_node, lines))
    results = re.findall(r"%\d+", last)
    if (formula := _formula(nodes, results, inputs)) is not None:
        # This also holds for axes of length 0 and 1, which the graph does not follow.
        aligned = _aligned(inputs)
        return Flow([[*aligned, frozenset()]] * len(results), {*aligned}, formula)

    axes: dict[str, Axes] = {}
    for label, node in nodes.items():
        operands = [(axes[x], nodes[x].shape) for x in node.operands]
        if node.input is not None:
            rank = len(inputs.get(node.input, ()))
            own = [frozenset([Origin(node.input, axis)]) for axis in range(rank)]
            axes[label] = own + [frozenset()] * (len(node.shape) - rank)
        elif node.sources is not None:
            axes[label] = _viewed(*operands[0], node.sources, node.shape)
        else:
            axes[label] = _combined(node.text, operands, node.shape)
    return Flow([axes[x] for x in results], {x for each in axes.values() for x in each}, None)


def _node(line: str) -> tuple[str, _Node]:
    found = _NODE.fullmatch(line)
    assert found, line
    label, extents, text = found.groups()
    view = _VIEW.fullmatch(text)
    return label, _Node(
        shape=[] if extents == "scalar" else extents.split("x"),
        text=text,
        operands=re.findall(r"%\d+", text),
        input=text.removeprefix("input ") if text.startswith("input ") else None,
        sources=re.findall(r"[^, ][^,]*", view[1]) if view else None,
    )


def _formula(
    nodes: Mapping[str, _Node], results: list[str], inputs: Mapping[str, tuple[int, ...]]
) -> list[str] | None:
    try:
        whole = [str(extent) for extent in np.broadcast_shapes(*inputs.values())]
    except ValueError:
        return None
    pairs = {x for x in results if _is_pair(nodes[x], len(whole))}
    parts = {part for x in pairs for part in nodes[x].operands}
    # The shapes as NumPy has them, with no axis for the parts.
    shapes = {x: node.shape[:-1] if x in pairs | parts else node.shape for x, node in nodes.items()}
    formula = []
    for label, node in nodes.items():
        if node.input is not None:
            shapes[label] = node.shape[: len(inputs.get(node.input, node.shape))]
        elif node.sources is not None:
            old = shapes[node.operands[0]]
            if not _only_broadcasts(old, node.sources[: len(old)], shapes[label]):
                return None
        elif _MAP.fullmatch(node.text) or (not node.operands and node.text != "i0"):
            formula.append(node.text.partition("(%")[0])
        elif label not in pairs:
            return None
    return sorted(formula) if all(_agree(shapes[x], whole) for x in results) else None


def _is_pair(node: _Node, rank: int) -> bool:
    """Whether it stacks two values of that rank along a last axis."""
    is_joined = re.fullmatch(rf"concat\(%\d+, %\d+\) along i{rank}", node.text)
    return bool(is_joined) and node.shape[rank:] == ["2"]


def _agree(extents: list[str], lengths: list[str]) -> bool:
    """A dynamic extent agrees with any length."""
    pairs = zip(extents, lengths, strict=False)
    return len(extents) == len(lengths) and all(a == b or a.startswith("n") for a, b in pairs)


def _aligned(inputs: Mapping[str, tuple[int, ...]]) -> Axes:
    """The axes of all the inputs broadcast together."""
    rank = max(map(len, inputs.values()), default=0)
    return [
        frozenset(
            Origin(name, len(shape) - back) for name, shape in inputs.items() if len(shape) >= back
        )
        for back in range(rank, 0, -1)
    ]


def _only_broadcasts(old: list[str], sources: list[str], shape: list[str]) -> bool:
    added = len(shape) - len(old)
    return added >= 0 and all(
        extent == "1" or (source == f"i{added + axis}" and extent == shape[added + axis])
        for axis, (source, extent) in enumerate(zip(sources, old, strict=True))
    )


def _viewed(axes: Axes, old: list[str], sources: list[str], shape: list[str]) -> Axes:
    result: Axes = [frozenset()] * len(shape)
    for origins, extent, source in zip(axes, old, sources, strict=True):
        for axis in map(int, re.findall(r"i(\d)", source)):
            is_in_place = source == f"i{axis}" and extent == shape[axis]
            result[axis] |= origins if is_in_place else _moved(origins)
    return result


def _combined(text: str, operands: list[tuple[Axes, list[str]]], shape: list[str]) -> Axes:
    if text.startswith("reshape("):
        return _reshaped(*operands[0], shape)
    alike = [axes for axes, _ in operands if len(axes) == len(shape)]
    result = [frozenset().union(*(axes[axis] for axes in alike)) for axis in range(len(shape))]
    along = _ALONG.fullmatch(text)
    if _MAP.fullmatch(text) or (along and "scan" in along[1]):
        return result
    if along and along[1] == "gather":  # Along its axis, a look-up follows the indices alone.
        result[int(along[2][1])] = operands[1][0][int(along[2][1])]
        return result
    changed = [int(name[1]) for name in along[2].split(", ")] if along else [len(shape) - 1]
    if not along and "sort(" not in text:
        changed = list(range(len(shape)))
    is_reduced = " over " in text
    for axis in changed:
        result[axis] = frozenset() if is_reduced else _moved(result[axis])
    return result


def _reshaped(axes: Axes, old: list[str], shape: list[str]) -> Axes:
    """Only a reshape that adds or drops axes of length 1 keeps the others."""
    if [n for n in old if n != "1"] != [n for n in shape if n != "1"]:
        return [frozenset()] * len(shape)
    long = (origins for origins, extent in zip(axes, old, strict=True) if extent != "1")
    return [frozenset() if extent == "1" else next(long) for extent in shape]


def _moved(origins: frozenset[Origin]) -> frozenset[Origin]:
    return frozenset(origin._replace(is_in_place=False) for origin in origins)
