"""One more result for a kernel, which says whether NumPy might have warned or raised.

A kernel reports nothing itself. If its alarm rings, its results are dropped and NumPy does the run,
so the warning, its line and its order among the others are NumPy's own.
"""

import enum
import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from . import layout
from .value import Value


class Vigilance(enum.Enum):
    """A kernel starts rough, and is compiled again as exact if its alarm rings."""

    QUIET = enum.auto()
    """`np.errstate` ignores everything."""
    ROUGH = enum.auto()
    """Rings for any infinity or NaN, at the price of an addition or two for each element."""
    EXACT = enum.auto()
    """Rings only for those that an operation makes from operands that are not."""


class Alarms:
    def __init__(self, vigilance: Vigilance) -> None:
        self._vigilance = vigilance
        self._conditions: list[Any] = []
        self._watched: dict[Value, None] = {}
        self._finite: dict[Value, None] = {}
        self.foretells_errors = False
        """Whether a ring may mean an exception, whatever is done with warnings."""

    @property
    def is_set(self) -> bool:
        return bool(self._conditions or self._watched or self._finite)

    def fails_if(self, condition: Any, mask: Value | None = None) -> None:
        """Rings whatever `np.errstate` says: NumPy would raise, or give another value."""
        self.foretells_errors = True
        self._conditions.append(_masked(condition, mask, False))

    def warns_if(self, condition: Any, mask: Value | None = None) -> None:
        if self._vigilance is not Vigilance.QUIET:
            self._conditions.append(_masked(condition, mask, False))

    def watch(self, result: Value, operands: Sequence[Any], carried: Iterable[Value] = ()) -> None:
        """Rings if a float operation may have made an infinity or a NaN.

        Any in the `carried` operands are sure to show in the result, so need no check of their own.
        """
        if self._vigilance is Vigilance.ROUGH:
            for value in carried:
                if result.mask in (None, value.mask):
                    self._watched.pop(value, None)
            self._watched[result] = None
        elif result.dtype.kind == "c" or not operands:
            self.warns_if(~np.isfinite(result.expr), result.mask)
        else:
            had_nan = functools.reduce(operator.or_, map(np.isnan, operands))
            were_finite = functools.reduce(operator.and_, map(np.isfinite, operands))
            made = (np.isnan(result.expr) & ~had_nan) | (np.isinf(result.expr) & were_finite)
            self.warns_if(made, result.mask)

    def is_kept_finite(self, value: Value) -> bool:
        return value in self._finite

    def keep_finite(self, result: Value, carried: Iterable[Value]) -> None:
        """Rings for any infinity or NaN in it, whatever the vigilance."""
        self.foretells_errors = True
        for value in carried:
            if result.mask in (None, value.mask):
                self._watched.pop(value, None)
                self._finite.pop(value, None)
        self._finite[result] = None

    def watch_sum(self, result: Value, terms: Any, axes: Any, carried: Iterable[Value]) -> None:
        if self._vigilance is not Vigilance.EXACT or result.dtype.kind == "c":
            self.watch(result, (), carried)
            return
        # Quiet NaNs explain a NaN, unless infinities may have met before it came.
        is_explained = np.isnan(terms).any(axes) & ~np.isinf(terms).any(axes)
        self.warns_if(~np.isfinite(result.expr).reshape(is_explained.shape) & ~is_explained)

    def results(self) -> list[Any]:
        """The kernel's extra results: partial sums that nobody reads, and last whether it rings.

        A sum is not finite if any term is not, and is the cheapest way to look at them all. The
        sums of rows are results, since the pass that makes the rows can then make them too.
        """
        watched = self._watched | self._finite
        floats = _merged((_masked(x.expr, x.mask, 0) for x in watched), operator.add)
        rows, rings = [], []
        for each in [*floats, *_merged(self._conditions, operator.or_)]:
            reduce = np.any if each.dtype == bool else np.sum
            each = each.reshape(layout.in_rows(each.shape))
            if each.ndim > 1:
                rows.append(each := reduce(each, -1))
            rings.append(each.any() if reduce is np.any else ~np.isfinite(each.sum()))
        return [*rows, functools.reduce(operator.or_, rings)] if rings else []


def _masked(expr: Any, mask: Value | None, elsewhere: int) -> Any:
    return expr if mask is None else np.where(mask.expr, expr, elsewhere)


def _merged(exprs: Iterable[Any], combine: Any) -> list[Any]:
    """Combines those of the same shape and type, so that each group needs one reduction."""
    groups: dict[object, Any] = {}
    for expr in exprs:
        key = expr.shape, expr.dtype
        groups[key] = combine(groups[key], expr) if key in groups else expr
    return [*groups.values()]
