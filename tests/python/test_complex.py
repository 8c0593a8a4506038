"""Complex numbers, against NumPy in a wider type."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import kiln

generator = np.random.default_rng(0)
NAMES = {**vars(np), "sliding_window_view": sliding_window_view, "f32": np.float32, "np": np}
NAMES |= dict(c64=np.complex64, c128=np.complex128, complex=lambda re, im: re + 1j * im)
ELEMENTARY = """sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin
    arccos arctan arcsinh arccosh arctanh sign square reciprocal""".split()
TYPES = [np.complex64, np.complex128]


def numpy(text, **inputs):
    with np.errstate(all="ignore"):
        return np.asarray(eval(text, NAMES | inputs))


def whole(*shape):
    return generator.integers(-4, 5, shape) + 1j * generator.integers(-4, 5, shape)


def scattered(dtype, count=3000):
    """Of any angle, with sizes from tiny to large, and beside the points where digits cancel."""
    z = 10 ** generator.uniform(-9, 1.8, count) * np.exp(2j * np.pi * generator.random(count))
    return (z + generator.choice([0, 0, 0, 1, -1, 1j, -1j], count)).astype(dtype)


def ulps(got, want):
    return np.max(abs(got - want) / abs(want)) / np.finfo(got.dtype).eps


INPUTS = dict(z=whole(5, 7), w=whole(7, 4), t=whole(3, 5, 7), v=whole(7), c=whole(), k=2 - 1j)
INPUTS |= dict(
    x=whole(5, 7).real.copy(), i=np.array([4, -1, 0]), s=whole(5, 7).astype(np.complex64)
)
EXACT = """
    z + v, x - z, -z, +z, z * v, z * x
    2 * z, z * k + k, z / 4, z / 2j, (1 - 2j) * x, z ** 3, z ** 0
    real(z), z.imag, conj(z), z.conj().T
    real(x), imag(x), conj(x), complex(x, v.real), round(z / 3)
    z == v, z != x, x == 2j, where(x > 0, z, x), where(z, 1j, v), where(z, x, 0), isclose(z, v)
    z[::-1, 1::2], z[i], z[..., None]
    take(z, i, 1), t.reshape(15, 7), flip(t, 1), swapaxes(t, 0, 2)
    concatenate([z, x]), stack([v, v * v], -1), pad(z, 1, constant_values=k), pad(z, 2, "reflect")
    roll(z, 2), repeat(v, 2), tile(v, 2)
    diagonal(t), tril(z), diff(z, 2), sliding_window_view(v, 3)
    sum(t), sum(t, 1, keepdims=True), prod(t, 2)
    prod(t[:, :3, :2], (0, 2)), prod(z[:0], 0), any(z, 0)
    z @ w, x @ w, z @ w.real, dot(v, v), vecdot(z, v), vecdot(x, v), outer(v, v), tensordot(t, z)
    einsum("ij,j,jk,ij", z, v, w, x), count_nonzero(z), z.astype(c64)
    c128(x), s + z, s * k, s * 2.5
    zeros(3, c64), ones_like(s), full_like(z, k)
    full(2, c), eye(2, dtype=z.dtype), ones_like(z, f32)
    z.view(np.float64), s.view(np.uint8), x[:, :6].view(c128), z.view(c64), z.astype(bool), c * c
    linspace(c, 4 + c, 5), z.shape[1] * z
    s.astype(np.complex128) * z.ndim, (z, x)[0], broadcast_to(c, 3)
