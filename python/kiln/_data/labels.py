"""Checks that the axes which a kernel pairs off have the same labels, and labels its results."""

import itertools
import sys
from collections.abc import Mapping
from typing import Any

from .._errors import Error, KilnValueError
from .flow import Axes, Flow, Flows, Origin
from .holders import Axis, Held, library_of


def broadcast_by_name(held: dict[str, Held], flows: Flows) -> dict[str, Held]:
    """Lines up xarray's dimensions by name if the kernel is elementwise. Others go by position."""
    named = {
        name: x for name, x in held.items() if x.axes and x.axes[0] and x.axes[0].dim is not None
    }
    orders = [[axis.dim for axis in each.axes if axis] for each in named.values()]
    longest = max(orders, key=len, default=[])
    if all(order == longest[len(longest) - len(order) :] for order in orders):
        return held
    dims = list(dict.fromkeys(itertools.chain(*orders)))
    aligned = held | {name: _with_dims(each, dims) for name, each in named.items()}
    try:
        flow = flows.of({name: each.array for name, each in aligned.items()})
    except Error:
        return held
    return held if flow.formula is None else aligned


def _with_dims(held: Held, dims: list[Any]) -> Held:
    own = {axis.dim: (place, axis) for place, axis in enumerate(held.axes) if axis}
    array = held.array.transpose([own[dim][0] for dim in dims if dim in own])
    index = tuple(slice(None) if dim in own else None for dim in dims)
    return Held(array[index], tuple(own[dim][1] if dim in own else None for dim in dims))


def check(held: Mapping[str, Held], flow: Flow) -> None:
    for meeting in flow.meetings:
        labelled = [(x, axis) for x in sorted(meeting) if (axis := _axis(held, x))]
        for (a, first), (b, second) in itertools.combinations(labelled, 2):
            lengths = {held[x.input].array.shape[x.axis] for x in (a, b)}
            # Slices of unequal axes, or of one input, are plainly meant to pair by position.
            if not (a.is_in_place and b.is_in_place) and (a.input == b.input or len(lengths) > 1):
                continue
            if fault := _mismatch(first, second, len(lengths) == 1):
                raise KilnValueError(
                    f"the kernel pairs axis {a.axis} of {a.input} with axis {b.axis} of {b.input}, "
                    f"but {fault}: align them first, or pass .to_numpy() to pair them by position"
                )


def _mismatch(a: Axis, b: Axis, are_equally_long: bool) -> str | None:
    if a.dim is not None and b.dim is not None:
        if a.dim != b.dim:
            return f"they are the dimensions {a.dim!r} and {b.dim!r}"
        if not are_equally_long:
            return "their lengths differ"
    if a.index is None or b.index is None or a.index is b.index or a.index.equals(b.index):
        return None
    return "their labels differ"


def attach(result: Any, held: Mapping[str, Held], origins: Axes) -> Any:
    """Gives labels to the axes whose positions still stand for those of a labelled input."""
    sources = [
        [
            axis
            for x in sorted(each)
            if x.is_in_place and (axis := _axis(held, x)) and _fits(held, x, extent)
        ]
        for each, extent in zip(origins, result.shape, strict=False)
    ]
    owners = {id(axis.owner): axis.owner for axes in sources for axis in axes}.values()
    libraries = set(map(library_of, owners))
    names = {
        getattr(owner, "name", None) if owner.__class__.__name__ != "DataFrame" else None
        for owner in owners
    }
    name = names.pop() if len(names) == 1 else None
    indexes = [next((a.index for a in axes if a.index is not None), None) for axes in sources]
    if "xarray" in libraries:
        return _data_array(result, sources, indexes, name)
    if "pandas" in libraries and result.ndim <= 2 and library_of(result) is None:
        pandas = sys.modules["pandas"]
        if result.ndim == 1:
            return pandas.Series(result, *indexes, name=name, copy=False)
        return pandas.DataFrame(result, *indexes, copy=False)
    if "polars" in libraries and result.ndim == 1 and library_of(result) is None:
        is_complex = "complex" in str(result.dtype)  # Polars would hold each as a Python object.
        return result if is_complex else sys.modules["polars"].Series(name or "", result)
    return result


def _data_array(result: Any, sources: list[list[Axis]], indexes: list[Any], name: Any) -> Any:
    dims: list[Any] = []
    for place, axes in enumerate(sources):
        unused = (axis.dim for axis in axes if axis.dim is not None and axis.dim not in dims)
        dims.append(next(unused, f"dim_{place}"))
    coords: dict[Any, Any] = {}
    disputed = set()
    for owner in (axis.owner for axes in sources for axis in axes if axis.dim is not None):
        for key, coord in owner.coords.items():
            if set(coord.dims) <= set(dims):
                first = coords.setdefault(key, coord.variable)
                if first is not coord.variable and not first.broadcast_equals(coord.variable):
                    disputed.add(key)
    kept = {dim: index for dim, index in zip(dims, indexes, strict=True) if index is not None}
    kept = {dim: index for dim, index in kept.items() if dim not in coords}
    kept |= {key: coord for key, coord in coords.items() if key not in disputed}
    labelled = sys.modules["xarray"].DataArray(result, kept, dims)
    labelled.name = name
    return labelled


def _axis(held: Mapping[str, Held], origin: Origin) -> Axis | None:
    axes = held[origin.input].axes if origin.input in held else ()
    return axes[origin.axis] if axes else None


def _fits(held: Mapping[str, Held], origin: Origin, extent: int) -> bool:
    return bool(held[origin.input].array.shape[origin.axis] == extent)
