"""NumPy has no hook by which a traced value could take over `np.asarray(x)` or `np.zeros(n)`.

So a function that needs those is traced as a copy, in whose globals a stand-in replaces NumPy.
"""

import functools
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .._expr import Expr, call, holds_traced, possible_view, traced


def _converter(original: Callable[..., Any], always_copies: bool = False) -> Callable[..., Any]:
    def convert(value: Any, dtype: Any = None, *args: Any, **options: Any) -> Any:
        if not holds_traced(value):
            return original(value, dtype, *args, **options)
        if not isinstance(value, Expr):
            value = call("stack", [convert(item) for item in value])
        elif original is np.ascontiguousarray:  # Whether it copies depends on the layout.
            value = possible_view(value, value, "ascontiguousarray")
        if options.get("ndmin", 0) > value.ndim:
            value = value[(None,) * (options["ndmin"] - value.ndim)]
        if dtype is not None and np.dtype(dtype) != value.dtype:
            return value.astype(dtype)
        return value.copy() if options.get("copy", always_copies) else value

    return convert


def _filled(fill_value: Any) -> Callable[..., Expr]:
    return lambda shape, dtype=None, order="C", *, device=None: _full(shape, fill_value, dtype)


def _full(shape: Any, fill_value: Any, dtype: Any = None, *, device: Any = None) -> Expr:
    if dtype is None and not isinstance(fill_value, Expr):
        dtype = np.asarray(fill_value).dtype
    return call("full", shape, fill_value, dtype=dtype)


def _arange(*args: Any, dtype: Any = None, **options: Any) -> Any:
    if not holds_traced(args):
        return np.arange(*args, dtype=dtype, **options)
    return call("arange", *args).astype(dtype or np.int64)


def _take(a: Any, indices: Any, *args: Any, **options: Any) -> Any:
    return np.take(traced(a) if isinstance(indices, Expr) else a, indices, *args, **options)


REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "array": _converter(np.array, always_copies=True),
    "asarray": _converter(np.asarray),
    "asanyarray": _converter(np.asanyarray),
    "ascontiguousarray": _converter(np.ascontiguousarray),
    "zeros": _filled(0.0),
    "empty": _filled(0.0),
    "ones": _filled(1.0),
    "full": _full,
    "arange": _arange,
    "take": _take,
}


class _NumPy(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return REPLACEMENTS.get(name) or getattr(np, name)


NUMPY = _NumPy("numpy")
_SWAPS = {id(np): NUMPY, **{id(getattr(np, name)): new for name, new in REPLACEMENTS.items()}}


def with_stand_in(function: Any) -> Any:
    """A copy of the function that uses the stand-in, as do its callees in the same module."""
    if isinstance(function, functools.partial):
        return functools.partial(with_stand_in(function.func), *function.args, **function.keywords)
    if not isinstance(function, FunctionType):
        return function
    scope: dict[str, Any] = {}

    def swapped(value: Any) -> Any:
        if not isinstance(value, FunctionType) or value.__globals__ is not function.__globals__:
            return _SWAPS.get(id(value), value)
        cells = tuple(map(_swapped_cell, value.__closure__ or ()))
        copy = FunctionType(value.__code__, scope, None, value.__defaults__, cells)
        copy.__kwdefaults__, copy.__dict__ = value.__kwdefaults__, value.__dict__
        return copy

    scope.update({name: swapped(value) for name, value in function.__globals__.items()})
    return swapped(function)


def _swapped_cell(cell: CellType) -> CellType:
    try:
        return CellType(_SWAPS[id(cell.cell_contents)])
    except (KeyError, ValueError):
        return cell