"""


@pytest.mark.parametrize("text", EXACT.strip().splitlines(), ids=lambda text: text.split()[0])
def test_exact_operations_give_numpys_values_and_types(run, text):
    wanted = eval(text.strip(), NAMES | INPUTS)
    for got, want in zip(run(text, **INPUTS), wanted, strict=True):
        assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_elementary_functions_keep_their_bound(run, dtype):
    z, w = scattered(dtype), scattered(dtype)
    z = z[(abs(z.real) != 1) | (z.imag != 0)]
    texts = [
        *(f"{name}(z)" for name in ELEMENTARY if name != "exp2"),
        "exp2(z / 16)",
        "z * w",
        "z / w",
        "abs(z)",
        "angle(z)",
    ]
    inputs = dict(z=z, w=w[: len(z)])
    wide = {name: value.astype(np.clongdouble) for name, value in inputs.items()}
    for text in texts:
        # NumPy's log1p forms 1 + z, and so loses the digits that it is for.
        want = numpy(
            text.replace("log1p(z)", "where(abs(z) < 0.5, 2 * arctanh(z / (2 + z)), log(1 + z))"),
            **wide,
        )
        assert ulps(run(text, **inputs), want) < 10, text


@pytest.mark.parametrize("dtype", TYPES)
def test_zeros_choose_the_side_of_a_cut(run, dtype):
    pairs = list(itertools.product([0.0, -0.0], [0.0, -0.0, 0.5, -0.5, 3.0, -3.0]))
    z = np.array([complex(*parts) for a, b in pairs for parts in ((a, b), (b, a))], dtype)
    for name in sorted(set(ELEMENTARY) - {"reciprocal", "log2", "log10", "log1p"}):
        assert_allclose(run(f"{name}(z)", z=z), numpy(f"{name}(z)", z=z), rtol=2e-6, err_msg=name)


@pytest.mark.parametrize("dtype", TYPES)
def test_huge_and_tiny_operands_do_not_overflow_on_the_way(run, dtype):
    limits = np.finfo(dtype)
    z = (np.array([[limits.max / 8], [limits.tiny * 8]]) * [3 + 2j, -1 + 4j, 1j]).astype(dtype)
    for text in ("sqrt(z)", "log(z)", "z / z[:, :1]", "abs(z)", "sign(z)", "tanh(z.real + 1j)"):
        assert ulps(run(text, z=z), numpy(text, z=z.astype(np.clongdouble))) < 10, text
    z = np.array([1000, -np.inf, np.inf], dtype)
    for text in ("exp(z)", "sinh(z)", "sqrt(z[::2])", "z == z", "isinf(z)", "isfinite(z * 1)"):
        assert_allclose(run(text, z=z), numpy(text, z=z), rtol=1e-6, err_msg=text)


def test_a_comparison_rounds_no_integer():
    z, i = np.complex64(2**24), np.array([2**24, 2**24 + 1], np.int32)
    assert kiln.compile("z == i")(z, i).tolist() == [True, False]


def test_powers_and_moments(run):
    z = whole(6, 9)
    z[0, 0], gaps = 0, np.where(whole(6, 9).real > 2, complex(1, np.nan), z)
    texts = [
        "z ** 0.5",
        "(z + 0.5) ** -2",
        "z ** 2.5",
        "2 ** z",
        "z ** abs(z.real)",
        "z[1] ** (z + 5)",
    ]
    texts += [
        "mean(z, 0)",
        "var(z, 1)",
        "std(z, ddof=1)",
        "nansum(g)",
        "nanmean(g, 1)",
        "nanstd(g, 1)",
    ]
    texts += ["isnan(g)", "nan_to_num(g)"]
    for text, got in zip(texts, run(", ".join(texts), z=z, g=gaps), strict=True):
        assert_allclose(got, numpy(text, z=z, g=gaps), rtol=1e-13, strict=True, err_msg=text)


def test_scans_and_scatters(target):
    def recurrence(a, b):
        a, y = (x.copy() for x in np.broadcast_arrays(a, b))
        for at in range(1, len(y)):
            y[at] += a[at] * y[at - 1]
        return y

    b, i = whole(77, 5), np.array([3, 0, 3])
    a = np.exp(1j * b.real - 0.01)
    added, replaced = b.copy(), b.copy()
    np.add.at(added, i, a[:3])
    replaced[i] = a[:3]
    cases = {
        "cumsum(b, 1), cumprod(a, 0), cumprod(a)": (b.cumsum(1), a.cumprod(0), a.cumprod()),
        "linear_scan(0.5, b, 0), linear_scan(a, b, 0)": (recurrence(0.5, b), recurrence(a, b)),
        "linear_scan(a[0, 0], b.T.real),": (recurrence(a[0, 0], b.real + 0j).T,),
        "scatter_add(b, i, a[:3]), scatter(b, i, a[:3])": (added, replaced),
    }
    for text, wanted in cases.items():
        results = kiln.evaluate(text, dict(a=a, b=b, i=i), target=target)
        for got, want in zip(results if len(wanted) > 1 else [results], wanted, strict=True):
            assert_allclose(got, want, rtol=1e-12, atol=1e-12, strict=True, err_msg=text)


def test_numbers_are_weak_and_lose_no_digits(compiles):
    kernel = kiln.compile("x * exp(k * pi * arange(9) / 9) + 0.1j")
    for dtype, result, rtol in [("f2", "c8", 1e-6), ("f8", "c16", 1e-14), ("i8", "c16", 1e-14)]:
        x = np.arange(9).astype(dtype)
        with compiles(1):
            for k in (2j, 0.1 - 0.3j):
                assert kernel(x, k).dtype == result
                assert_allclose(kernel(x, k), x * np.exp(k * np.pi * np.arange(9) / 9) + 0.1j, rtol)


def test_any_strides_overlaps_and_dynamic_axes(run, compiles):
    z = whole(9, 20)
    record = np.zeros(20, [("flag", "u1"), ("z", "c16")])
    record["z"] = z[0]
    for view in (z.T, z[::-1, ::3], np.broadcast_to(z[0], (2, 20)), record["z"], z[:0]):
        assert_array_equal(run("z * z.conj() + z", z=view), view * view.conj() + view, strict=True)
    for text in ("z * z", "z * 1j", "z[::-1, ::-1] * z", "complex(z.imag, z.real)"):
        own = z.copy()
        assert_array_equal(kiln.compile(text)(own, out=own), numpy(text, z=z))
    own = z.copy()
    kiln.compile("z.imag + z.real[::-1]")(own, out=own.real)
    assert_array_equal(own, z.imag + z.real[::-1] + 1j * z.imag)

    kernel = kiln.compile("z * z, sum(z, 1)", dynamic={"z": {0: "rows", 1: "columns"}})
    with compiles(1):
        for z in (whole(3, 5), whole(40, 17)):
            for got, want in zip(kernel(z), (z * z, z.sum(1)), strict=True):
                assert_array_equal(got, want)


@pytest.mark.parametrize(
    "text", [*(f"{name}(z)" for name in ELEMENTARY), "z ** z / (z + 2)", "prod(z)"]
)
def test_gradients_agree_with_differences_on_the_axes_too(text):
    z = np.array([0.3 + 0.4j, -0.6 - 0.2j, 0.5, 0.7j, -0.4j, 2 + 1j])
    z += 2 * (text == "arccosh(z)")  # Off its cut.
    kernel = kiln.compile(f"y = sum(abs({text} + (2 + 3j))); y, grad(y, z)")
    slopes = [
        (kernel(z + step)[0] - kernel(z - step)[0]) / 2e-6
        for step in 1e-6 * np.concatenate([np.eye(6), 1j * np.eye(6)])
    ]
    assert_allclose(kernel(z)[1], np.dot([1, 1j], np.reshape(slopes, (2, 6))), atol=1e-7)


def test_a_gradient_tells_tensors_with_a_common_part_apart():
    z = np.array([1 + 2j, 0])
    kernel = kiln.compile("w = conj(z); y = sum(3 * w.real + z.real); grad(y, w), grad(abs(z), z)")
    assert_allclose(kernel(z), [[3, 3], [z[0] / abs(z[0]), 0]])


def test_the_new_names_can_still_be_inputs():
    assert kiln.compile("c64 + complex128 * real + conj").inputs == (
        "c64",
        "complex128",
        "real",
        "conj",
    )
    assert kiln.compile("c64.astype(c64)")(np.ones(1)).dtype == np.complex64
    assert kiln.compile("c64 = f16; x.astype(c64)")(np.ones(1)).dtype == np.float16
    assert kiln.evaluate("c64 + 1", {"c64": 2}) == 3


def test_numpys_functions_and_pythons_numbers_trace():
    def f(z):
        assert z.dtype == np.complex64
        w = np.exp(1j * np.angle(z)) * np.conjugate(z) + np.complex64(2j) + np.real(z)
        return w.astype(complex), z.imag * (2 - 1j), np.abs(z.conj())

    z = whole(4).astype(np.complex64)
    for got, want in zip(kiln.jit(f)(z), f(z), strict=True):
        assert_allclose(got, want, rtol=1e-6, strict=True)


def test_a_write_to_one_part_is_refused(refused):
    def f(z):
        w = z * 2
        w.real[0] = 5
        return w

    with refused(TypeError, "real"):
        kiln.jit(f)(whole(3))


def test_tensors_of_pytorch_pass():
    torch = pytest.importorskip("torch")
    z = torch.from_numpy(whole(3, 4)).T
    assert torch.equal(kiln.compile("z * 1j")(z), z * 1j)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("z < 1", "less does not take complex"),
        ("max(z)", "max does not take complex"),
        ("f32(z)", "imaginary part"),
        ("x[z]", "complex tensor c128 3"),
        ("sum(x, 1j)", "an axis"),
        ("full_like(x, 1j)", "complex tensor"),
        ("complex(z, 1)", "complex does not take"),
        ("grad(z, x)", "a real tensor"),
    ],
)
def test_what_has_no_complex_meaning_is_refused(refused, text, word):
    kernel = kiln.compile(text)
    with refused(TypeError, word):
        kernel(**{name: dict(z=whole(3), x=np.ones(3))[name] for name in kernel.inputs})


def test_the_parts_need_an_axis_of_their_own(refused):
    with refused(ValueError, "at most 7 axes"):
        kiln.compile("z")(np.ones((1,) * 8, complex))
