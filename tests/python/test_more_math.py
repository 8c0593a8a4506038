"""Functions of signs and NaN, reductions that leave NaN out, and searches, against NumPy."""

import math
import warnings

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kiln

generator = np.random.default_rng(0)


def numpy(text, **inputs):
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return eval(text, {**vars(np), **inputs})


def edges(dtype):
    if np.dtype(dtype).kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([v for v in (low, -7, -3, -1, 0, 1, 2, 3, 9, high) if v >= low], dtype)
    limits = ml_dtypes.finfo(dtype)
    sizes = [
        0,
        limits.smallest_subnormal,
        limits.tiny,
        0.3,
        1,
        1 + 1e-6,
        3,
        7.5,
        limits.max,
        np.inf,
    ]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


def assert_same(got, want, zero_sign=True):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert_array_equal(got.astype(np.longdouble), want.astype(np.longdouble))
    if zero_sign:
        assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize(
    "dtype", [np.float32, np.float64, np.float16, np.int8, np.int64, np.uint32]
)
def test_exact_functions_give_numpys_bits(run, dtype):
    inputs = dict(a=edges(dtype)[:, None], b=edges(dtype))
    texts = ["fmin(a, b)", "fmax(a, b)", "fmod(a, b)", "signbit(b)", "nan_to_num(b)"]
    if np.dtype(dtype).kind == "f":
        texts += ["reciprocal(b)", "nan_to_num(b, nan=2, posinf=3, neginf=-4)"]
    else:
        texts += ["reciprocal(b + (b == 0))"]
    if dtype != np.float16:
        texts += ["isclose(a, b)", "isclose(a, b, 0.5, 0, True)"]
    for text, got in zip(texts, run(", ".join(texts), **inputs), strict=True):
        assert_same(got, numpy(text, **inputs), zero_sign=not text.startswith(("fmin", "fmax")))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, ml_dtypes.bfloat16])
def test_nextafter_takes_one_step_in_the_type(run, dtype):
    inputs = dict(a=edges(dtype)[:, None], b=edges(dtype))
    want = numpy("where(a == b, b, nextafter(a, b))", **inputs)  # C's choice between the zeros.
    assert_same(run("nextafter(a, b)", **inputs), want)


def test_isclose_does_not_round_wide_integers():
    a = np.array([2**30, 2**30 + 1], np.int32)
    assert kiln.compile("isclose(a, a[0], 0, 0)")(a).tolist() == [True, False]


def test_nan_to_num_keeps_the_digits_of_numbers_and_the_limits_of_f16():
    assert kiln.compile("nan_to_num(where(x > 0, 0.1, nan)) * x")(np.ones(1)) == 0.1
    assert kiln.compile("nan_to_num(x * x)")(np.full(1, 300, np.float16)) == 65504


def test_angles_convert(run):
    x = generator.uniform(-720, 720, 50)
    for got, want in zip(
        run("deg2rad(x), rad2deg(x)", x=x), (x * math.pi / 180, x * 180 / math.pi), strict=True
    ):
        assert_allclose(got, want, rtol=4e-16)


@pytest.mark.parametrize("x", [1e-300, 1e-9, 0.3, -0.75, 0.999, 1 - 2**-53])
def test_plain_numbers_are_computed_on_the_host_as_tensors_are(x):
    text = "arcsinh(x), arccosh(2 + x), arctanh(x), cbrt(x), lgamma(x), erfinv(x), deg2rad(x)"
    in_64_bits = kiln.compile(", ".join(f"f64({call})" for call in text.split(", ")))
    assert_allclose(in_64_bits(x), in_64_bits(np.array(x)), rtol=2e-15)


def test_whole_cubes_have_whole_roots(run):
    roots = np.arange(-200.0, 200)
    for got in run("cbrt(x), cbrt(f32(x))", x=roots**3):
        assert_array_equal(got, roots)


def with_gaps(*shape, mean=0.0):
    x = generator.normal(mean, 1, shape)
    x[generator.random(shape) < 0.3] = np.nan
    x[1], x[:, 2], x[3, 1:] = np.nan, np.nan, np.nan
    x[3, 0] = mean
    return x


@pytest.mark.parametrize("axis", ["", ", axis=0", ", axis=-1, keepdims=True"])
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 2e-6), (np.float64, 1e-13)])
def test_reductions_leave_nan_out(run, axis, dtype, rtol):
    x = with_gaps(37, 300, mean=1e4).astype(dtype)
    x[5, 5:7] = np.inf if axis else 0
    names = ["nansum", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "count_nonzero"]
    texts = [*(f"{name}(x{axis})" for name in names), f"nanvar(x{axis}, ddof=1)"]
    for text, got in zip(texts, run(", ".join(texts), x=x), strict=True):
        want = numpy(text, x=x.astype(np.longdouble))
        assert (got.dtype, got.shape) == (np.int64 if "count" in text else dtype, np.shape(want))
        assert_allclose(got, want, rtol=rtol, err_msg=text)


def test_integers_and_nothing_have_no_gaps():
    for x in (np.array([[3, -4, 0], [0, 9, 1]]), np.zeros((0, 3))):
        for text in ("nansum(x, 0)", "nanmean(x, 0)", "nanvar(x, 0)", "count_nonzero(x, 0)"):
            got, want = kiln.compile(text)(x), numpy(text, x=x)
            assert got.dtype == want.dtype
            assert_allclose(got, want)


