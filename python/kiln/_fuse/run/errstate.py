"""What NumPy and Python are set to do about a floating-point error."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class State(NamedTuple):
    is_quiet: bool
    only_warns: bool
    reports_underflow: bool

    def can_raise(self) -> bool:
        if not self.only_warns or getattr(sys.flags, "context_aware_warnings", False):
            return True
        return "error" in [entry[0] for entry in warnings.filters]


def _read() -> State:
    settings = np.geterr()
    modes = set(settings.values())
    return State(modes == {"ignore"}, modes <= {"ignore", "warn"}, settings["under"] != "ignore")


def _reader() -> Callable[[], State]:
    """`np.geterr` takes longer than a small kernel, so it is asked only when NumPy's own record of
    the settings is a new object.
    """
    record = getattr(sys.modules.get("numpy._core.umath"), "_extobj_contextvar", None)
    if record is None:
        return _read
    remembered = functools.lru_cache(maxsize=8)(lambda _: _read())
    return lambda: remembered(record.get())


current = _reader()
