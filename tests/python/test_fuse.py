"""`kiln.fuse` must change nothing but speed. The function as it was written is the oracle."""

import collections
import copy
import os
import random
import types
import warnings

import numpy as np
import pytest
from fuse_harness import check, function_of, was_fused

import kiln

SHAPE = 72, 120


class Loud(np.ndarray):
    def __mul__(self, other):
        return np.asarray(self) * other + 1000


class Counter:
    def __init__(self):
        self.reads = 0
        self.w = np.full(SHAPE, 2.0)

    @property
    def counted(self):
        self.reads += 1
        return self.reads

    def bump(self, array):
        array += 1
        return array[0, 0]


def arguments():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0.5, 2, (2, *SHAPE))
    return [
        a.copy(),
        b.copy(),
        rng.normal(size=SHAPE).astype(np.float32),
        rng.integers(-9, 10, SHAPE).astype(np.int32),
        rng.integers(0, 256, SHAPE).astype(np.uint8),
        rng.uniform(1, 2, SHAPE[1]),
        2.5,
        3,
        Counter(),
    ]


def explained(body, **options):
    scope = {"Loud": Loud, "collections": collections, "types": types}
    return check(function_of("a, b, x, i, u, v, s, n, o", body, **scope), arguments, **options)


FUSED = [
    # Types.
    "return a * b + s",
    "return x * s + 0.1, x * np.float64(s) + 1, x * i + u",
    "return u * u + n, u // 7 - i, (u > 9) + (i > 0), (u > 9) * 2",
    "return i / n + 1, np.sqrt(i * i) + x",
    "return (i << n) >> 1 ^ ~i, i % n - i // -2, (i * i) ** 2",
    "return (a * 100).astype(np.uint8) + u, (x * 3).astype(int)",
    "return np.where(x > 0, x, s * a), np.where(i, 1, 0.5), np.clip(a * s, 1, n)",
    "return abs(-x) ** 0.5, a**-1.5 + a**n, 2**x",
    "return np.copysign(1, np.sign(i * 0.0))",
    "return np.logical_and(a > 1, i) | np.isnan(x)",
    "k = 2**63 + 2**40; w = u.astype(np.uint64); return a * b + k, w * 2 + k",
    "k = s * n / 4; return a * k + k, k",
    "return (2).real * a + b",
    "k = np.float32(s) ; return x * (k * 2) + np.sqrt(2.0), k + 1",
    "z = a.astype(complex); z.imag = b; return np.sqrt(np.exp(np.log(z * z))).sum(0)",
    # Reductions.
    "return (a * b).sum(), (u * u).sum(0), np.mean(i * i, axis=1, keepdims=True)",
    "e = np.exp(x - x.max(-1, keepdims=True)); return e / e.sum(-1, keepdims=True)",
    "return (a - a.mean(0)) / a.std(0, ddof=1), np.var(i), np.linalg.norm(a - b, axis=1)",
    "return np.argmax(a * b, 1), (a > b).any(), np.add.reduce(a * b), (x * x).sum(dtype=float)",
    "return (s * a) @ v + 1, np.dot(v * v, v)",
    "return np.outer(v, v) + np.add.outer(v, v)",
    "while np.max(abs(a - b)) > 0.1:\n    a = (a + b) / 2\nreturn a",
    "if (a * b).sum() > 0:\n    return 1",
    # Layouts.
    "return a.T * b.T + 1, (a.T * 2).sum(0)",
    "return a[::-1, ::2] * b[:, 1::2] + v[::2]",
    "c = a.reshape(8, 9, 120).transpose(2, 0, 1); return c * c + 1, (c * 2).max(1)",
    "return v * a[:, :1] + 1, np.broadcast_to(v, a.shape) * 2 + 1",
    "return (a * b).T + 1, (a * b)[1:, None, ::2] * 2, (a + b).reshape(-1, 4) * 2",
    "return np.triu(a * b, 1) + np.roll(a, 1, axis=0), np.diff(a * b, axis=0)",
    # Writes.
    "a[1:-1] = a[:-2] + a[2:] * s",
    "b[1:, 1:] = a[1:, 1:] * a[:-1, :-1] + 1",
    "a[1:] += a[:-1] * s + 1",
    "c, d = a.ravel(), b.ravel(); e = d * d + 1; c += e * d; return e",
    "a += a.T.sum(1) * b; return a",
    "c = a; a *= b + 1; return c",
    "x += a * b; i[...] = a * 7 + b; u[:] = i * 100 + 1",
    "a[:] = v * 2 + a[0] * b[:, :1]",
    "c = a[::2]; d = c * 2 + 1; a += 1; return c * d + 1, c",
    "y = a * b; y += 1; y *= y; return y",
    "y = a * b + 1; z = y; y += a * b; return z, y",
    "y = a * b + 1; z = y[1:]; y += a * b; return z, y",
    "y = a * b + 1; y[0] = 0; return y",
    "y = a.conj(); y += b * 2 + 1; return y",
    "y = a * b + 1; z = y.conj(); y += b * 2; return z * 2, y.conj()",
    "return (a > 1).conj() + (b.conj() > 1)",
    "y = a * b + 1; z = y; return y, z, a * b + 1",
    "t = (a * b).sum(); k = t; t += 1; return t, k",
    "a, b = b * 2 + 1, a * 2 + 1; return a - b",
    "o.w += a * b + 1; o.y = o.w * a + 1",
    "d = {'w': a}; d['w'] -= s * b + 1; d['y'] = d['w'] * 2 + 1; return d",
    "v[n] = (a * b).sum(); v[0] += (a * b).sum()",
    "p = a.T.ravel(); q = a.T.ravel(); p += q * 2 + 1; return q",
    "r = [1]; p = r[:]; q = r[:]; y = a * b + 1; p.append(2); return q, y",
    "p = a[1:]; q = a[1:]; y = p * q + 1; return p is q, y",
    "j = i[0, :3]; a[j, j] = (a * b + 1).sum()",
    # Selections.
    "m = x > 0; a[m] = a[m] ** 2 + b[m]",
    "x[i != 0] = x[i != 0] / i[i != 0]",
    "a[(x > 0) & (i > 0)] += s * b[(x > 0) & (i > 0)]",
    "w = a[(x > 0) & (i > 0)]; return w.mean(), w.sum()",
    "y = a * b - 1; y[y > 0] = 1 / y[y > 0]; return y",
    "y = a * b - 1; z = y; y[y > 0] = 1; return z",
    "return v[i] * a + 1",
    "j = i[0, :3]; a[j] += b[j] * 2 + 1; return a * b + 1",
    # The order of effects.
    "return a * b + 1 + o.bump(a) + a * 2",
    "a += b * 2 + o.bump(b) * b",
    "a += (a := b * 2 + 1) * b + 1; return a * b + 1",
    "return a[1:, int(s) :] * b[1:, 2:] + 1",
    "y = a.copy()\nif np.allclose(y, y * b + 1, 9): y.resize(2)\nreturn y",
    "r = []; r.append(a * b + 1); r.append(r[0] * 2 + 1); return r",
    "def g(): return y\ny = a * b + 1; z = y * 2; return g(), z",
    "y = 0\nfor k in range(3):\n    z = y * 2 + a; y = z * b + 1\n    if k: break\nreturn y",
    "try:\n    y = a * b + 1; z = y * 2; n // 0\nexcept ZeroDivisionError:\n    return y",
    "y = a * b + 1; z = y * 2; del y; return z",
    "def g(c):\n    yield c * c + 1\n    c += 1\n    yield c * c + 1\nreturn list(g(a))",
    "global kept; kept = a * b + 1; z = kept * 2; return z, globals().pop('kept')",
    # Infinities and NaNs of which NumPy says nothing.
    "a[0, 0] = np.nan; b[1, 1] = np.inf; return a * b + 1, (a * 2).sum(0)",
    "y = np.where(x > 0, a, -np.inf); return np.exp(y - 1) * 2",
    "with np.errstate(all='ignore'):\n    return a / i + np.log(a - 1), i // i + 1",
    "with np.errstate(all='raise', under='ignore'):\n    return a / b + 1",
]
AS_WRITTEN = [
    # Warnings, even where the value is then lost.
    "return a / i + 1",
    "return np.where(x > 0, np.log(x), 0)",
    "return 1 / (1 + np.exp(x * 1000))",
    "y = np.sqrt(x); return a * b",
    "return (np.log(x) > 0) & (a > 1)",
    "return i // i + 1",
    "z = a.astype(complex); z.imag[0] = np.inf\nwith np.errstate(all='ignore'): return 1 / z + 1",
    "a[0, 0] = np.nan; return np.logaddexp(a, b) + 1",
    "a[0, 0] = -np.inf; k = 0.5; return (a * b) ** k",
    "k = 0.5; a[0, 0] = -0.0; return np.copysign(1, (a * b) ** k)",
    "k = np.float64(0); a[a > 9] = a[a > 9] * (1 / k) + b[a > 9]",
    "return x * 1e300 + 1",
    "k = 1e300; return np.minimum(x, k) + 1",
    "return (a * 1e300).astype(np.float32) > 0",
    "return (a * 1e300).astype(np.int32) + 1",
    "a[0, 0] = np.nan; return a / i + 1",
    "a += b / i",
    "b[:] = a / i + 1",
    "b[:] = a / i + b[1, 1]",
    "b[:] = a / i + b.T.reshape(b.shape)",
    "c = a.ravel(); c += b.ravel() / i.ravel()",
    "a[1:] += a[:-1] / i[1:]",
    "return (i > 0).sum() * 2**62",
    "k = np.int8(100); return u * u + (k + k)",
    "k = np.float64(0); return a * b + 1 / (1 / k)",
    "return a[(a > 5) & (b > 5)].mean()",
    "return np.var(a * 1e200, 0)",
    "return np.var(a[:1] * b[:1], 0, ddof=1)",
    # Exceptions, and what has been written by then.
    "with np.errstate(divide='raise'):\n    b[:] = a / i + 1",
    "with np.errstate(under='raise'):\n    return a * 1e-200 * 1e-200",
    "r = []\nwith np.errstate(all='call', call=lambda *e: r.append(e)):\n    a / i + 1\nreturn r",
    "return a * b + a.T",
    "return u * 2 + 300",
    "k = -1; return u * 2 + k",
    "k = 2**70; return i * 2 + k",
    "k = 2**63; return i.astype(int) * 2 + k",
    "return (i + 1) ** i",
    "b[:] = (i + 1) ** i",
    "i += a * b",
    "v += a * b",
    "v[:] = a * b + 1",
    "return (a > 1) - (b > 1)",
    "return v[i * 100] + a",
    "return v[i * 100][:0] + 1",
    "return (a * b).sum(2)",
    "return (a * b + 1).reshape() * 2",
    "return (a * b)[:0].max()",
    "return a[72] * b + 1",
    "return a * b + 1 / (n - 3)",
    "a.flags.writeable = False; a += b * 2",
    "a.flags.writeable = False; a[:] = b * 2 + 1",
    "t = (a,); t[0] += b * 2",
    "return a * b + undefined",
    "if not n: y = 1\nreturn a * b + y",
    "return a * b + None",
    "c = np.lib.stride_tricks.as_strided(v, a.shape, (0, 8)); c += a * b",
    # What is not a plain array, or not NumPy's function.
    "return a.view(Loud) * b + 1",
    "c = np.ma.masked_less(a, 1); return c * b + 1",
    "c = a.astype(object); return c * b + 1",
    "c = a.astype('>f8'); return c * b + 1",
    "c = a.astype(np.float16); return (c + 1000) - 1000",
    "return np.sqrt(u) * 2",
    "r = [1]; r += r * n + r; return r",
    "d = collections.defaultdict(float); return a * b + d['k'], d",
    "np = types.SimpleNamespace(exp=o.bump); return np.exp(a) * b",
    "return np.add(a * b, 1, a)",
    "return a * b + 1 + o.counted + o.counted * b",
    "return a[x > 0] * 2",
    "return a[x > 0] * b[x > 1]",
    "y = a * b + 1; z = y * 2; return sorted(locals())",
    "y = a * b + 1; z = y * 2; return eval('y')",
    "return s * n + 1, v[0] * v[1] + 1",
]


