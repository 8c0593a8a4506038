"""`kiln.fuse` on each kind of function, and how it behaves over many calls."""

import asyncio
import copy
import functools
import gc
import inspect
import linecache
import pickle
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
from fuse_harness import define, function_of, was_fused
from numpy.testing import assert_array_equal

import kiln

X = np.arange(10_000.0)


def helper(x, k=1, *, m=2):
    return x * m + k


@kiln.fuse
def decorated(x: np.ndarray, k: float = 1) -> np.ndarray:
    """Doubles and adds."""
    return x * 2 + k


class Base:
    def step(self, x):
        return x * 2 + 1


class Model(Base):
    def __init__(self):
        self.__offset = 0

    @kiln.fuse
    def step(self, x):
        return self.__offset + super().step(x) * 1

    @kiln.fuse
    @classmethod
    def of_class(cls, x):
        return x * 2 + 1

    @staticmethod
    @kiln.fuse
    def static(x):
        return x * 2 + 1

    def __call__(self, x):
        return x * 2 + 1


def closure():
    k = 0

    def function(x):
        nonlocal k
        k = 1
        return x * 2 + k

    return function


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@pytest.mark.parametrize(
    "make",
    [
        lambda: decorated,
        lambda: Model().step,
        lambda: Model.of_class,
        lambda: Model().static,
        lambda: kiln.fuse(Base().step),
        lambda: kiln.fuse(Model()),
        lambda: kiln.fuse(closure()),
        lambda: kiln.fuse(threads=1)(logged(helper)),
        lambda: kiln.fuse(functools.partial(helper, m=2)),
        lambda: kiln.fuse(lambda x: helper(x)),
        lambda: kiln.fuse([lambda x: x * 3 + 1, lambda x: x * 2 + 1][1]),
        lambda: kiln.fuse(kiln.fuse(helper)),
    ],
)
def test_each_kind_of_function_is_fused_and_pickles(make):
    function = make()
    assert_array_equal(function(X), X * 2 + 1)
    assert was_fused(function.explain()), function.explain()
    assert_array_equal(cloudpickle.loads(cloudpickle.dumps(function))(X), X * 2 + 1)


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_plain_pickle(protocol):
    for function in decorated, kiln.fuse(helper), Model().step:
        assert_array_equal(pickle.loads(pickle.dumps(function, protocol))(X), X * 2 + 1)
    assert copy.deepcopy(decorated) is decorated


def test_it_looks_like_the_function(refused):
    assert (decorated.__name__, decorated.__doc__) == ("decorated", "Doubles and adds.")
    assert inspect.signature(decorated) == inspect.signature(decorated.__wrapped__)
    with pytest.raises(TypeError, match=r"decorated.*missing 1 required"):
        decorated()
    with refused(TypeError, "takes a function"):
        kiln.fuse("x + 1")
    with refused(ValueError, "threads"):
        kiln.fuse(threads=0)


def test_coroutines():
    @kiln.fuse
    async def function(x):
        await asyncio.sleep(0)
        return x * 2 + 1

    assert_array_equal(asyncio.run(function(X)), X * 2 + 1)
    assert inspect.iscoroutinefunction(function) and was_fused(function.explain())


def test_names_mean_what_they_mean_at_each_call():
    function = function_of("x", "return g(x * k) + 1", g=np.abs, k=2)
    fused = kiln.fuse(function)
    for g, k in (np.abs, 2), (np.negative, 2), (helper, 2), (np.abs, X), (np.abs, -0.5):
        function.__globals__.update(g=g, k=k)
        assert_array_equal(fused(X), function(X))


def test_without_true_source_it_runs_as_written():
    function = function_of("x", "return x * 2 + 1")
    linecache.cache[function.__code__.co_filename][2][1] = "    return x * 3 + 1\n"
    for stale, why in (function, "compiled from"), (eval("lambda x: x * 2 + 1"), "not available"):
        fused = kiln.fuse(stale)
        assert_array_equal(fused(X), X * 2 + 1)
        assert why in fused.explain()


