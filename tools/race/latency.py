"""How much sooner kiln compiles than XLA, and what a call from Python costs beside a ufunc's."""

import statistics
import timeit

import numpy as np

import fused
import kiln
import peers
from timing import level_the_field, time_calls
from workload import Call, Workload


def compile_seconds(call: Call) -> float:
    first, *later = timeit.repeat(call, number=1, repeat=4)
    return max(first - min(later), 1e-5)


def both_compile_times(workload: Workload) -> tuple[float, float]:
    inputs = workload.draw()
    # Another target gives the outputs, whose pages would otherwise fault in the first call.
    out = kiln.compile(workload.kernel, target="fallback")(**inputs)
    ours = compile_seconds(lambda: kiln.compile(workload.kernel)(**inputs, out=out))
    return ours, compile_seconds(peers.xla(workload, inputs, 1))


def main() -> None:
    level_the_field(1)
    times = [both_compile_times(w) for group in fused.GROUPS.values() for w in group]
    ours, theirs = (1e3 * statistics.median(each) for each in zip(*times, strict=True))
    print(f"The median compile: kiln {ours:.2f} ms, XLA {theirs:.0f} ms")

    x, y, add = np.ones(16, np.float32), np.ones(16, np.float32), kiln.compile("a + b")
    calls = [("kiln", lambda: add(x, x, out=y)), ("np.add", lambda: np.add(x, x, out=y))]
    print("A call with out:", ", ".join(f"{n} {t:.2f} µs" for n, t in time_calls(calls).items()))


if __name__ == "__main__":
    main()
