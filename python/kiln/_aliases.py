"""Each traced value remembers which memory NumPy would have put it in.

`a[i] = b` changes that memory, so its views are taken anew when they are next used. But to kiln
`a += b` only rebinds `a`, so using another value of the same memory afterwards gives a warning.
"""

import warnings
from types import FrameType
from typing import Any, NamedTuple

VIEWS = {
    *("getitem", "transpose", "reshape", "flip", "broadcast_to", "squeeze", "expand_dims", "view"),
    *("swapaxes", "moveaxis", "ravel", "diagonal", "sliding_window_view", "real", "imag"),
}
# These are sure to be views, and not copies, however an array lies in memory. A write that
# any other view might show is refused.
CERTAIN_VIEWS = VIEWS - {"reshape", "ravel"}
WRITABLE_VIEWS = CERTAIN_VIEWS - {"broadcast_to", "diagonal", "sliding_window_view", "view"}
WRITABLE_VIEWS -= {"real", "imag"}  # Their elements are only parts of the base's.


class Source(NamedTuple):
    """How a value came from another in the same memory."""

    base: Any
    function: str
    """What made the view, or the symbol of an augmented assignment."""
    args: tuple[Any, ...] = ()
    kwargs: tuple[tuple[str, Any], ...] = ()
    is_update: bool = False


class Update(NamedTuple):
    """Where an augmented assignment stands in the user's code."""

    symbol: str
    filename: str
    line: int
    module: str


class Memory:
    """What an array and all its views share."""

    __slots__ = ("last_update", "reads", "writes")

    def __init__(self) -> None:
        self.last_update: Update | None = None
        self.reads = self.writes = 0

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
