"""A kernel's options: their checks, and how they reach the extension."""

import operator
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

import numpy as np

from . import _native
from ._errors import KilnTypeError, KilnValueError

Target = Literal["avx512", "avx2", "llvm", "fallback", "cuda"]
Accuracy = Literal["precise", "fast", "coarse"]
DynamicAxes = Mapping[str, Mapping[int, str]]

MAX_LABELS = 16


class Settings(TypedDict):
    """As the user gave them, so that a pickle takes the defaults of the machine that opens it."""

    target: str | None
    threads: int | None
    accuracy: str
    dynamic: DynamicAxes | None
    offload: bool
    static: tuple[str, ...]


def settings_of(
    target: str | None = None,
    threads: int | None = None,
    accuracy: str = "precise",
    dynamic: DynamicAxes | None = None,
    offload: bool = False,
    static: str | Sequence[str] = (),
) -> Settings:
    if not isinstance(offload, bool | np.bool_):
        raise KilnTypeError(f"offload must be True or False, not {offload!r}")
    if dynamic is not None:
        try:
            dynamic = {
                name: {operator.index(axis): str(label) for axis, label in axes.items()}
                for name, axes in dynamic.items()
            }
        except (AttributeError, TypeError):
            raise KilnTypeError(
                "dynamic maps inputs to their axes and labels, as in {'x': {0: 'rows'}}"
            ) from None
    return {
        "target": target,
        "threads": threads,
        "accuracy": accuracy,
        "dynamic": dynamic,
        "offload": bool(offload),
        "static": (static,) if isinstance(static, str) else tuple(static),
    }


def native_options(
    target: str | None, threads: int | None, accuracy: str = "precise", offload: bool = False
) -> _native.Options:
    try:
        count = 0 if threads is None else min(operator.index(threads), 2**31 - 1)
    except TypeError:
        raise KilnTypeError(f"threads must be an integer or None, not {threads!r}") from None
    if threads is not None and count < 1:
        raise KilnValueError(f"threads must be at least 1, not {threads}")
    return _native.Options(target if target is None else str(target), count, str(accuracy), offload)


def mark_dynamic(caller: _native.Caller, dynamic: DynamicAxes) -> None:
    symbols: dict[str, int] = {}
    for name, axes in dynamic.items():
        if name not in (inputs := caller.input_names):
            raise KilnValueError(
                f"dynamic names {name!r}, but the kernel takes ({', '.join(inputs)})"
            )
        for axis, label in axes.items():
            if not -8 <= axis < 8:
                raise KilnValueError(f"dynamic names axis {axis}, but arrays have at most 8 axes")
            caller.make_dynamic(inputs.index(name), axis, symbols.setdefault(label, len(symbols)))
    if len(symbols) > MAX_LABELS:
        raise KilnValueError(f"dynamic has {len(symbols)} labels, and the limit is {MAX_LABELS}")
