"""Weighted minimax polynomials whose coefficients are floating-point numbers."""

from collections.abc import Callable
from decimal import Decimal, getcontext
from itertools import groupby
from typing import Any

import mpmath
import numpy as np

Function = Callable[[Any], Any]

DIGITS = 80
GRID_POINTS = 1200
getcontext().prec = mpmath.mp.dps = DIGITS


def round_to_bits(value: Any, bits: int) -> float:
    return float(mpmath.mpf(str(value), prec=bits))


def solve(rows: np.ndarray) -> np.ndarray:
    """The solution of an augmented linear system, by Gauss-Jordan elimination."""
    for k in range(len(rows)):
        pivot = k + int(np.argmax(abs(rows[k:, k])))
        rows[[k, pivot]] = rows[[pivot, k]]
        unit = rows[k] / rows[k, k]
        rows = rows - np.outer(rows[:, k], unit)
        rows[k] = unit
    return rows[:, -1]


def alternating_peaks(error: np.ndarray, count: int) -> list[int]:
    """The places of `count` large errors that alternate in sign, the largest among them."""
    size = abs(error)
    peaks = list(range(len(error)))
    while True:
        runs = groupby(peaks, key=lambda at: error[at] > 0)
        peaks = [max(run, key=size.__getitem__) for _, run in runs]
        if len(peaks) <= count:
            return peaks
        spare = [peaks[0], peaks[-1]] if len(peaks) == count + 1 else peaks
        peaks.remove(min(spare, key=size.__getitem__))


def minimax(x: np.ndarray, y: np.ndarray, weight: np.ndarray, terms: int) -> np.ndarray:
    """Remez's exchange on a grid: the coefficients that minimise max |weight * (p(x) - y)|."""
    reference = [(2 * k + 1) * len(x) // (2 * terms + 2) for k in range(terms + 1)]
    while True:
        rows = [
            [*(x[at] ** power for power in range(terms)), (-1) ** k / weight[at], y[at]]
            for k, at in enumerate(reference)
        ]
        *coefficients, level = solve(np.array(rows))
        error = weight * (np.polyval(coefficients[::-1], x) - y)
        if max(abs(error)) <= abs(level) * Decimal("1.001"):
            return np.array(coefficients)
        reference = alternating_peaks(error, terms + 1)


def fit(
    function: Function, weight: Function, low: Any, high: Any, terms: int, bits: int
) -> tuple[list[float], float]:
    """Coefficients of `bits` bits, lowest power first, and the worst weighted error.

    Each is rounded in turn, and the higher ones are fitted again to make up for it.
    """
    angles = (mpmath.pi * (k + 0.5) / GRID_POINTS for k in range(GRID_POINTS))
    grid = [low + (high - low) * (1 - mpmath.cos(angle)) / 2 for angle in angles]
    x, y, w = (
        np.array([Decimal(str(f(point))) for point in grid])
        for f in (mpmath.mpf, function, lambda point: abs(weight(point)))
    )
    coefficients = []
    for left in range(terms, 0, -1):
        coefficients.append(round_to_bits(minimax(x, y, w, left)[0], bits))
        y, w = (y - Decimal(coefficients[-1])) / x, w * abs(x)
    return coefficients, float(max(abs(y * w)))
