"""A site: what the rewritten code asks to do a run for it."""

from collections.abc import Callable
from typing import Any

from ... import _native
from ..declined import FAULTS, Declined, reason_for
from .gates import PATIENCE, Gate, Gates
from .plan import Plan
from .split import Run, Splitter

MAX_VARIANTS = 12  # Each adds a failed check to the calls that are not for it.
MAX_REASONS = 4

Runner = Callable[..., tuple[Any, ...] | None]


class Site(Gate):
    """Does a whole run in place of its statements, or does nothing.

    `run` takes the values of the run's inputs, and gives None if it declines. Otherwise it gives
    the run's outputs, and then the value that the last statement has yet to store, or `stored` if
    there is none.

    `run` is a chain of generated functions, one for each set of types that the site has met. Each
    passes what is not for it to the next, and the last is `_add_variant`.
    """

    __slots__ = ("code", "launches", "options", "reasons", "run", "variants")

    unbound = NameError  # For the rewritten code, where that name may mean something else.
    stored = object()

    def __init__(self, gates: Gates, code: Run, options: _native.Options) -> None:
        super().__init__(gates)
        self.code = code
        self.options = options
        self.run: Runner = self._add_variant
        self.variants = 0
        self.launches = 0
        self.reasons: dict[str, None] = {}

    def decline(self, reason: str, weight: int = 1) -> None:
        if len(self.reasons) < MAX_REASONS:
            self.reasons[reason] = None
        self.miss(weight)

    def _add_variant(self, *values: object) -> tuple[Any, ...] | None:
        self.reach()
        if self.variants >= MAX_VARIANTS:
            self.decline("its types or axes keep changing")
            return None
        self.variants += 1
        splitter = Splitter(self.code, values, self.stored)
        host = splitter.host
        try:
            graph, results = splitter.split()
            plan = host.constant(Plan(self, graph))
            ending = [
                f"results = {plan}.execute({splitter.signature}, {splitter.operands})",
                f"return None if results is None else {results}",
            ]
        except Declined as declined:
            reason = host.constant(str(declined))
            ending = [f"return {host.constant(self.decline)}({reason}, {PATIENCE // 2})"]
        except FAULTS as fault:  # It depends on values, which no variant checks.
            self.variants -= 1
            self.decline(reason_for(fault))
            return None
        run: Runner = host.function(ending, otherwise=self.run)
        self.run = run
        return run(*values)
