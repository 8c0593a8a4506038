"""NumPy's ufuncs and functions in the terms of kiln's language."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._errors import Error, KilnTypeError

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
}
DTYPE_POSITIONS = {"zeros_like": 1, "ones_like": 1, "full_like": 2}
LOGICAL = {"logical_and": "bitwise_and", "logical_or": "bitwise_or", "logical_xor": "bitwise_xor"}
UFUNC_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}


def trace_ufunc(
    call: Call, ufunc: np.ufunc, method: str, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    name = SYNONYMS.get(ufunc.__name__, ufunc.__name__)
    _refuse_out(name, kwargs)
    if method == "reduce" and name in UFUNC_REDUCTIONS:
        return getattr(args[0], UFUNC_REDUCTIONS[name])(**{"axis": 0, **kwargs})
    if method != "__call__":
        raise _missing(f"{name}.{method}")
    if name in LOGICAL:
        return call(LOGICAL[name], *(call("not_equal", x, 0) for x in args), **kwargs)
    if name == "logical_not":
        return call("equal", *args, 0, **kwargs)
    if name not in LANGUAGE:
        raise _missing(name)
    return call(name, *args, **kwargs)


def trace_function(
    call: Call, function: Call, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    name = SYNONYMS.get(function.__name__, function.__name__)
    _refuse_out(name, kwargs)
    named = {keyword: value for keyword, value in kwargs.items() if keyword != "out"}
    if function.__module__ not in MODULES:
        raise _missing(f"{function.__module__}.{name}")
    if name in AS_METHODS and args and hasattr(args[0], "__array_ufunc__"):
        if isinstance(args[0], np.ndarray):  # The traced value is another of the arguments.
            return call(name, *args)
        try:
            return AS_METHODS[name](*args, **named)
        except TypeError as error:
            if isinstance(error, Error):
                raise
            raise KilnTypeError(f"kiln cannot trace numpy.{name} with these arguments") from error
    if name not in LANGUAGE:
        raise _missing(name)
    if name == "einsum":  # The order of its sums is kiln's to choose.
        named.pop("optimize", None)
    if len(args) - 1 == DTYPE_POSITIONS.get(name):
        *args, named["dtype"] = args
    return call(name, *args, **named)


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return x.clip(a_min if min is None else min, a_max if max is None else max)


def _method(name: str) -> Call:
    return lambda x, *args, **kwargs: getattr(x, name)(*args, **kwargs)


# Where NumPy's parameters differ from the language's, or the function is a property.
AS_METHODS: dict[str, Call] = {
    **{name: _method(name) for name in (*REDUCTIONS, "astype", "round")},
    "clip": _clip,
    "shape": lambda x: x.shape,
    "ndim": lambda x: x.ndim,
}


def _refuse_out(name: str, kwargs: Mapping[str, Any]) -> None:
    if kwargs.get("out") is not None:
        raise KilnTypeError(
            f"a traced {name} cannot write to an array (with out= or an operator such as +=): "
            "return its result, and pass out= when calling the kernel"
        )


def _missing(name: str) -> Error:
    return KilnTypeError(
        f"kiln cannot trace {name}: write it with the functions that kiln has, or call it outside "
        "the kernel"
    )
