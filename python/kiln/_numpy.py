"""NumPy's ufuncs and functions in the terms of kiln's language."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._errors import Error, KilnTypeError
from ._tracing.effects import NeedsStaging

Call = Callable[..., Any]

LANGUAGE = frozenset(_native.function_names())
REDUCTIONS = ("sum", "prod", "max", "min", "mean", "var", "std", "any", "all", "argmax", "argmin")
MODULES = ("numpy", "numpy.lib.stride_tricks")
SYNONYMS = {
    "absolute": "abs",
    "rint": "round",
    "around": "round",
    "amax": "max",
    "amin": "min",
    "expit": "sigmoid",
    "fix": "trunc",
    "gammaln": "lgamma",
    "degrees": "rad2deg",
    "radians": "deg2rad",
}
COMPOSITES: dict[str, Call] = {}
"""NumPy's names that are more than a function of the language. `_tracing.composites` fills it."""
LOGICAL = {"logical_and": "bitwise_and", "logical_or": "bitwise_or", "logical_xor": "bitwise_xor"}
UFUNC_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}
UFUNC_SCANS = {"add": "cumsum", "multiply": "cumprod", "maximum": "cummax", "minimum": "cummin"}


def has_ufunc(ufunc: np.ufunc) -> bool:
    name = SYNONYMS.get(ufunc.__name__, ufunc.__name__)
    return name in LANGUAGE or name in COMPOSITES or name in LOGICAL or name == "logical_not"


def trace_ufunc(
    call: Call, ufunc: np.ufunc, method: str, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    name = SYNONYMS.get(ufunc.__name__, ufunc.__name__)
    named = dict(kwargs)
    out = _writable(name, named.pop("out", (None,))[0])
    if method == "at":
        _writable(name, args[0])
        return _by_name(call, f"{name}.at", args, {})
    where = named.pop("where", True) if method == "__call__" else True
    if where is not True and out is None:
        raise KilnTypeError(f"{name} needs out= with where=, for the elements that it leaves")
    result = _by_method(call, name, method, args, named)
    if out is None:
        return result
    if ufunc.nout > 1 or not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise KilnTypeError(f"{name} cannot write its result to this out of type {out.dtype}")
    out[...] = result if where is True else call("where", where, result.astype(out.dtype), out)
    return out


def _by_method(
    call: Call, name: str, method: str, args: Sequence[Any], named: dict[str, Any]
) -> Any:
    if method == "reduce" and name in UFUNC_REDUCTIONS:
        return COMPOSITES[UFUNC_REDUCTIONS[name]](args[0], **{"axis": 0, **named})
    if method == "accumulate" and name in UFUNC_SCANS:
        return _by_name(call, UFUNC_SCANS[name], args, {"axis": 0, **named})
    if method == "outer":
        a, b = args
        args = a[(..., *[None] * np.ndim(b))] if np.ndim(a) else a, b
    elif method != "__call__":
        raise _missing(f"{name}.{method}")
    if (dtype := named.pop("dtype", None)) is not None and np.dtype(dtype) != bool:
        args = [call("astype", x, dtype=dtype) for x in args]
    if name in LOGICAL:
        return call(LOGICAL[name], *(call("not_equal", x, 0) for x in args), **named)
    if name == "logical_not":
        return call("equal", *args, 0, **named)
    return _by_name(call, name, args, named)


def trace_function(
    call: Call, function: Call, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    name = SYNONYMS.get(function.__name__, function.__name__)
    named = dict(kwargs)
    out = _writable(name, named.pop("out", None))
    if function.__module__ not in MODULES:
        name = f"{function.__module__}.{name}".removeprefix("numpy.")
    result = _by_name(call, name, args, named)
    if out is None:
        return result
    out[...] = result
    return out


def _by_name(call: Call, name: str, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    if name not in COMPOSITES:
        if name not in LANGUAGE:
            raise _missing(name)
        return call(name, *args, **named)
    try:
        return COMPOSITES[name](*args, **named)
    except TypeError as error:
        if isinstance(error, Error):
            raise
        raise KilnTypeError(f"kiln cannot trace numpy.{name} with these arguments") from error


def _writable(name: str, out: Any) -> Any:
    if isinstance(out, np.ndarray):
        raise NeedsStaging(
            f"a traced {name} cannot write to an array from outside the function (with out= or an "
            "operator such as +=): make the array an argument, and assign to array[...]"
        )
    return out


def _missing(name: str) -> Error:
    return KilnTypeError(
        f"kiln cannot trace {name}: write it with the functions that kiln has, or call it outside "
        "the kernel"
    )
