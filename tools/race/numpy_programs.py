"""Races plain NumPy programs under `kiln.fuse` against NumPy, and against numba on the same source.

Times are milliseconds on one thread. The last two programs have nothing to fuse.
"""

import functools
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

import kiln
from timing import level_the_field, time_calls

Array = np.ndarray


def wave(u: Array) -> Array:
    old, u = u.copy(), u.copy()
    for _ in range(20):
        bend = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        old[1:-1, 1:-1] = 2 * u[1:-1, 1:-1] - old[1:-1, 1:-1] + 0.2 * bend
        old, u = u, old
    return u


def great_circle(latitude: Array, longitude: Array) -> Any:
    north, east = np.sin((latitude - 0.9) / 2), np.sin((longitude - 0.1) / 2)
    return 12742 * np.arcsin(np.sqrt(north**2 + np.cos(latitude) * 0.62 * east**2))


def mixture(x: Array, means: Array) -> Any:
    closeness = np.exp(-0.5 * (x[:, None] - means[None, :]) ** 2)
    shares = closeness / closeness.sum(axis=1)[:, None]
    return (shares * x[:, None]).sum(axis=0) / shares.sum(axis=0)


def gravity(x: Array, y: Array, mass: Array) -> Any:
    dx, dy = x[None, :] - x[:, None], y[None, :] - y[:, None]
    pull = mass / (dx**2 + dy**2 + 0.01) ** 1.5
    return (dx * pull).sum(axis=1) + (dy * pull).sum(axis=1)


def pay_off(price: Array, strike: Array, years: Array) -> Any:
    gain = np.where(price > strike, price - strike, 0.1 * (strike - price))
    return (np.minimum(gain, 0.5) * np.exp(-0.03 * years)).mean()


def escape(c: Array) -> Any:
    z, turns = c, np.zeros(c.shape)
    for _ in range(12):
        inside = z.real**2 + z.imag**2 < 4
        z = np.where(inside, z * z + c, z)
        turns = turns + inside
    return turns


def power_method(a: Array, v: Array) -> Array:
    for _ in range(20):
        v = a @ v
        v = v / np.linalg.norm(v)
    return v


def recurrence(x: Array) -> Array:
    y = x.copy()
    for i in range(1, len(y)):
        y[i] = 0.5 * y[i - 1] + x[i]
    return y


def programs() -> dict[Callable[..., Any], list[Array]]:
    draw = np.random.default_rng(1).random
    return {
        wave: [draw((300, 300))],
        great_circle: [draw(500_000), draw(500_000)],
        mixture: [draw(50_000), draw(16)],
        gravity: [draw(700), draw(700), draw(700)],
        pay_off: [draw(500_000), draw(500_000), draw(500_000)],
        escape: [draw((400, 400)) * 3 - 2 + 1j * draw((400, 400))],
        power_method: [draw((500, 500)), draw(500)],
        recurrence: [draw(20_000)],
    }


def race(program: Callable[..., Any], arguments: list[Array]) -> tuple[dict[str, float], float]:
    """Each contender's time, and that of kiln's first call."""
    ways = {"NumPy": program, "numba": numba.njit(program), "kiln": kiln.fuse(program)}
    first = timeit.timeit(lambda: ways["kiln"](*arguments), number=1)
    for way in ways.values():
        np.testing.assert_allclose(way(*arguments), program(*arguments), rtol=1e-7, atol=1e-9)
    times = time_calls([(name, functools.partial(way, *arguments)) for name, way in ways.items()])
    return {name: times[name] / 1e3 for name in ways}, 1e3 * first


def main() -> None:
    level_the_field(1)
    print("| Program | NumPy | numba | kiln | kiln's first call |\n|---|--:|--:|--:|--:|")
    rows = []
    for program, arguments in programs().items():
        times, first = race(program, arguments)
        rows.append(times)
        cells = [f"`{program.__name__}`", *(f"{t:.2f}" for t in times.values()), f"{first:.0f}"]
        print("|", " | ".join(cells), "|", flush=True)
    for peer in ("NumPy", "numba"):
        lead = statistics.geometric_mean(row[peer] / row["kiln"] for row in rows[:-2])
        print(f"On array arithmetic, the mean lead over {peer} is {lead:.2f}.")


if __name__ == "__main__":
    main()
