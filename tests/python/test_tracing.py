"""`kiln.jit`. Where a function is plain NumPy, running it untraced is the oracle."""

import functools
import inspect
import math
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kiln

PLAIN_NUMPY = [
    lambda x, i: np.exp(x).sum(axis=1),
    lambda x, i: (-x, +x, abs(x), ~i, np.abs(x), np.rint(x), np.round(x), x.round()),
    lambda x, i: (np.sum(x, 0), np.amax(x, axis=(0, 1)), np.argmin(x, 1, keepdims=True)),
    lambda x, i: (np.var(x, ddof=1), x.std(0), x.mean(dtype=np.float64), i.sum(dtype=np.int8)),
    lambda x, i: (x.min(), np.prod(x, 0), (x > 0).any(0), np.all(x < 1, axis=1), x.argmax()),
    lambda x, i: (np.add.reduce(x), np.maximum.reduce(x, axis=1, keepdims=True)),
    lambda x, i: (np.logical_and(i, x > 0), np.logical_not(i), np.logical_xor(i, 1)),
    lambda x, i: (np.clip(x, -1, 1), np.clip(x, a_min=0, a_max=None), x.clip(max=0.5)),
    lambda x, i: (np.where(x > 0, x, 0), np.maximum(x, 0), np.arctan2(1, x), np.isnan(x)),
    lambda x, i: (x[1:-1, ::2], x[None, ..., -1], x[::-1], x[2], x[i], x[np.int64(1), : 10**30]),
    lambda x, i: (x * 10**25, x / -(3**70), i < 10**25, i == -(2**64), x > 2**64 + 1),
    lambda x, i: (x.T, x.reshape(-1, 3), x.reshape((24,)), x.transpose(1, 0), np.transpose(x)),
    lambda x, i: (np.reshape(x, (np.prod(x.shape),)), np.flip(x, 1), np.broadcast_to(i, (2, 6))),
    lambda x, i: (np.concatenate([x, -x], axis=1), np.stack((i, i), -1), np.stack([*x])),
    lambda x, i: (np.take(x, i, axis=1), x.take(i), np.take_along_axis(x, i[None], axis=0)),
    lambda x, i: (x * len(x) + x.size / x.shape[1] - x.ndim, x * np.shape(x)[0] + np.ndim(x)),
    lambda x, i: (x.astype(np.float16), x.astype(float), i.astype(x.dtype), np.astype(i, "uint8")),
    lambda x, i: (x / np.sqrt(2.0), np.float32(2) * x, np.float32(0) < x, i + np.int64(1)),
    lambda x, i: [x + 1],
]


@pytest.mark.parametrize("function", PLAIN_NUMPY)
def test_numpy_code_traces(function, normal):
    x, i = normal(4, 6), np.array([0, 3, -1, 2, 1, 0], np.int32)
    got, expected = kiln.jit(function)(x, i), function(x, i)
    if isinstance(expected, np.ndarray):
        got, expected = (got,), (expected,)
    assert type(got) is tuple
    for result, want in zip(got, expected, strict=True):
        assert_allclose(result, want, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    "name", "add sub mul floordiv mod pow and_ or_ xor lshift rshift lt le gt ge eq ne".split()
)
def test_operators_both_ways_round(name):
    apply, x = getattr(operator, name), np.arange(1, 9, dtype=np.int32)
    forward, reflected = kiln.jit(lambda x: (apply(x, 3), apply(5, x)))(x)
    assert_array_equal(forward, apply(x, 3), strict=True)
    assert_array_equal(reflected, apply(5, x), strict=True)


