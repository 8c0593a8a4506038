"""For `evaluate`: a variable named like a constant, such as `pi`, must not be silently ignored."""

import math
import re

import numpy as np

from ._dtypes import NUMPY_NAMES, type_name
from ._errors import KilnValueError
from ._subclasses import own_operation

NUMBERS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}
# The complex types are no constants: their names can be those of inputs.
REAL_TYPES = {name: numpy for name, numpy in NUMPY_NAMES.items() if "complex" not in numpy}
TYPES = {
    **{name: name for name in REAL_TYPES},
    **{numpy: name for name, numpy in REAL_TYPES.items()},
    "bool_": "bool",
}
_TOKEN = re.compile(r"""'.*?'|".*?"|""" r"\d[\w.]*|\w+|[=!<>]=|[^\s\\\ufeff]|[\r\n]")
_COMMENT_OR_CONTINUATION = re.compile(r"#[^\r\n]*|\\[^\S\r\n]*(?:\r\n?|\n)")


def constants_read(text: str) -> tuple[str, ...]:
    """The names that a text, which must parse, takes as constants."""
    tokens, depth = [";"], 0
    for token in _TOKEN.findall(_COMMENT_OR_CONTINUATION.sub(" ", text)):
        depth += (token in "([") - (token in ")]")
        if token not in "\r\n":
            tokens.append(token)
        elif depth == 0:
            tokens.append(";")

    read: dict[str, None] = {}
    assigned: set[str] = set()
    target = ""
    for before, token, after in zip(tokens, tokens[1:], [*tokens[2:], ";"], strict=False):
        if token == ";":
            assigned.add(target)
        elif before == ";" and after == "=":
            target = token
        elif before != "." and after not in ("=", "(") and token not in assigned:
            read[token] = None
    return tuple(name for name in read if name in NUMBERS or name in TYPES)


def check_agrees(name: str, variable: object) -> None:
    """Refuses the variable unless it equals the constant, as after `from numpy import pi`."""
    if not (_is_number(variable, NUMBERS[name]) if name in NUMBERS else _is_type(variable, name)):
        raise KilnValueError(
            f"{name} is a constant in a kernel's text, but there is also a variable named {name} "
            f"with another value: rename the variable, or write np.{name} for the constant"
        )


def _is_number(variable: object, number: float) -> bool:
    if not isinstance(variable, float | np.floating) or own_operation(type(variable)):
        return False
    return float(variable) == number or (math.isnan(variable) and math.isnan(number))


def _is_type(variable: object, name: str) -> bool:
    if isinstance(variable, str) and variable == name:
        return True
    is_torch_type = f"{type(variable).__module__}.{type(variable).__name__}" == "torch.dtype"
    if not is_torch_type and not isinstance(variable, type | str | np.dtype):
        return False
    try:
        return type_name(variable) == TYPES[name]
    except TypeError:
        return False
