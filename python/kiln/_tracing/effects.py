"""What a traced function does besides computing results from its arguments."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING

import numpy as np

from .._errors import KilnTypeError

if TYPE_CHECKING:
    from .._expr import Expr


class NeedsStaging(KilnTypeError):
    """The function cannot be traced as it stands, but may be with an `Effects` to report to."""


class Effects:
    def __init__(self, inputs: Sequence[Expr], constants: Sequence[Expr] | None) -> None:
        """`constants` are the inputs for constant arrays, or None in the trace that finds them."""
        self._inputs = inputs
        self._supplied = constants
        self._reads_before_writes: list[int] | None = None
        self.constants: list[np.ndarray] = []
        self.uses_stand_in = False

    def constant(self, array: np.ndarray) -> Expr | None:
        """The input for the next constant, if there is one yet."""
        place = len(self.constants)
        self.constants.append(array.astype(array.dtype.newbyteorder("=")))
        if self._supplied is None:
            return None
        if place >= len(self._supplied) or self._supplied[place].shape != array.shape:
            raise KilnTypeError("the function made other constant arrays when it was traced again")
        return self._supplied[place]

    def note_write(self) -> None:
        if self._reads_before_writes is None and self.written:
            self._reads_before_writes = self._reads()

    @property
    def written(self) -> list[int]:
        return [at for at, x in enumerate(self._inputs) if x._memory and x._memory.writes]

    @property
    def read_after_writes(self) -> list[int]:
        """The inputs that may be read after the first write, so must not overlap a written one.

        Reads are not counted for those of rank 0, which may be numbers, so they are all listed.
        """
        now = self._reads()
        before = self._reads_before_writes or now
        return [at for at, x in enumerate(self._inputs) if x.ndim == 0 or now[at] > before[at]]

    def _reads(self) -> list[int]:
        return [x._memory.reads if x._memory else 0 for x in self._inputs]


current: ContextVar[Effects | None] = ContextVar("effects", default=None)


@contextlib.contextmanager
def reporting_to(effects: Effects | None) -> Iterator[None]:
    token = current.set(effects)
    try:
        yield
    finally:
        current.reset(token)


def required(message: str) -> Effects:
    if effects := current.get():
        return effects
    raise NeedsStaging(message)