ARGUMENTS = {
    **dict.fromkeys("minimum maximum copysign power hypot logaddexp arctan2".split(), "x, y"),
    **dict.fromkeys("leaky_relu elu".split(), "x - 0.5"),
    **dict.fromkeys("concatenate stack".split(), "[x, y]"),
    **dict.fromkeys("take take_along_axis".split(), "x, (y * 3).astype(np.int32)"),
    **dict.fromkeys("astype bitcast".split(), "x, np.int32"),
    **dict.fromkeys("matmul dot outer".split(), "x, y.T"),
    **dict.fromkeys("vecdot tensordot".split(), "x, y"),
    **dict.fromkeys("expand_dims repeat tile roll pad full_like".split(), "x, 2"),
    **dict.fromkeys("swapaxes moveaxis".split(), "x, 0, 1"),
    **dict.fromkeys("zeros ones eye".split(), "3"),
    **dict.fromkeys("full linspace".split(), "3, 0.5"),
    **dict.fromkeys("fmin fmax fmod nextafter isclose complex".split(), "x, y"),
    **dict.fromkeys("random_bits random_uniform random_normal".split(), "7, x.shape"),
    **dict.fromkeys("topk argtopk".split(), "x, 2"),
    **dict.fromkeys("scatter scatter_add".split(), "x, (y[0, :4] * 3).astype(np.int32), y"),
    "linear_scan": "x, y",
    "bincount": "(x * 3).astype(np.int32), length=3",
    "searchsorted": "x[0], y",
    "interp": "x, y[0], y[1]",
    "bitwise_count": "x.view(np.int32)",
    "view": "x, np.uint8",
    "einsum": "'ij,kj', x, y",
    "sliding_window_view": "x, (2, 3)",
    "where": "x > y, x, y",
    "clip": "x, 0.3, y",
    "fma": "x, y, x",
    "reshape": "x, (2, -1)",
    "broadcast_to": "x, (2, 4, 6)",
    "arange": "2, x.shape[1]",
    "grad": "x * y, x",
}


@pytest.mark.parametrize("name", kiln._functions.__all__)
def test_each_function_means_what_it_does_in_text(name):
    """This covers the defaults too. The text's meaning has its own oracle, in tests/kernels."""
    call = f"{name}({ARGUMENTS.get(name, 'x')})"
    x, y = np.random.default_rng(0).uniform(0, 1, (2, 4, 6)).astype(np.float32)
    traced = kiln.jit(eval(f"lambda x, y: kiln.{call}"))
    assert_array_equal(traced(x, y), kiln.evaluate(call), strict=True)
    assert inspect.getdoc(getattr(kiln, name))


def test_functions_without_a_signature_of_their_own(normal):
    x = normal(5)
    assert_array_equal(kiln.jit(lambda x: kiln.subtract(1, x))(x), 1 - x)
    assert not hasattr(kiln, "sofmax")


def test_gradient(normal):
    x, w = normal(5, 3), normal(3)
    got = kiln.jit(lambda x, w: kiln.grad(np.tanh(x * w), w))(x, w)
    assert_allclose(got, (x / np.cosh(x * w) ** 2).sum(0), rtol=1e-5)


def test_a_function_is_traced_once_for_each_signature(normal):
    seen = []

    @kiln.jit(threads=1, accuracy="fast")
    def scale(x, factor):
        """Scales."""
        seen.append(repr(x))
        return x * factor

    for x, factor in [(normal(4), 2.0), (normal(4), 3.0), (normal(2, 3), 4.0)]:
        assert_array_equal(scale(x, factor), x * factor)
    assert seen == ["<kiln.Expr f32 (4)>", "<kiln.Expr f32 (2, 3)>"]
    assert (scale.__name__, scale.__doc__) == ("scale", "Scales.")
    assert str(inspect.signature(scale)) == "(x, factor)"


ONES = np.ones(3, np.float32)


def test_defaults_stay_constants_unless_they_are_arrays(normal):
    def total(x, /, scale=2.0, bias=None, weights=ONES, *, axis=-1):
        y = x * scale * weights
        return (y if bias is None else y + bias).max(axis)

    x, b, kernel = normal(2, 3), normal(3), kiln.jit(total)
    for named in [{}, {"scale": 3.0}, {"bias": b}, {"bias": None}, {"weights": b, "scale": 5}]:
        assert_array_equal(kernel(x, **named), total(x, **named), strict=True)
    assert_array_equal(kiln.jit(functools.partial(total, axis=0))(x), total(x, axis=0))