@pytest.mark.parametrize("body", FUSED)
def test_fused(body):
    explanation = explained(body)
    assert was_fused(explanation), explanation


@pytest.mark.parametrize("body", AS_WRITTEN)
def test_left_as_written(body):
    explanation = explained(body)
    assert not was_fused(explanation), explanation


@pytest.mark.parametrize("body", ["b[:] = a / i + 1", "a += b / i", "a[1:] = a[:-1] / i[1:] + 1"])
def test_a_warning_that_is_an_error_comes_before_the_write(body):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        explained(body)


def test_each_target(target):
    assert was_fused(explained("a += np.exp(b) * x; return (a * i).sum(0)", target=target))


UFUNCS = sorted(
    {f.__name__ for f in vars(np).values() if type(f) is np.ufunc and kiln._numpy.has_ufunc(f)}
    - {"matmul", "vecdot"}
)
TYPES = "? i1 u1 i4 u4 i8 u8 f4 f8".split()
SPECIAL = [0.0, -0.0, 1, -1, 0.5, 2, 3, -7, 100, 1e-40, 1e30, 1e308, np.inf, -np.inf, np.nan]
SEED = int(os.environ.get("KILN_TEST_SEED", 0))


def column(rng, dtype):
    """A few kinds of value, so that one which makes NumPy warn does not hide the others."""
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 64, 100, limits.max, limits.min, max(-1, limits.min)]
    else:
        values = [False, True] if dtype == "?" else SPECIAL
    with np.errstate(all="ignore"):
        return np.resize(np.array(rng.choices(values, k=rng.choice([1, 2, 3])), dtype), 4200)


