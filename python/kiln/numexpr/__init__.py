"""Stands in for numexpr: `import kiln.numexpr as ne`.

It has numexpr's grammar, keywords, types and errors, but no strings. The text is parsed, and never
passed to `eval`.
"""

import functools
import sys
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._evaluate import locals_of
from . import _threads
from ._compiled import NumExpr, check_settings, specialised
from ._syntax import Formula, parse
from ._threads import MAX_THREADS, detect_number_of_cores, get_num_threads, set_num_threads

__all__ = [
    "MAX_THREADS",
    "NumExpr",
    "detect_number_of_cores",
    "evaluate",
    "get_num_threads",
    "ncores",
    "nthreads",
    "re_evaluate",
    "set_num_threads",
    "use_vml",
    "validate",
]

ncores = detect_number_of_cores()
nthreads = _threads.count
use_vml = False

Scope = Mapping[str, Any] | Any

_latest = threading.local()


def evaluate(
    ex: str,
    local_dict: Scope | None = None,
    global_dict: Scope | None = None,
    out: np.ndarray | None = None,
    order: str = "K",
    casting: str = "same_kind",
    sanitize: bool | None = None,
    _frame_depth: int = 3,
    **kwargs: Any,
) -> np.ndarray:
    """Computes an expression such as "2 * a + b" from the caller's variables.

    Args:
        local_dict, global_dict: Searched in place of the caller's local and global variables.
        out: An array for the result.
        order: How a new result lies in memory: "C", "F", "A" or "K", as in NumPy.
        casting: Which conversions of the operands and to `out` are allowed, as in NumPy.
        sanitize: Makes no difference, since no text is ever run as Python.
        kwargs: `optimization` and `truediv`, as in numexpr.
    """
    formula = _formula(ex, kwargs)
    arrays = _arguments(formula.names, local_dict, global_dict, _frame_depth - 1)
    compiled = specialised(formula, *[array.dtype for array in arrays])
    _latest.call = compiled, out, order, casting
    return compiled.compute(arrays, out, order, casting)


def validate(
    ex: str,
    local_dict: Scope | None = None,
    global_dict: Scope | None = None,
    out: np.ndarray | None = None,
    order: str = "K",
    casting: str = "safe",
    _frame_depth: int = 2,
    sanitize: bool | None = None,
    **kwargs: Any,
) -> Exception | None:
    """Readies an expression for `re_evaluate`, or returns what is wrong with it."""
    try:
        formula = _formula(ex, kwargs)
        arrays = _arguments(formula.names, local_dict, global_dict, _frame_depth)
        compiled = specialised(formula, *[array.dtype for array in arrays])
    except Exception as error:
        return error
    _latest.call = compiled, out, order, casting
    return None


def re_evaluate(
    local_dict: Scope | None = None, global_dict: Scope | None = None, _frame_depth: int = 2
) -> np.ndarray:
    """Computes this thread's latest expression again, from the variables' present values."""
    if not hasattr(_latest, "call"):
        raise RuntimeError("re_evaluate needs an earlier evaluate or validate on this thread")
    compiled: NumExpr = _latest.call[0]
    arrays = _arguments(compiled.input_names, local_dict, global_dict, _frame_depth)
    return compiled.compute(arrays, *_latest.call[1:])


_parse = functools.lru_cache(maxsize=256)(parse)


def _formula(text: object, settings: dict[str, Any]) -> Formula:
    if not isinstance(text, str):
        raise ValueError(f"the expression must be a str, not a {type(text).__name__}")
    return _parse(text, check_settings(settings) if settings else "aggressive")


def _arguments(
    names: tuple[str, ...], local_dict: Scope, global_dict: Scope, depth: int
) -> list[np.ndarray]:
    if local_dict is None:
        local_dict = locals_of(sys._getframe(depth))
    arrays = []
    for name in names:
        try:
            value = local_dict[name]
        except KeyError:
            value = (sys._getframe(depth).f_globals if global_dict is None else global_dict)[name]
        arrays.append(np.asarray(value))
    return arrays
