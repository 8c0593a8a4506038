"""What a kernel does with the axes of its inputs, read from the dump of its graph."""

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
    meetings: set[frozenset[Origin]]
    """Axes that the kernel pairs off, position by position."""
    formula: list[str] | None
    """Its operations and constants, if it is elementwise and broadcasts as NumPy would."""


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
    shapes: dict[str, list[str]] = {}
    axes: dict[str, Axes] = {}
    formula, is_elementwise = [], True
    *lines, last = dump.splitlines()
    for line in lines:
        node = _NODE.fullmatch(line)
        assert node, line
        label, extents, text = node.groups()
        shape = shapes[label] = [] if extents == "scalar" else extents.split("x")
        operands = re.findall(r"%\d+", text)
        if text.startswith("input "):
            axes[label] = [frozenset([Origin(text[6:], axis)]) for axis in range(len(shape))]
        elif view := _VIEW.fullmatch(text):
            sources, old = view[1].split(", ") if view[1] else [], shapes[operands[0]]
            axes[label] = _viewed(axes[operands[0]], old, sources, shape)
            is_elementwise &= _only_broadcasts(old, sources, shape)
        else:
            axes[label] = _combined(text, [(axes[x], shapes[x]) for x in operands], shape)
            is_elementwise &= bool(_MAP.fullmatch(text) or (not operands and text != "i0"))
            formula.append(text.partition("(%")[0])

    results = re.findall(r"%\d+", last)
    result_axes, meetings = [axes[x] for x in results], {x for each in axes.values() for x in each}
    aligned = _aligned(inputs)
    if is_elementwise and aligned is not None:
        # This also holds for axes of length 0 and 1, which the graph does not follow.
        whole = [str(extent) for extent in np.broadcast_shapes(*inputs.values())]
        if all(_agree(shapes[x], whole) for x in results):
            return Flow([aligned] * len(results), {*aligned}, sorted(formula))
    return Flow(result_axes, meetings, None)


def _agree(extents: list[str], lengths: list[str]) -> bool:
    """A dynamic extent agrees with any length."""
    pairs = zip(extents, lengths, strict=False)
    return len(extents) == len(lengths) and all(a == b or a.startswith("n") for a, b in pairs)


def _aligned(inputs: Mapping[str, tuple[int, ...]]) -> Axes | None:
    """The axes of all the inputs broadcast together."""
    try:
        rank = len(np.broadcast_shapes(*inputs.values()))
    except ValueError:
        return None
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