@pytest.mark.parametrize("name", UFUNCS)
def test_each_ufunc_on_awkward_values(name):
    rng, count = random.Random(f"{name} {SEED}"), getattr(np, name).nin
    for _ in range(6):
        operands = ["a", rng.choice(["b", "b", "2", "-1", "0.5", "s"])][:count]
        rng.shuffle(operands)
        function = function_of("a, b, s", f"return np.{name}({', '.join(operands)}).copy().copy()")
        given = [column(rng, rng.choice(TYPES)), column(rng, rng.choice(TYPES))]
        given.append(rng.choice([True, 3, -2, 300, 0.25, 1e300]))
        check(function, given.copy, calls=1)


@pytest.mark.parametrize("mode", ["warn", "ignore"])
@pytest.mark.parametrize(
    "body",
    [
        "return z * w + z",
        "return abs(z) < 2",
        "return z**2 - w.conj()",
        "m = z.real < 2; z[m] *= w[m]",
    ],
)
def test_complex_arithmetic_on_awkward_values(body, mode):
    function, fused = function_of("z, w", body), []
    for odd in [1.5, np.inf, np.nan, complex(1, np.nan), complex(np.nan, -np.inf), 1e200 + 1e200j]:
        for place in range(2):
            given = [np.full((300, 256), 0.5 - 1j), np.full((300, 256), 2 + 0j)]
            given[place][7, 9] = odd
            with np.errstate(all=mode, under="ignore"):
                fused.append(was_fused(check(function, lambda g=given: copy.deepcopy(g), calls=1)))
    assert fused[0]


