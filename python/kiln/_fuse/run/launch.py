"""One kernel of a graph, and the way in which its results get to where NumPy would put them."""

import enum
import functools
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _native
from ..._expr import Expr, result_values
from ..lower import costs, layout
from ..lower.alarms import Vigilance
from ..lower.graph import Graph
from ..lower.lowering import Lowering
from ..lower.rules import lower
from .errstate import State


class Writing(enum.Enum):
    """How the first result gets to the array that the run writes to.

    If the alarm rings, NumPy repeats the run, and must find whatever it reads unchanged.
    """

    DIRECT = enum.auto()
    """There is no alarm."""
    BUFFERED = enum.auto()
    """It is copied there afterwards."""
    BACKED_UP = enum.auto()
    """The kernel also stores the target's old values, which a ring brings back."""
    HOPEFUL = enum.auto()
    """Direct if NumPy's repeat would neither read the target nor raise before it overwrites it.
    That is decided for each call, and the others are buffered."""


_BUFFERED, _HOPEFUL = Writing.BUFFERED, Writing.HOPEFUL  # An enum's members are slow to look up.


class Launch:
    def __init__(
        self, graph: Graph, operands: Sequence[Any], vigilance: Vigilance, options: _native.Options
    ) -> None:
        self.vigilance = vigilance
        self._graph = graph
        self._target = graph.target
        names = [f"x{place}" for place in range(len(operands))]
        # A strong reference from the extension would be a cycle that Python cannot collect.
        weak_self: Any = weakref.proxy(self)
        trace = functools.partial(Launch._trace, weak_self)
        caller = _native.Caller(trace, names, {}, options)
        caller.dump(_native.Level.graph, tuple(operands), {})  # Runs `_trace`, which may decline.
        self._kernel = _native.Callable(caller, Expr)

    def __call__(self, operands: Sequence[Any], state: State) -> list[Any] | None:
        """The results, or None if the alarm rang."""
        writing = self._writing
        target: Any = None if self._target is None else operands[self._target]
        if writing is _HOPEFUL and (state.can_raise() or not self._is_apart(operands)):
            writing = _BUFFERED
        if self._kiln_allocates:
            results = list(self._kernel(*operands))
        else:
            results = self._run_into(operands, None if writing is _BUFFERED else target)
        if self._has_alarm and results[-1]:
            if writing is Writing.BACKED_UP:
                target[...] = results[self._count]
            return None
        if writing is _BUFFERED:
            target[...] = results[0]
        for at in self._scalars:
            results[at] = results[at][()]
        return results

    def _run_into(self, operands: Sequence[Any], target: Any) -> list[Any]:
        results = [make() for make in self._makers[1:]]
        results.insert(0, self._makers[0]() if target is None else target)
        outputs = results.copy()
        for at, shape in self._folds:
            outputs[at] = results[at].reshape(shape)
        self._kernel(*operands, out=tuple(outputs))
        return results

    def _trace(self, handles: Any, operands: Sequence[Any]) -> tuple[list[_native.Handle], bool]:
        """The kernel's results are the graph's, any backup, and the alarm's."""
        lowering = Lowering([Expr(handle) for handle in handles], operands, self.vigilance)
        values = lower(lowering, self._graph)
        alarm = lowering.alarms.results()
        self._count, self._has_alarm = len(values), bool(alarm)
        self._scalars = [at for at, value in enumerate(values) if value.is_scalar]
        self._writing = None if self._target is None else self._choose_writing(lowering, operands)
        if self._writing is Writing.BACKED_UP:
            values.append(lowering.inputs[self._target])  # type: ignore[index]
        makers = [layout.maker(value.shape, value.sample) for value in values]
        makers += [functools.partial(np.empty, expr.shape, expr.dtype) for expr in alarm]
        self._makers = makers
        # Long vectors are stored as rows, so that the alarm's sums can share their pass.
        shapes = [layout.in_rows(value.shape) if alarm else value.shape for value in values]
        self._folds = [(at, shape) for at, shape in enumerate(shapes) if shape != values[at].shape]
        # It is quicker to let the extension make the results, but it follows its inputs' layout.
        self._kiln_allocates = (
            self._writing in (None, _BUFFERED)
            and not self._folds
            and all(x.is_scalar or layout.is_in_c_order(x.sample) for x in values + lowering.inputs)
        )
        exprs = [value.expr.reshape(shape) for value, shape in zip(values, shapes, strict=True)]
        return result_values([*exprs, *alarm]), True

    def _choose_writing(self, lowering: Lowering, operands: Sequence[Any]) -> Writing:
        target = operands[self._target]  # type: ignore[index]
        if not self._has_alarm:
            return Writing.DIRECT
        if target.size < costs.DIRECT_WRITE_ELEMENTS or not self._is_apart(operands):
            return Writing.BUFFERED
        if self._graph.only_overwrites and not lowering.alarms.foretells_errors:
            return Writing.HOPEFUL
        # A vector is stored as rows, which kiln would not recognise as an update in place.
        return Writing.BACKED_UP if target.ndim > 1 else Writing.BUFFERED

    def _is_apart(self, operands: Sequence[Any]) -> bool:
        assert self._target is not None
        target = operands[self._target]
        return not any(
            type(operand) is np.ndarray and np.may_share_memory(operand, target)
            for place, operand in enumerate(operands)
            if place != self._target
        )
