"""The GIL: released for long work, and never waited for under a lock."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kiln


@pytest.fixture
def no_forced_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    yield
    sys.setswitchinterval(interval)


def test_other_threads_run_during_long_work(no_forced_switches):
    kernel, x = kiln.compile("sum(exp(x))", threads=1), np.zeros(1 << 20, np.float32)
    out = kernel(x)
    start, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: start.wait() and ran.set())
    other.start()
    start.set()
    # The other thread gets the GIL only if a call gives it up.
    overlapped = any(kernel(x, out=out) is out and ran.is_set() for _ in range(2000))
    other.join()
    assert overlapped


@pytest.mark.parametrize("with_out", [False, True])
def test_threads_trace_one_function_at_once(with_out):
    both_inside = threading.Barrier(2, timeout=120)

    @kiln.jit
    def meet(x):
        both_inside.wait()
        return x + 1

    def call(x):
        return meet(x, out=np.empty_like(x) if with_out else None)

    inputs = [np.arange(5.0), np.arange(6.0)]
    with ThreadPoolExecutor(2) as pool:
        for x, result in zip(inputs, pool.map(call, inputs), strict=True):
            assert_array_equal(result, x + 1)


def test_many_threads_call_and_compile():
    kernel = kiln.jit(lambda x, step=1: x + step)

    def work(number):
        x = np.arange(1 + number % 7 * 30_000)
        if number % 2:
            return np.array_equal(kernel(x), x + 1)
        return np.array_equal(kernel(x, number, out=np.empty_like(x)), x + number)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(200)))


@pytest.mark.parametrize("kernel", ["compiled", "kiln.jit(spin)"])
def test_exit_while_a_daemon_thread_is_in_a_kernel(kernel, python):
    script = f"""if True:
        import threading, kiln, numpy
        compiled, x, busy = kiln.compile("exp(x)"), numpy.ones(1 << 16), threading.Event()
        def spin(x):
            while True: busy.set()
        def work():
            while True:
                {kernel}(x)
                busy.set()
        threading.Thread(target=work, daemon=True).start()
        busy.wait()
        print("leaving")"""
    assert python("-c", script) == "leaving\n"
