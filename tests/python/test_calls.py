"""Arguments, outputs, options and errors of a call."""

import gc
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kiln


def test_softmax_agrees_with_numpy(target, normal):
    x = normal(7, 131)
    kernel = kiln.compile("softmax(x)", target=target)
    e = np.exp(x.astype(np.float64))
    assert kernel.target == target
    assert_allclose(kernel(x), e / e.sum(axis=1, keepdims=True), rtol=2e-6)


def test_inputs_go_by_position_or_by_name(normal):
    a, b = normal(5), normal(5)
    kernel = kiln.compile("second - first")
    assert kernel.inputs == ("second", "first")
    not_interned = {"".join(["fir", "st"]): a}
    for result in (
        kernel(b, a),
        kernel(b, first=a),
        kernel(first=a, second=b, out=None),
        kernel(b, **not_interned),
        type(kernel).__call__(kernel, b, first=a),
    ):
        assert_array_equal(result, b - a, strict=True)


def test_out_is_written_and_returned(normal):
    x, y = normal(3, 4), np.empty((3, 4), np.float32)
    assert kiln.compile("x + 1")(x, out=y) is y
    assert_array_equal(y, x + 1)
    both = (y, np.empty(3, np.float32))
    assert kiln.compile("-x, max(x, 1)")(x, out=both) is both
    assert_array_equal(both[0], -x)
    assert_array_equal(both[1], x.max(1))


def test_out_may_overlap_an_input(normal):
    x = normal(100)
    expected = x[:-1] + x[1:]
    kiln.compile("x[:-1] + x[1:]")(x, out=x[1:])
    assert_array_equal(x[1:], expected)


def test_new_results_own_their_memory_and_follow_the_inputs_order(normal):
    x = np.asfortranarray(normal(3, 4))
    doubled, largest = kiln.compile("x * 2, max(x)")(x)
    assert doubled.flags.f_contiguous and doubled.flags.owndata and doubled.flags.writeable
    assert_array_equal(doubled, x * 2, strict=True)
    assert type(largest) is np.ndarray and largest.shape == () and largest == x.max()


def test_empty_arrays(normal):
    doubled, sums = kiln.compile("x * 2, sum(x, 0)")(normal(0, 3))
    assert doubled.shape == (0, 3)
    assert_array_equal(sums, np.zeros(3, np.float32), strict=True)


@pytest.mark.parametrize(
    ("args", "kwargs", "words"),
    [
        ((1.0,), {}, ["bias", "(x, bias)"]),
        ((1.0, 2.0, 3.0), {}, ["too many", "out="]),
        ((1.0, 2.0), {"extra": 3.0}, ["extra"]),
        ((1.0,), {"x": 2.0, "bias": 3.0}, ["x was given twice"]),
        ((1.0, 2.0), {"out": 3.0}, ["out is of type float"]),
        ((1.0, 2.0), {"out": ()}, ["out is of type tuple"]),
        ((1.0, 2.0), {"out": [np.zeros((), np.float32)]}, ["tuple of arrays"]),
        ((1.0, 2.0), {"out": np.float32(0)}, ["out is of type float32"]),
    ],
)
def test_wrong_arguments(args, kwargs, words, refused):
    with refused(TypeError, *words):
        kiln.compile("x + bias")(*args, **kwargs)


def test_errors_are_also_of_built_in_classes(normal, refused):
    x = normal(3, 4)
    with refused(ValueError, "sofmax", "softmax"):
        kiln.compile("sofmax(x)")(x)
    with refused(ValueError, "4", "5"):
        kiln.compile("x + y")(x, normal(3, 5))
    with refused(TypeError, "f32"):
        kiln.compile("x & x")(x)
    with refused(IndexError, "index"):
        kiln.compile("x[i]")(x, np.array([3]))


def test_a_refused_call_writes_nothing(normal, refused):
    x, first = normal(4), np.zeros(4, np.float32)
    kernel = kiln.compile("x + 1, x + 2")
    with refused(ValueError, "read-only"):
        kernel(x, out=(first, np.frombuffer(bytes(16), np.float32)))
    with refused(TypeError):
        kernel(x, out=first)
    assert not first.any()


