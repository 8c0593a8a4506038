"""Moving elements along dynamic axes, against NumPy at every short length and some long ones."""

import itertools
import os

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import kiln

NAMES = {**vars(np), "sliding_window_view": sliding_window_view}
LABELS = dict(x={0: "n"}, v={0: "n"}, y={0: "m"}, s={0: "n", 1: "m"}, t={0: "n"})
MODES = ("constant", "edge", "reflect", "symmetric", "wrap")
TEXTS = """
    x[-1], x[0], x[2, 1], x[-3:], x[:2], x[1:] - x[:-1], x[::2], x[1:-1:3], x[::-1], x[-2:0:-2]
    v[-1] * v, v[2:] + v[1:-1] + v[:-2], v[4::-1], flip(v) + v, diff(v, 2), diff(v, prepend=0)
    s[1:, :-1] * s[:-1, 1:], s[-1, ::2], s[:, -1], sum(s[1:], 0), max(s[:, 1:], 1), s[1:, t[0] % 2]
    concatenate([x, y, x[:1]]), concatenate([v[1:], v[:1]]) - v, concatenate([s, x], 1), x[3:2]
    p[t].reshape(-1, 8), x.reshape(-1), ravel(s), s.reshape(s.shape[1], -1), ravel(x).reshape(-1, 2)
    repeat(v, 3), tile(x, (2, 1)), roll(v, 3), roll(s, (-100, 1), (0, 1)), roll(x, 5), v[1:][1:]
    sliding_window_view(v, 3).sum(1), sliding_window_view(x, (2, 3))[::2], pad(v, 1)[2:] - v
    arange(v.shape[0] - 1) + v[1:], zeros(2 * v.shape[0], v.dtype) + tile(v, 2), v[1:].shape[0] * v
    squeeze(s), squeeze(v.reshape(-1, 1)[1:]) * 2
""".strip().splitlines()
TEXTS.append(", ".join(f'pad(s, ((2, 1), (0, 3)), "{mode}")' for mode in MODES))


def inputs_for(kernel, n, m):
    random = np.random.default_rng(n)
    shapes = dict(x=(n, 4), v=n, y=(m, 4), s=(n, m), p=(6, 3, 8))
    inputs = {name: random.integers(-9, 10, shape) * 1.0 for name, shape in shapes.items()}
    inputs["t"] = random.integers(0, 6, n)
    return {name: inputs[name] for name in kernel.inputs}


def dynamic_kernel(text, **options):
    names = kiln.compile(text).inputs
    return kiln.compile(text, dynamic={n: LABELS[n] for n in names if n in LABELS}, **options)


def check(kernel, text, n, m):
    inputs = inputs_for(kernel, n, m)
    try:
        wanted = eval(text.strip(), NAMES | inputs)
    except (IndexError, ValueError):
        with pytest.raises(kiln.Error):
            kernel(**inputs)
        return
    for got, want in zip(kernel(**inputs), wanted, strict=True):
        assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("text", TEXTS, ids=lambda text: text.split()[0])
def test_one_kernel_serves_every_length(text, target, compiles):
    kernel = dynamic_kernel(text, target=target, threads=3)
    with compiles(1):
        for n, m in [(5, 4), (8, 9), (33, 16), (100, 7), (3001, 40)]:
            check(kernel, text, n, m)


@pytest.mark.skipif("KILN_STANDIN_FILE" not in os.environ, reason="there is no stand-in driver")
@pytest.mark.parametrize("text", TEXTS, ids=lambda text: text.split()[0])
def test_a_gpu_takes_them_too(text):
    kernel = dynamic_kernel(text, target="cuda")
    for n, m in [(5, 4), (70, 33), (3, 2)]:
        check(kernel, text, n, m)


@pytest.mark.parametrize("text", TEXTS, ids=lambda text: text.split()[0])
def test_lengths_too_short_for_the_kernel_get_numpys_answer(text):
    kernel = dynamic_kernel(text)
    for n, m in [(9, 9), *itertools.product(range(5), (1, 3)), (9, 9)]:
        check(kernel, text, n, m)


