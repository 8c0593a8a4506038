"""Times `kiln.numexpr.evaluate` beside numexpr's, from 10 elements up, on one thread.

Each figure is numexpr's best time over kiln's, with the two taking turns.
"""

import functools
import timeit

import numexpr
import numpy as np

import kiln.numexpr

EXPRESSIONS = [
    "a + b",
    "2*a + 3*b*c",
    "a*b - 4.1*a > 2.5*b",
    "where(a > b, a / c, 0)",
    "sin(a)**2 + exp(b)",
    "sum(a*b)",
]
SIZES = [10**power for power in range(1, 8)]
ROUNDS = 9


def lead(expression: str, size: int) -> float:
    variables = dict(zip("abc", np.random.default_rng(0).random((3, size)), strict=True))
    calls = [
        functools.partial(ne.evaluate, expression, variables) for ne in (numexpr, kiln.numexpr)
    ]
    np.testing.assert_allclose(calls[1](), calls[0](), rtol=1e-9)
    repeats = max(1, min(200, 10**6 // size))
    rounds = [[timeit.timeit(call, number=repeats) for call in calls] for _ in range(ROUNDS)]
    theirs, ours = np.min(rounds, axis=0)
    return float(theirs / ours)


def main() -> None:
    numexpr.set_num_threads(1)
    kiln.numexpr.set_num_threads(1)
    print("| Elements |", " | ".join(f"{size:,}" for size in SIZES), "|")
    print("|---" * (len(SIZES) + 1) + "|")
    for expression in EXPRESSIONS:
        leads = (f"{lead(expression, size):.1f}" for size in SIZES)
        print(f"| `{expression}` |", " | ".join(leads), "|", flush=True)


if __name__ == "__main__":
    main()