@pytest.mark.parametrize(
    ("options", "built_in", "word"),
    [
        ({"target": "sse"}, ValueError, "avx2"),
        ({"accuracy": "best"}, ValueError, "precise"),
        ({"threads": 0}, ValueError, "at least 1"),
        ({"threads": 1.5}, TypeError, "integer"),
        ({"dynamic": ["x"]}, TypeError, "{'x': {0: 'rows'}}"),
        ({"dynamic": {"y": {0: "n"}}}, ValueError, "(x)"),
        ({"dynamic": {"x": {8: "n"}}}, ValueError, "axis 8"),
    ],
)
def test_wrong_options(options, built_in, word, refused):
    with refused(built_in, word):
        kiln.compile("x", **options)


def test_text_and_functions_are_not_mixed_up(refused):
    with refused(TypeError, "kiln.jit"):
        kiln.compile(lambda x: x)
    with refused(TypeError, "kiln.compile"):
        kiln.jit("x + 1")
    with refused(ValueError, "Unicode"):
        kiln.compile("x + \udc80")


def test_dynamic_axes_compile_once(target, normal, compiles):
    dynamic = {"x": {-1: "n"}, "w": {0: "n"}}
    kernel = kiln.compile("sum(x * w, -1)", target=target, dynamic=dynamic)
    cache, w = normal(4, 300).round(), normal(300).round()
    with compiles(1):
        for length in (1, 2, 17, 300):
            x = cache[:, :length]
            assert_array_equal(kernel(x, w[:length]), (x * w[:length]).sum(-1), strict=True)


def test_dynamic_axes_are_checked(normal, refused):
    kernel = kiln.compile("x + y", dynamic={"x": {1: "n"}, "y": {0: "n"}})
    with refused(ValueError, "5", "6"):
        kernel(normal(2, 5), normal(6))
    with refused(IndexError, "axis 1 of x"):
        kernel(normal(5), normal(5))


def test_dumps(normal, refused):
    x = normal(64, 100)
    kernel = kiln.compile("exp(x) * level", target="fallback")
    dumps = {level: kernel.dump(level, x, level=2.0) for level in ("graph", "plan", "program")}
    assert "exp" in dumps["graph"] and "stage" in dumps["plan"] and len({*dumps.values()}) == 3
    with refused(ValueError, "plan"):
        kernel.dump(x)


@pytest.mark.skipif("avx2" not in kiln.targets(), reason="this build may have no x86 back end")
def test_assembly_for_a_target_that_need_not_run(normal):
    assert "zmm" in kiln.compile("exp(x)", target="avx512").dump("asm", normal(1000))


OFFSET = np.float32(10)


def test_evaluate_finds_variables(normal, compiles, refused):
    a, b = normal(9), normal(9)
    with compiles(1):
        assert_array_equal(kiln.evaluate("a * b + OFFSET"), a * b + OFFSET, strict=True)
        assert_array_equal(kiln.evaluate("a * b + OFFSET", b=a), a * a + OFFSET)
        assert_array_equal(kiln.evaluate("a * b + OFFSET", {"a": b, "b": b}), b * b + OFFSET)
    assert kiln.evaluate("-a", out=b) is b
    with refused(TypeError, "no variable named absent"):
        kiln.evaluate("a + absent")


def test_the_cache_keeps_to_its_budget(normal):
    kernel, before = kiln.compile("x + 1"), kiln.cache_statistics()
    kiln.set_cache_budget(100_000)
    try:
        for length in range(1, 200):
            assert_array_equal(kernel(np.ones(length)), np.full(length, 2.0))
        after = kiln.cache_statistics()
    finally:
        kiln.set_cache_budget(before.budget_bytes)
    assert 0 < after.bytes <= after.budget_bytes == 100_000
    assert after.evictions > before.evictions


def test_calls_leak_no_references(normal):
    x, out, scalar = normal(4), normal(4), np.float32(2)
    kernel = kiln.compile("x * s")
    watched = (x, out, scalar, x.dtype, kernel)
    kernel(x, scalar)
    gc.collect()
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(10):
        kernel(x, scalar)
        kernel(x=x, s=scalar, out=out)
        with pytest.raises(kiln.Error):
            kernel(x, [], out=out)
    gc.collect()
    assert [sys.getrefcount(each) for each in watched] == before


def test_a_traced_kernel_in_a_cycle_is_collected(normal):
    def make():
        kernel = kiln.jit(lambda x: x + len(kernel.inputs))
        kernel(normal(4))
        return weakref.ref(kernel)

    reference = make()
    gc.collect()
    assert reference() is None
