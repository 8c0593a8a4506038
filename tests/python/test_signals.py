"""The endless calls here would take hours, so one that ignores a signal times out."""

import os
import signal
from contextlib import contextmanager

import numpy as np
import pytest

import kiln

ENDLESS = np.broadcast_to(np.float32(1), 2**46)


@contextmanager
def alarms(handler, interval=0.0):
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05, interval)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_handler_that_raises_stops_the_call(target, threads):
    options = {"target": target, "threads": threads, "dynamic": {"x": {0: "n"}}}
    for kernel in kiln.compile("sum(x)", **options), kiln.jit(lambda x: x.sum(), **options):
        kernel(ENDLESS[:2])
        with pytest.raises(KeyboardInterrupt), alarms(signal.default_int_handler):
            kernel(ENDLESS)
        assert kernel(ENDLESS[:5]) == 5


def test_a_handler_that_returns_lets_the_call_go_on():
    kernel = kiln.compile("y + sum(x)", threads=1, dynamic={"x": {0: "n"}})
    one, seen = np.broadcast_to(1.0, 2**50), []

    def handler(*_):
        if y[0] == 0:  # The call is still under way.
            seen.append(kernel(np.zeros(1), one[:3])[0])

    length = 2**24
    while len(seen) < 2:
        length *= 2
        y = np.zeros(1)
        seen.clear()
        with alarms(handler, 0.01):
            kernel(y, one[:length], out=y)
        assert y[0] == length
    assert set(seen) == {3}


def test_a_long_call_raises_its_own_errors(refused):
    indices = np.full(2**21, 7, np.int8)
    with refused(IndexError, "out of range"):
        kiln.compile("sum(sin(x[i] * arange(64)[:, None]))")(np.ones(3, np.float32), indices)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_by_a_handler_does_not_wait_for_the_call():
    def fork(*_):
        if child := os.fork():
            raise SystemExit(os.waitpid(child, 0)[1])

    with pytest.raises(SystemExit) as caught, alarms(fork):
        try:
            kiln.compile("sum(x)", dynamic={"x": {0: "n"}})(ENDLESS)
        except kiln.Error as error:
            os._exit("forked" not in str(error))
    assert caught.value.code == 0