def test_kernels_inline_into_each_other(normal, compiles):
    inner = kiln.jit(lambda x, step=1: x + step)
    x = normal(5)
    with compiles(1):
        assert_array_equal(kiln.jit(lambda x: inner(inner(x), step=2))(x), x + 1 + 2)
    text = kiln.compile("h = x * by; h, h[::-1]")
    assert_array_equal(kiln.jit(lambda x: np.subtract(*text(x, by=2)))(x), 2 * x - 2 * x[::-1])


def test_a_kernel_may_run_while_another_is_traced(normal):
    x, count = normal(5), kiln.jit(lambda x: (x > 0).sum())
    scaled = kiln.jit(lambda y: y * int(count(x)))(x)
    assert_array_equal(scaled, x * int((x > 0).sum()))


def test_dynamic_lengths_in_traced_functions(compiles):
    @kiln.jit(dynamic={"x": {0: "n"}})
    def ramp(x):
        return x + kiln.arange(x.shape[0]) + x.size

    with compiles(1):
        for n in (1, 5, 40):
            assert_array_equal(ramp(np.zeros(n, np.int32)), np.arange(n) + n)


def accumulate(x, total=(ONES,)):
    total[0].__iadd__(x)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x if x > 0 else -x, ["kiln.where"]),
        (lambda x: 0 < x < 1, ["&"]),
        (lambda x: math.exp(x), ["math's"]),
        (lambda x: range(x), ["functools.partial"]),
        (lambda x: x[0.5:], ["slice"]),
        (lambda x: x + "1", ["str"]),
        (lambda x: ONES[x.astype(int)], ["np.take"]),
        (lambda x: np.unique(x), ["unique"]),
        (lambda x: np.linalg.inv(x), ["linalg.inv"]),
        (lambda x: np.exp(x, where=x > 0, out=None), ["out="]),
        (lambda x: x.astype(np.clongdouble), ["no type"]),
        (lambda x: x.astype("i8"), ["int8", "int64"]),
        (lambda x: None, ["not None"]),
        (lambda x: {"y": x}, ["dict"]),
        (lambda out: out, ["reserved"]),
        (accumulate, ["+="]),
    ],
)
def test_what_cannot_be_traced_gets_advice(function, words, normal, refused):
    with refused(TypeError, *words):
        kiln.jit(function)(normal(3))


def test_expressions_mean_nothing_outside_their_trace(normal, refused):
    leaked = []
    kiln.jit(lambda x: leaked.append(x) or x)(normal(3))
    with refused(Exception, "trace"):
        leaked[0] + 1
    with refused(Exception, "trace"):
        kiln.jit(lambda y: y + leaked[0])(normal(3))
    with refused(TypeError, "@kiln.jit"):
        kiln.softmax(normal(3))


@pytest.mark.parametrize("with_out", [False, True])
def test_the_functions_own_exception_passes_through(with_out, normal):
    x, faults = normal(3), [KeyError("mine")]

    @kiln.jit
    def flaky(x):
        if faults:
            raise faults.pop()
        return -x

    out = np.empty_like(x) if with_out else None
    with pytest.raises(KeyError, match="mine"):
        flaky(x, out=out)
    assert_array_equal(flaky(x, out=out), -x)


def test_outside_numbers_stay_as_they_were_traced():
    outside = [1.0]
    kernel = kiln.jit(lambda x: x + outside[0])
    kernel(np.zeros(3))
    outside[0] = 5.0
    budget = kiln.cache_statistics().budget_bytes
    kiln.set_cache_budget(0)
    kiln.set_cache_budget(budget)
    assert kernel(np.zeros(3))[0] == 1 and kernel(np.zeros(4))[0] == 5


@pytest.mark.parametrize("dynamic", [None, {"x": {0: "n"}}])
def test_a_lone_result_is_in_a_tuple_as_its_own_trace_gave_it(dynamic):
    def function(x, wrap=False):
        return (x,) if x.ndim == 2 or wrap is not False else x

    kernel = kiln.jit(function, dynamic=dynamic)
    kernel.dump("graph", np.ones((2, 3)))
    for length in 2, 3, 2:
        assert type(kernel(np.ones(length))) is np.ndarray
        assert type(kernel(np.ones((length, 3)))) is tuple
        assert type(kernel(np.ones(length), True)) is tuple
