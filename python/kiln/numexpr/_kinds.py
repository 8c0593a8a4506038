"""numexpr's types: six kinds, of which an operation takes the highest that it meets."""

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np


class Kind(enum.IntEnum):
    BOOL = 0
    INT = 1
    LONG = 2
    FLOAT = 3
    DOUBLE = 4
    COMPLEX = 5

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(("?", "i4", "i8", "f4", "f8", "c16")[self])

    @property
    def letter(self) -> str:
        return "bilfdc"[self]


BOOL, INT, LONG, FLOAT, DOUBLE, COMPLEX = Kind
IN_SIGNATURES: dict[Any, Kind] = {
    **{bool: BOOL, np.int32: INT, np.int64: LONG, int: LONG},
    **{float: FLOAT, np.float64: DOUBLE, complex: COMPLEX},
}

REDUCTIONS = ("sum", "prod", "min", "max")
_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_TESTS = ("isnan", "isinf", "isfinite", "signbit")
_ANALYTIC = """sqrt sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh log
    log1p log10 log2 exp expm1""".split()
_KEEPING_INTEGERS = ("copy", "ones_like", "abs", "round", "sign")
_IN_DOUBLES = "hypot nextafter copysign maximum minimum round trunc sign real imag".split()

# The number of arguments of each.
FUNCTIONS = {
    **dict.fromkeys([*_ANALYTIC, *_KEEPING_INTEGERS, *_TESTS, *REDUCTIONS], 1),
    **dict.fromkeys("ceil floor trunc real imag conj".split(), 1),
    **dict.fromkeys("fmod arctan2 hypot nextafter copysign maximum minimum complex".split(), 2),
    "where": 3,
}
_FOR_COMPLEX = {
    *(*_ANALYTIC, *_KEEPING_INTEGERS, "isnan", "isinf", "isfinite", "real", "imag", "conj"),
    *("add", "subtract", "multiply", "divide", "power", "negative", "equal", "not_equal"),
    *("where", "sum", "prod"),
}
_BITWISE = {"bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift"}
_NOT_FOR_BOOLS = {
    *("subtract", "negative", "floor_divide", "remainder", "power", "left_shift", "right_shift"),
    *("ones_like", *REDUCTIONS),
}
_FIXED_RESULTS = {
    **dict.fromkeys([*_COMPARISONS, *_TESTS], BOOL),
    **{"real": DOUBLE, "imag": DOUBLE, "complex": COMPLEX},
}


def of_array(dtype: np.dtype[Any]) -> Kind:
    if dtype.kind in "iu":
        return INT if np.can_cast(dtype, np.int32) else LONG
    if dtype.kind == "f":
        return FLOAT if dtype.itemsize <= 4 else DOUBLE
    if dtype.kind in "bc":
        return BOOL if dtype.kind == "b" else COMPLEX
    if dtype.kind == "S":
        raise NotImplementedError("kiln.numexpr has no strings")
    raise ValueError(f"unknown type {dtype.name}")


def of_constant(number: Any) -> Kind:
    if type(number) is int:
        return INT if -(2**31) <= number < 2**31 else LONG
    return of_array(np.result_type(number))


def resolve(name: str, kinds: Sequence[Kind]) -> tuple[list[Kind], Kind]:
    """The kinds to which an operation's operands are cast, and that of its result."""
    highest = max(kinds[1:] if name == "where" else kinds)
    if (
        (highest is COMPLEX and name not in _FOR_COMPLEX)
        or (highest > LONG and name in _BITWISE)
        or (highest is BOOL and name in _NOT_FOR_BOOLS)
        or (name == "where" and kinds[0] is not BOOL)
    ):
        names = ", ".join(kind.name.lower() for kind in kinds)
        raise NotImplementedError(f"there is no {name} of ({names})")
    if name == "where":
        return [BOOL, highest, highest], highest
    inner = _computed_in(name, highest)
    return [inner] * len(kinds), _FIXED_RESULTS.get(name, inner)


def _computed_in(name: str, kind: Kind) -> Kind:
    if name == "conj":
        return DOUBLE if kind in (INT, LONG) else COMPLEX
    if name == "divide":
        return DOUBLE if kind < FLOAT else kind
    if name not in FUNCTIONS or name in (*REDUCTIONS, "copy", "ones_like"):
        return kind
    if kind in (INT, LONG):
        return kind if name in _KEEPING_INTEGERS and name != "abs" else DOUBLE
    return max(kind, DOUBLE if name in _IN_DOUBLES or name == "complex" else FLOAT)
