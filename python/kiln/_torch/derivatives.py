"""A kernel as a pure function of its inputs, and the kernels of its derivatives."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .. import _functions as kiln
from .._expr import Expr, traced
from .._kernel import pure_kernel
from .._settings import Settings

Places = tuple[int, ...]


class Pure:
    """`function` takes an `Expr` for each input. `run`, if given, computes it of real arrays."""

    def __init__(
        self,
        function: Callable[..., Any],
        names: Sequence[str],
        settings: Settings,
        run: Callable[..., Any] | None = None,
    ) -> None:
        self._function, self._names = function, names
        self._settings = settings | {"dynamic": None}  # No label says how long a gradient is.
        self._derived: dict[object, Pure] = {}
        self.kernel = pure_kernel(function, names, self._settings)
        self.run = run or self.kernel

    def backward(self, wanted: Places, given: Places) -> Pure:
        """From the inputs and the `given` results' gradients, those of the `wanted` inputs."""

        def gradients(inputs: Sequence[Expr], seeds: Sequence[Expr]) -> tuple[Expr, ...]:
            results = self._results(inputs)
            return _pull_back([results[at] for at in given], [inputs[at] for at in wanted], seeds)

        return self._derive(("backward", wanted, given), gradients, len(given))

    def forward(self, given: Places, wanted: Places) -> Pure:
        """From the inputs and the tangents of the `given` ones, those of the `wanted` results."""

        def tangents(inputs: Sequence[Expr], seeds: Sequence[Expr]) -> tuple[Expr, ...]:
            results = self._results(inputs)
            # A gradient is linear in its seed, so differentiating it by the seed gives the tangent.
            dummies = [kiln.zeros_like(results[at]) for at in wanted]
            moved = [inputs[at] for at in given]
            gradients = _pull_back([results[at] for at in wanted], moved, dummies)
            return _pull_back(gradients, dummies, seeds)

        return self._derive(("forward", given, wanted), tangents, len(given))

    def _results(self, inputs: Sequence[Expr]) -> list[Expr]:
        results = self._function(*(x.copy() for x in inputs))
        return [*map(traced, results if isinstance(results, tuple | list) else [results])]

    def _derive(self, key: object, function: Callable[..., Any], seeds: int) -> Pure:
        if key not in self._derived:
            count = len(self._names)
            names = [*self._names, *(f"_seed{count + at}" for at in range(seeds))]
            self._derived[key] = Pure(
                lambda *values: function(values[:count], values[count:]), names, self._settings
            )
        return self._derived[key]


def _pull_back(
    results: Sequence[Expr], inputs: Sequence[Expr], seeds: Sequence[Expr]
) -> tuple[Expr, ...]:
    """One sum serves all the results, so what they have in common is differentiated once."""
    pairs = zip(results, seeds, strict=True)
    total = functools.reduce(operator.add, (kiln.sum((y * dy.conj()).real) for y, dy in pairs))
    return tuple(kiln.grad(total, x) for x in inputs)
