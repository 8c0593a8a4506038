import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import kiln

if "KILN_STANDIN_FILE" in os.environ:
    import fake_libraries  # noqa: F401  It loads the stand-in for the CUDA driver.


@pytest.fixture(params=["avx512", "avx2", "llvm", "fallback"])
def target(request):
    if request.param not in kiln.targets():
        pytest.skip(f"this process cannot run {request.param}")
    return request.param


@pytest.fixture(params=["avx512", "avx2", "llvm", "fallback", "cuda"])
def run(request):
    """`run(text, **inputs)` on each target. It ignores inputs that the text does not name."""
    if request.param not in kiln.targets() + ["cuda"] * ("KILN_STANDIN_FILE" in os.environ):
        pytest.skip(f"this process cannot run {request.param}")

    def run(text, **inputs):
        kernel = kiln.compile(text, target=request.param)
        return kernel(**{name: inputs[name] for name in kernel.inputs})

    return run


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