def random_body(rng):
    """Statements that compute, alias, update and write, on values that stay exact."""
    names = ["a", "b", "c"]

    def array():
        return rng.choice(names) + rng.choice(["", "", "", ".T", "[::-1]", "[:, ::-1]", "[3]"])

    def expression(depth):
        if depth == 0:
            return array()
        x, y = expression(depth - 1), expression(rng.randrange(depth))
        return rng.choice(
            [
                *(f"({x} + {y})", f"({x} - {y})", f"({x} * s)", f"({x} % 7)", f"({x} // {y})"),
                *(f"np.maximum({x}, {y})", f"np.where({x} > {y}, {y}, 1)", f"({x}).T"),
                *(f"({x} + {y}.max(0, keepdims=True))", f"({x} + touch({array()}))"),
            ]
        )

    lines = []
    for _ in range(rng.randint(2, 6)):
        name, old, value = rng.choice("abcdef"), rng.choice(names), expression(rng.randint(0, 2))
        forms = [f"{old} += {value}", f"{old}[::-1] = {value}", f"{old}[{old} > 2] -= s"]
        if rng.random() < 0.6:
            lines.append(f"{name} = {value}")
            names.append(name)
        else:
            lines.append(rng.choice(forms))
    body = "\n".join(f"    {line}" for line in lines)
    return f"for _ in range({rng.randint(1, 2)}):\n{body}\nreturn {', '.join(rng.sample(names, 2))}"


def touch(array):
    array[..., 0] += 1
    return 1


def test_random_programs():
    fused, count = 0, int(os.environ.get("KILN_TEST_PROGRAMS", 60))
    for seed in range(SEED, SEED + count):
        rng = random.Random(seed)
        body, dtypes = random_body(rng), rng.choices(["i4", "i8", "f4", "f8"], k=2)

        def make(seed=seed, dtypes=dtypes):
            a, b = (np.random.default_rng(seed).integers(1, 9, (66, 66)).astype(t) for t in dtypes)
            return [a, b, a if seed % 4 == 0 else b.T.copy(order="K"), 3]

        try:
            fused += was_fused(check(function_of("a, b, c, s", body, touch=touch), make, calls=1))
        except AssertionError as error:
            raise AssertionError(f"seed {seed}, {dtypes}:\n{body}") from error
    assert fused > count / 2