def test_explain():
    fused = kiln.fuse(
        define(
            "def f(x):\n"
            "    y = x * 2\n"
            "    z = y + 1\n"
            "    z.sort()\n"
            "    w = z / x + 1\n"
            "    return -w if len(x) else x * 2\n"
        )
    )
    with pytest.warns(RuntimeWarning, match="divide"):
        fused(X)
    assert fused.explain().splitlines()[1:] == [
        "    1 | def f(x):",
        "    2 |     y = x * 2",
        "      :     ^ fused as lines 2-3 in 1 call",
        "    3 |     z = y + 1",
        "      :     ^ fused as lines 2-3 in 1 call",
        "    4 |     z.sort()",
        "      :     ^ not fused: it calls z.sort",
        "    5 |     w = z / x + 1",
        "      :     ^ not fused: NumPy would warn or raise",
        "    6 |     return -w if len(x) else x * 2",
        "      :     ^ not fused: only one side of a condition is evaluated",
    ]


def test_small_arrays_compile_only_once_they_are_hot(compiles):
    fused = kiln.fuse(function_of("x", "return x * x * x + x * 2 + 1"))
    with compiles(0):
        for length in range(1, 9):
            fused(X[:length])
    fused = kiln.fuse(function_of("x", "return x * x * x + x * 2 + 1"))
    with compiles(1):
        for _ in range(200):
            fused(X[:5])


def test_shapes_that_keep_changing_stop_compiling():
    fused = kiln.fuse(function_of("x", "return x * 2 + 1"))
    before = kiln.cache_statistics().compiles
    for length in range(5000, 5300):
        assert fused(X[:length])[-1] == 2 * length - 1
    assert kiln.cache_statistics().compiles - before <= 8
    assert "keep changing" in fused.explain()


def test_a_site_that_slept_on_numbers_wakes_for_arrays():
    fused = kiln.fuse(function_of("x", "return g(x)", g=helper, __name__=__name__), threads=2)
    assert [fused(n) for n in range(500)] == [2 * n + 1 for n in range(500)]
    for _ in range(40):
        fused(X)
    assert was_fused(fused.explain())


def test_no_array_is_kept_alive():
    fused = kiln.fuse(
        function_of("x, o", "x[1:] = x[:-1] * o.w + helper(x)[1:]\nreturn x * 2 + 1", helper=helper)
    )
    x, owner = X.copy(), Model()
    owner.w = X[1:].copy()
    gc.disable()
    try:
        references = [weakref.ref(each) for each in (x, owner, owner.w, fused(x, owner))]
        del x, owner
        assert [reference() is None for reference in references] == [True] * 4
    finally:
        gc.enable()


def test_many_threads():
    fused = kiln.fuse(function_of("x, k", "x += x * k + 1\nreturn (x * 2).max()"))
    barrier = threading.Barrier(4)

    def work(k):
        barrier.wait()
        with np.errstate(all="ignore" if k % 2 else "warn"):
            return {fused(X[: 5000 + k].astype("fdlq"[k]), k) for _ in range(30)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [
            {2 * ((4999 + k) * (k + 1) + 1)} for k in range(4)
        ]


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def test_a_recursion_on_numbers_goes_back_to_its_own_code(monkeypatch):
    twins, twin_of = [], kiln._fuse.program.Program.twin_of
    fused = kiln.fuse(fibonacci)
    monkeypatch.setattr(
        kiln._fuse.program.Program, "twin_of", lambda *args: twins.append(1) or twin_of(*args)
    )
    assert fused(18) == 2584 and 0 < len(twins) < 100


def test_warnings_about_the_source_are_not_repeated():
    with pytest.warns(SyntaxWarning):
        function = function_of("x", "y = x * 2 + 1\nreturn y, x is 1")
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        fused = kiln.fuse(function)
        fused(X)
    assert was_fused(fused.explain()) and not warned


def test_a_cell_travels_with_its_function(python, tmp_path):
    path = tmp_path / "pickle"
    path.write_bytes(cloudpickle.dumps(kiln.fuse(function_of("x", "return x * 2 + 1"))))
    script = f"""import pickle, numpy
fused = pickle.load(open({str(path)!r}, 'rb')); fused(numpy.ones(9999)); print(fused.explain())"""
    assert was_fused(python("-c", script))
