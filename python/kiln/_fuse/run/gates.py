"""Lets a site that never pays cost next to nothing: it sleeps, and is woken now and then."""

from __future__ import annotations

import itertools
from collections.abc import Callable

PATIENCE = 8  # Misses in a row that put a gate to sleep. Once woken, it needs only one more.
NAP = 31  # Calls of the function between wakings.
FIRST_WAKINGS = 3  # So many come with no nap before them.


class Activity:
    """Counts the runs that have reached a plan, so that a call can tell if it led to any."""

    count = 0


activity = Activity()


class Gate:
    """The rewritten code tests `is_awake` before it does anything else for a site or a call."""

    __slots__ = ("gates", "is_awake", "is_reached", "misses")

    def __init__(self, gates: Gates) -> None:
        self.gates = gates
        self.is_awake = True
        self.is_reached = False
        self.misses = 0
        gates.members.append(self)

    def reach(self) -> None:
        if not self.is_reached:
            self.is_reached = True
            self.gates.end_rest()

    def miss(self, weight: int = 1) -> None:
        self.misses += weight
        if self.misses >= PATIENCE:
            self.is_awake = False
            self.gates.notice_sleeper()

    def wake(self) -> None:
        self.is_awake = True


class Gates:
    """The gates of one function. Threads race here, but only over how soon a site is tried."""

    def __init__(self) -> None:
        self.members: list[Gate] = []
        self.is_resting: Callable[[], bool] = bool
        """Called as the function starts: whether to run its original body.

        While no gate sleeps it is `bool`, which gives False. During a nap it is an iterator's
        `__next__`, which counts the calls without running Python and then calls `wake`.
        """
        self._wakings = 0

    @property
    def are_all_asleep(self) -> bool:
        """Gates that no call has reached do not count."""
        return not any(gate.is_awake and gate.is_reached for gate in self.members)

    def notice_sleeper(self) -> None:
        is_resting = self.are_all_asleep
        if is_resting or self.is_resting is bool:  # Else a nap has begun, and must not start anew.
            nap = itertools.repeat(is_resting, NAP if self._wakings >= FIRST_WAKINGS else 0)
            self.is_resting = itertools.chain(nap, iter(self.wake, None)).__next__

    def end_rest(self) -> None:
        """Makes the next call wake every gate."""
        if self.is_resting is not bool:
            self.is_resting = iter(self.wake, None).__next__

    def wake(self) -> bool:
        self._wakings += 1
        self.is_resting = bool
        for gate in self.members:
            gate.wake()
        return False

    def start_afresh(self) -> None:
        self.wake()
        self._wakings = 0