@pytest.mark.parametrize("length", [0, 1, 2, 31, 32, 33, 1000])
def test_searchsorted_agrees_among_ties_and_nan(run, length):
    row = np.sort(generator.choice([*range(-40, 40), -np.inf, np.inf, np.nan, np.nan], length))
    inputs = dict(
        a=row.astype(np.float32), v=np.array([*np.arange(-41, 41, 0.5), np.nan, np.inf, -np.inf])
    )
    inputs |= dict(
        i=np.sort(generator.integers(0, 256, length, np.uint8)), j=np.arange(-2, 258).reshape(2, -1)
    )
    texts = ["searchsorted(a, v)", 'searchsorted(a, v, "right")', "searchsorted(i, j)"]
    texts += ['searchsorted(i, v, side="right")', "searchsorted(a[::-1][::-1] * 2, 7)"]
    for text, got in zip(texts, run(", ".join(texts), **inputs), strict=True):
        assert_same(got, np.asarray(numpy(text, **inputs)))


def test_searchsorted_compares_exactly():
    assert (
        kiln.compile("searchsorted(a, v)")(np.array([2**62, 2**62 + 2]), np.array(2**62 + 1)) == 1
    )


def test_a_dynamic_row_is_searched_by_one_kernel(compiles):
    kernel = kiln.compile("searchsorted(a, v), interp(v, a, a * a)", dynamic={"a": {0: "n"}})
    v = generator.normal(size=40)
    with compiles(1):
        for length in (2, 7, 300):
            a = np.sort(generator.normal(size=length))
            places, values = kernel(a, v)
            assert_array_equal(places, np.searchsorted(a, v))
            assert_allclose(values, np.interp(v, a, a * a), atol=1e-14)


@pytest.mark.parametrize(
    ("xp", "fp"),
    [
        ([1], [5]),
        ([0, 1, 1, 2.5], [1, -2, 7, 3]),
        ([-1, 0, 1, 2, 3, 3.5], [np.inf, 1, np.inf, np.inf, np.nan, 2]),
        (np.linspace(-1, 3, 70), np.cos(np.arange(70))),
    ],
)
def test_interp_agrees_at_points_and_beyond_the_ends(run, xp, fp):
    inputs = dict(xp=np.array(xp, float), fp=np.array(fp, float))
    inputs["x"] = np.array([*np.arange(-2, 4, 0.25), np.inf, -np.inf, *([np.nan] * (len(xp) > 1))])
    texts = ["interp(x, xp, fp)", "interp(x, xp, fp, -8, right=nan)"]
    for text, got in zip(texts, run(", ".join(texts), **inputs), strict=True):
        assert_allclose(got, numpy(text, **inputs), atol=1e-14)


@pytest.mark.parametrize(
    "text",
    [
        "arcsinh(3 * x) + 2 * arccosh(2 + x) + 3 * arctanh(x) + 4 * cbrt(x) + 5 * erfinv(x)",
        "lgamma(x) + lgamma(7 * x) + lgamma(50 + x)",
        "fmod(5 * x, y) + fmod(y, x) + fmin(x, g) + 2 * fmax(g * x, y) + reciprocal(x)",
        "nextafter(x * x, y) + deg2rad(x) + rad2deg(x) + nan_to_num(where(isnan(g), nan, x) * 2)",
        "interp(x, linspace(-0.5, 0.6, 9), y[0, :9])",
        *(
            f"{name}(where(isnan(g), nan, x * x), axis=1)"
            for name in ("nansum", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax")
        ),
    ],
)
def test_gradients_agree_with_differences_to_the_second_order(text):
    random = np.random.default_rng(1)
    x, y, v = random.uniform(0.1, 0.9, (3, 4, 10)) * random.choice([-1, 1], (3, 4, 10))
    others = dict(y=y, g=np.where(random.random(x.shape) < 0.3, np.nan, v), v=v)
    text = text.replace("g * x", "where(isnan(g), nan, x * v)")
    kernel = kiln.compile(f"f = sum({text}); s = sum(grad(f, x) * v); f, s, sum(grad(s, x) * v)")

    def at(step):
        return np.array(kernel(x=x + step * v, **{n: others[n] for n in kernel.inputs if n != "x"}))

    assert_allclose(at(0)[1:], (at(1e-6) - at(-1e-6))[:2] / 2e-6, rtol=1e-6, atol=1e-6)


def test_numpys_functions_trace():
    def f(x):
        return (
            np.nanstd(x, axis=1),
            np.isclose(np.cbrt(x), 1),
            np.searchsorted(x[0], x, side="right"),
        )

    x = np.array([[0.0, 1, 2], [np.nan, 8, 1]])
    for got, want in zip(kiln.jit(f)(x), f(x), strict=True):
        assert_allclose(got, want)


def test_misuse_is_named(refused):
    x = np.zeros((2, 3))
    with refused(TypeError, "rank 1"):
        kiln.compile("searchsorted(x, x)")(x)
    with refused(ValueError, '"left" or "right"'):
        kiln.compile('searchsorted(x[0], x, "up")')(x)
    with refused(ValueError, "one length"):
        kiln.compile("interp(x, x[0], x[:, 0])")(x)
    with refused(TypeError, "nan=0"):
        kiln.compile("nan_to_num(x, 0)")(x)
    with refused(ValueError, "nanmax of no elements"):
        kiln.compile("nanmax(x[:0])")(x)
