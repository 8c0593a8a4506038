import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import kiln


@pytest.fixture(params=["avx512", "avx2", "llvm", "fallback"])
def target(request):
    if request.param not in kiln.targets():
        pytest.skip(f"this process cannot run {request.param}")
    return request.param


@pytest.fixture
def normal():
    random = np.random.default_rng(0)
    return lambda *shape: random.normal(size=shape).astype(np.float32)


@pytest.fixture
def compiles():
    """`with compiles(n):` asserts that the block compiles n signatures."""

    @contextmanager
    def expect(count):
        before = kiln.cache_statistics().compiles
        yield
        assert kiln.cache_statistics().compiles - before == count

    return expect


@pytest.fixture
def refused():
    """`with refused(TypeError, "word"):` asserts a kiln.Error of that class with those words."""

    @contextmanager
    def expect(built_in, *words):
        with pytest.raises(kiln.Error) as caught:
            yield
        assert isinstance(caught.value, built_in), repr(caught.value)
        for word in words:
            assert word in str(caught.value)

    return expect


@pytest.fixture
def python():
    """Runs another interpreter, which must succeed, and gives what it printed."""

    def run(*arguments, **environment):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
