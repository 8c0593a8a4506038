"""Updates that tracing loses. To kiln `a += b` rebinds `a`, while in NumPy it changes memory that
other names may share. So each traced value remembers which memory NumPy would have put it in, and
using one whose memory has been updated since gives a warning.
"""

import warnings
from types import FrameType
from typing import NamedTuple

VIEWS = {
    *("getitem", "transpose", "reshape", "flip", "broadcast_to", "squeeze", "expand_dims", "view"),
    *("swapaxes", "moveaxis", "ravel", "diagonal", "sliding_window_view"),
}


class Update(NamedTuple):
    """Where an augmented assignment stands in the user's code."""

    symbol: str
    filename: str
    line: int
    module: str


class Memory:
    """What an array and all its views share."""

    __slots__ = ("last_update",)

    def __init__(self) -> None:
        self.last_update: Update | None = None

    def update(self, symbol: str, frame: FrameType) -> None:
        module = frame.f_globals.get("__name__", "")
        self.last_update = Update(symbol, frame.f_code.co_filename, frame.f_lineno, module)


def warn(update: Update, victim: str) -> None:
    warnings.warn_explicit(
        f"in NumPy this {update.symbol}= would also change {victim}, but in a kernel it only "
        f"rebinds its own name: write a = a {update.symbol} b if that is what you mean, and "
        "otherwise use the new value, or return it and call the kernel with out=",
        UserWarning,
        update.filename,
        update.line,
        update.module,
    )
