"""How every race takes its times."""

import ctypes
import os
import time
import timeit
import warnings
from collections.abc import Sequence

from workload import Call

ROUNDS = 5
SAMPLES_IN_ROUND = 4
SAMPLE_SECONDS = 0.005
REST_SECONDS = 0.02  # For the last contender's workers to stop spinning.
SLOW_SECONDS = 0.02
MOVES = ("cached", "streamed")  # The names of the two limits, which are no contenders.


def level_the_field(threads: int) -> None:
    """Gives all the same cores, and spares those that allocate their results the page faults."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.environ |= {"OMP_NUM_THREADS": str(threads), "KMP_BLOCKTIME": "5", "JAX_PLATFORMS": "cpu"}
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(-1, 2**31 - 1)  # M_TRIM_THRESHOLD
    mallopt(-4, 0)  # M_MMAP_MAX
    mallopt(-8, 1)  # M_ARENA_MAX
    warnings.simplefilter("ignore")


def time_calls(calls: Sequence[tuple[str, Call]]) -> dict[str, float]:
    """The best time in microseconds under each name. A slow call far behind is not repeated."""
    best = [min(timeit.repeat(call, number=1, repeat=2)) for _, call in calls]
    fastest = min(t for t, (name, _) in zip(best, calls, strict=True) if name not in MOVES)
    hopeless = max(SLOW_SECONDS, 5 * fastest)
    for _ in range(ROUNDS):
        for i, (_, call) in enumerate(calls):
            if best[i] < hopeless:
                time.sleep(REST_SECONDS)
                number = max(1, int(SAMPLE_SECONDS / best[i]))
                samples = timeit.repeat(call, number=number, repeat=SAMPLES_IN_ROUND)
                best[i] = min(best[i], min(samples) / number)
    slowest_first = sorted(zip(best, (name for name, _ in calls), strict=True), reverse=True)
    return {name: seconds * 1e6 for seconds, name in slowest_first}