def test_every_slice_is_pythons():
    bounds = ["", "0", "2", "-1", "-3", str(2**62), str(-(2**62))]
    for start, step in itertools.product(bounds, ["1", "2", "-1", "-3", str(2**62)]):
        for stop in bounds:
            text = f"v[{start}:{stop}:{step}],"
            kernel = dynamic_kernel(text, target="fallback")
            for n in (1, 2, 3, 4, 9):
                v = np.arange(n)
                assert_array_equal(kernel(v), eval(text)[0], err_msg=text)


def test_a_split_needs_a_length_that_divides(compiles, refused):
    kernel = dynamic_kernel("v.reshape(-1, 8).sum(1)")
    with compiles(1):
        for v in (np.arange(8.0), np.arange(80.0)):
            assert_array_equal(kernel(v), v.reshape(-1, 8).sum(1))
    with refused(ValueError, "cannot reshape v (f64 12)"):
        kernel(np.arange(12.0))


def test_an_output_must_have_the_derived_length(refused):
    kernel, v = dynamic_kernel("v[1:] - v[:-1]"), np.arange(9.0) ** 2
    assert_array_equal(kernel(v, out=np.zeros(8)), np.diff(v))
    for length in (7, 9):
        with refused(ValueError, "the result has shape 8"):
            kernel(v, out=np.zeros(length))
    assert_array_equal(kernel(v, out=v[1:]), np.arange(1, 17, 2))


def test_lengths_that_need_not_agree_are_refused(refused):
    with refused(ValueError, "dynamic extent"):
        dynamic_kernel("v[1:] + v")(np.zeros(5))
    with refused(ValueError, "limit is 48"):
        dynamic_kernel("diff(v, 1000)")(np.zeros(5))


def test_one_long_row_is_shared_among_threads_and_keeps_its_bits():
    alone, shared = (dynamic_kernel("softmax(v)", threads=threads) for threads in (1, 3))
    for length in (1, 17, 300_001):
        v = np.random.default_rng(0).normal(size=length)
        assert_allclose(shared(v), np.exp(v) / np.exp(v).sum(), rtol=1e-13)
        assert_array_equal(shared(v), alone(v))
    assert "stage 0: 16 tasks" in shared.dump("plan", v)


def test_a_traced_function_sees_derived_lengths(compiles):
    def f(v):
        steps = np.diff(np.concatenate([v, v[-1:]]))
        return steps * steps.shape[0] + kiln.arange(v.shape[0])

    kernel = kiln.jit(f, dynamic={"v": {0: "n"}})
    with compiles(1):
        for v in (np.arange(3.0) ** 2, np.arange(40.0) ** 2):
            assert_array_equal(kernel(v), np.diff(v, append=v[-1]) * len(v) + np.arange(len(v)))


@pytest.mark.parametrize(
    "text",
    ["v[1:] * v[:-1] * v[-1]", 'pad(v, 2, "reflect")[::2] ** 2', "concatenate([v, v * v])[1:]"],
)
def test_gradients_are_those_at_a_fixed_length(text):
    text = f"grad({text}, v)"
    for v in (np.arange(5.0), np.arange(40.0)):
        assert_allclose(dynamic_kernel(text)(v), kiln.compile(text)(v))


def test_the_gradient_of_a_reshape_only_moves_elements():
    kernel = dynamic_kernel("grad(ravel(s).reshape(-1, 2) ** 2 * (arange(2) + 1), s)")
    for shape in ((4, 6), (30, 7)):
        s = np.random.default_rng(0).normal(size=shape)
        assert_array_equal(kernel(s), 2 * s * np.resize([1, 2], shape))
    graph = kernel.dump("graph", s)
    assert "gather" in graph and "scatter" not in graph and "sum" not in graph
