"""numexpr's settings for threads. They bound only the kernels of this package."""

import operator
import os


def _from_environment(*names: str) -> int | None:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal() and int(value) > 0), None)


def detect_number_of_cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0))


MAX_THREADS = _from_environment("NUMEXPR_MAX_THREADS") or 64

limit = _from_environment("NUMEXPR_NUM_THREADS", "OMP_NUM_THREADS", "NUMEXPR_MAX_THREADS")
"""None leaves the number to kiln, which also heeds the cgroup's quota."""
count = min(limit or _from_environment("KILN_THREADS") or detect_number_of_cores(), MAX_THREADS)
limit = limit and count


def get_num_threads() -> int:
    """The most that one evaluation may use."""
    return count


def set_num_threads(nthreads: int) -> int:
    """Gives the previous number, or -1 if this one is out of range and so is not taken."""
    global count, limit
    if not 1 <= operator.index(nthreads) <= MAX_THREADS:
        return -1
    previous, count = count, operator.index(nthreads)
    limit = count
    return previous
