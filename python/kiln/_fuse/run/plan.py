"""A graph's kernels, one for each signature, and the choice of when one is worth compiling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..declined import FAULTS, reason_for
from ..lower import costs
from ..lower.alarms import Vigilance
from ..lower.graph import Graph
from . import errstate
from .gates import activity
from .launch import Launch

if TYPE_CHECKING:
    from .site import Site

MAX_SIGNATURES = 256
FIRST_SIGNATURES = 8  # While a site has no more, its shapes are likely to come again.

Signature = tuple[Any, ...]


class Plan:
    def __init__(self, site: Site, graph: Graph) -> None:
        self._site = site
        self._graph = graph
        # Indexed by whether `np.errstate` is quiet. A string says why a signature has no kernel.
        self._launches: tuple[dict[Signature, Launch | str], ...] = ({}, {})
        self._forgone: dict[Signature, float] = {}
        """The nanoseconds that a kernel might have saved so far."""

    def execute(self, signature: Signature, operands: Sequence[Any]) -> Sequence[Any] | None:
        """The graph's results, or None if the run must be done as it was written."""
        site, state = self._site, errstate.current()
        if state.reports_underflow:
            site.decline("errstate reports underflow")
            return None
        activity.count += 1
        launches = self._launches[state.is_quiet]
        try:
            launch = launches.get(signature) or self._prepare(signature, operands, state.is_quiet)
            if not isinstance(launch, Launch):
                if launch:
                    site.decline(launch)
                return None
            results = launch(operands, state)
            if results is None and launch.vigilance is Vigilance.ROUGH:
                # Perhaps the inputs held the NaN or the infinity, and NumPy would say nothing.
                launch = launches[signature] = self._compile(operands, Vigilance.EXACT)
                results = launch(operands, state) if isinstance(launch, Launch) else None
        except FAULTS as fault:
            site.decline(reason_for(fault))
            return None
        if results is None:
            site.decline("NumPy would warn or raise")
        else:
            site.misses = 0
            site.launches += 1
        return results

    def _prepare(
        self, signature: Signature, operands: Sequence[Any], is_quiet: bool
    ) -> Launch | str:
        """Compiles once NumPy has spent as long on this signature as compiling would take.

        Until then it gives the reason to decline, or "" if this call should not count as a miss.
        """
        if len(self._forgone) >= MAX_SIGNATURES:
            self._forgone, self._launches = {}, ({}, {})
        is_new = signature not in self._forgone
        elements = self._elements(operands)
        forgone = self._forgone.get(signature, 0) + costs.of_numpy(len(self._graph.nodes), elements)
        self._forgone[signature] = forgone
        is_settled = len(self._forgone) <= FIRST_SIGNATURES
        is_early = len(self._launches[is_quiet]) < FIRST_SIGNATURES
        if costs.is_worth_compiling(forgone, elements, is_settled, is_early):
            launch = self._compile(operands, Vigilance.QUIET if is_quiet else Vigilance.ROUGH)
            self._launches[is_quiet][signature] = launch
            return launch
        if not is_settled:
            return "its shapes keep changing"
        return "its arrays are small, and it has not run often" if is_new else ""

    def _compile(self, operands: Sequence[Any], vigilance: Vigilance) -> Launch | str:
        try:
            return Launch(self._graph, operands, vigilance, self._site.options)
        except FAULTS as fault:
            return reason_for(fault)

    def _elements(self, operands: Sequence[Any]) -> int:
        """Roughly how many the graph computes in each operation."""
        arrays = [operand for operand in operands if type(operand) is np.ndarray]
        largest = max(array.size for array in arrays)
        if self._graph.has_outer:
            return largest * min(array.size for array in arrays)
        extents: dict[int, int] = {}
        for shape in {array.shape for array in arrays}:
            for axis, extent in enumerate(reversed(shape)):
                extents[axis] = max(extent, extents.get(axis, 0))
        return math.prod(extents.values())
