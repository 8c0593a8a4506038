"""What `kiln.jit` takes beyond pure functions of named arrays. NumPy is the oracle."""

import pickle
import random

import cloudpickle
import numpy as np
import pytest
from fuse_harness import function_of
from numpy.testing import assert_allclose, assert_array_equal

import kiln

TABLE = np.array([3.0, 1.0, 4.0, 1.0, 5.0, 9.0])
MASK = TABLE > 2


def arguments():
    rng = np.random.default_rng(0)
    return [
        rng.normal(size=(4, 6)),
        rng.normal(size=(6, 6)),
        rng.normal(size=6),
        np.array([3, 0, -1]),
    ]


def agree(body):
    function = function_of("x, m, v, i", body, TABLE=TABLE, MASK=MASK)
    kernel = kiln.jit(function)
    for _ in range(2):
        given, expected = arguments(), arguments()
        got, want = kernel(*given), function(*expected)
        assert (got is None) == (want is None)
        if not isinstance(want, tuple | list):
            got, want = ([], []) if want is None else ([got], [want])
        for a, b in zip([*got, *given], [*want, *expected], strict=True):
            assert_allclose(a, b, rtol=1e-12, atol=1e-13, strict=True)
        if "] = " in body:
            assert [a is given[0] for a in got] == [a is expected[0] for a in want]


@pytest.mark.parametrize(
    "results",
    [
        "x.copy(), np.copy(x), x.flatten(), x.mT, np.matrix_transpose(x), x * np.size(x, 1)",
        "np.round(x, 2), np.around(x * 100, -1), round(v[0], 1), np.round(i * 7, -1), x.round(1)",
        "np.fabs(i), np.float_power(i, 2), *np.divmod(x, 0.3), *divmod(i, 2), *np.modf(x)",
        "np.heaviside(i, 0.5), np.sinc(i / 2), np.isposinf(x), np.isneginf(x), np.degrees(x)",
        "np.select([x > 1, x > 0], [x, -x], 7), np.polyval([1, 2, 3], x), np.isin(i, [0, 3])",
        "*np.broadcast_arrays(x, v), np.atleast_1d(v[0]), np.atleast_2d(v), np.atleast_3d(v)",
        "np.hstack([x, x]), np.hstack((v, 1.0)), np.vstack([x, v]), np.dstack([x, x])",
        "np.column_stack([v, m]), np.append(x, v), np.concat([x, m]), np.permute_dims(x, (1, 0))",
        "*np.split(x, 2), *np.array_split(v, 4), *np.hsplit(x, [1, 4]), *np.vsplit(x, 2)",
        "*np.unstack(x, axis=1), np.fliplr(x), np.flipud(x), np.rot90(x), np.rot90(x, -1)",
        "*np.meshgrid(v, v[:2]), *np.meshgrid(v, v[:2], indexing='ij', sparse=True)",
        "np.diag(v), np.diag(v, 2), np.diag(i, -1), np.diag(x, 1), np.linalg.diagonal(m)",
        "np.ptp(x, 0), np.average(x), np.average(x, 1, v * v), np.trace(x), np.linalg.trace(m)",
        "np.allclose(x, x + 1e-9), np.array_equal(x, x + 1), np.sum(x, 0, np.float64)",
        "np.sum(x, where=x > 0), x.max(1, where=v > 0, initial=-9), np.prod(i, initial=2)",
        "np.mean(x, 1, where=MASK), np.std(x, where=x > 0, ddof=1), np.var(x, correction=1)",
        "np.linalg.norm(x), np.linalg.norm(x, axis=1), np.linalg.norm(v, 1), np.linalg.norm(x, 1)",
        "np.linalg.matrix_norm(x, ord=np.inf), np.linalg.vector_norm(x, ord=3, keepdims=True)",
        "np.inner(x, m), np.vdot(x, x), np.kron(x, v), np.cross(x[:, :3], v[3:])",
        "np.linalg.matrix_power(m, 5), np.linalg.matmul(x, m), np.linalg.outer(v, v)",
        "*(np.convolve(v, v[:n], mode) for mode in ('full', 'same', 'valid') for n in (3, 4))",
        "np.trapezoid(x), np.trapezoid(x, v), np.exp(i, dtype=np.float64)",
        "np.gradient(v), *np.gradient(x, 0.5), np.cov(x), np.cov(v, v * v), np.corrcoef(x.T)",
        "np.correlate(v, v[:3]), np.correlate(v[:4], v, 'same'), np.digitize(x, [-1, 0, 1])",
        "np.digitize(i, [3, 0], True), np.delete(x, [0, 2], 1), np.zeros_like(i, shape=(2, 2))",
        "np.cumsum(x), x.cumprod(1), np.cumulative_sum(v, include_initial=True), np.median(x, 1)",
        "np.sort(x, 0), x.argsort(), np.maximum.accumulate(x, 1), np.searchsorted(np.sort(v), x)",
        "np.quantile(x, 0.3), np.percentile(x, 90, 0, keepdims=True), np.quantile(i, 1.0)",
        "x.reshape(3, 8, order='F'), x.flatten('F'), np.reshape(x, -1, copy=True)",
        "x * TABLE, TABLE - x, np.clip(TABLE, x, 4), np.take(TABLE, i), x @ np.eye(6)",
        "x + np.arange(6), x * [1, 2, 3, 4, 5, 6], x[[0, 2]], x[:, MASK], x + np.ones(6)",
        "np.asarray(x) + 1, np.array([v[0], 2 * v[1]]), np.array(v, ndmin=2), np.asarray(i, float)",
        "x.__array_namespace__().asarray(x) + x.__array_namespace__().ones(6, device=x.device)",
    ],
)
def test_numpy_spellings(results):
    agree(f"return ({results},)")


@pytest.mark.parametrize(
    "body",
    [
        "x[...] = v",
        "x[1:-1, 1:-1] = x[:-2, 2:] + x[2:, :-2]; return x",
        "x[0] = 1; x[:, -1] = x[:, 0]; return x.sum(), x",
        "x[1:] += x[:-1]; v[2] *= 3; return x * v",
        "x[x < 0] = 0; m[v > 0] = 1; i[:] = 2.7",
        "w = x[1:]; x[...] = 2; return w + 0",
        "for row in x: row[0] = row.sum()",
        "x[i] = v; m[i, i] = v[:3]; x.T[1] = 7; m[:, i] += 1; v[[0, 2]] = v[1]",
        "np.add.at(x, i, v); np.add.at(m, (i, i), 1); np.add.at(v, [1, 1], 2); x.sort(0)",
        "np.add.at(m, (slice(1, 3), i), v[:3]); np.add.at(v, MASK, 1)",
        "np.copyto(x, v, where=x > 0); np.fill_diagonal(m, 3); np.put_along_axis(v, i, 5, 0)",
        "y = x.copy(); z = y; y[0] = 0; return z",
        "x.conj()[0] = 1; t = np.einsum('ij->i', x); t[0] = 2; return t",
        "y = x * 2; y += 1; y[0] = 0; return y",
        "row = x[0]; x[0] += 1; x[0, 0] = 9; return row + 0",
        "y = np.zeros(x.shape); y[1:] = x[:-1]; y[0, 0] = v[0]; return y",
        "y = np.empty_like(x); y.fill(2); y[::2] = v; return y",
        "t = np.zeros(6)\nfor row in x: t += row\nreturn t",
        "c = np.arange(6.0); y = v + c; c[0] = 9; return y + c",
    ],
)
def test_assignment(body):
    agree(body)


def test_assignment_to_random_slices():
    rng = random.Random(0)

    def item():
        ends = (rng.choice(["", rng.randint(-7, 7)]) for _ in range(2))
        span = "{}:{}:{}".format(*ends, rng.choice([1, 1, 2, 3, -1, -2]))
        return rng.choice([span, span, str(rng.randint(-6, 5)), f"None, {span}"])

    for _ in range(30):
        index = rng.choice([f"{item()}, {item()}", f"..., {item()}", item()])
        agree(f"m[{index}] = m.T[{index}] * 2")


def test_a_write_that_could_go_wrong_is_refused(refused):
    @kiln.jit
    def shift(a, b):
        a[...] = b + 1
        return b * 1

    x = np.zeros(3)
    with refused(ValueError, "shares its memory"):
        shift(x, x[::-1])
    for lost in [0.0] * 3, np.zeros(3, ">f8"):
        with refused(TypeError, "writes to a"):
            kiln.jit(shift.__wrapped__)(lost, x)
    with refused(ValueError, "read-only"):
        shift(np.broadcast_to(x, 3), np.ones(3))
    for body in "x.reshape(-1)[0] = 1", "r = x.ravel(); x[0] = 1; return r + 1":
        with refused(TypeError, ".copy()"):
            agree(body)
    assert not x.any()


@pytest.mark.parametrize("body", ["a[...] = 1; return b", "w = b[1:]; a[...] = 1; return w"])
def test_returning_an_alias_of_a_written_argument_is_a_use(body, refused):
    kernel, x = kiln.jit(function_of("a, b", body)), np.zeros(3)
    with refused(ValueError, "shares its memory"):
        kernel(x, x)
    assert not kernel(x, np.zeros(3)).any() and x.all()


@pytest.mark.parametrize(
    "view", ["np.einsum('ii->i', m)", "np.einsum('ji', m)", "np.ascontiguousarray(m.T)"]
)
def test_a_write_is_refused_where_a_possible_view_would_show_it(view, refused):
    agree(f"return {view} + 1")
    for body in f"{view}[0] = 1", f"w = {view}; m[0] = 1; return w + 1":
        with refused(TypeError, ".copy()"):
            agree(body)


def test_an_alias_of_rank_0_is_noticed_too(refused):
    kernel, x = kiln.jit(function_of("a, b", "a[...] = 5; return a + b")), np.zeros(3)
    with refused(ValueError, "shares its memory"):
        kernel(x, x[0, ...])
    assert kernel(x, x[0]).tolist() == [5, 5, 5]


def test_an_argument_may_be_written_from_itself():
    @kiln.jit
    def double(source, destination):
        destination[:] = source * 2

    x = np.arange(4.0)
    double(x[::-1], x)
    assert x.tolist() == [6, 4, 2, 0]


def test_constants_are_those_of_the_first_trace():
    table = np.arange(3.0)
    kernel = kiln.jit(lambda x: x + table)
    kernel(np.zeros(3))
    table += 1
    assert kernel(np.zeros(6)[::2]).tolist() == [0, 1, 2]
    assert "constant" in kernel.dump("graph", np.zeros(3))


def test_static_arguments(normal, compiles, refused):
    def pool(x, shape, axis=0, *, how="max", scale=1):
        return getattr(x.reshape(shape), how)(axis) * scale

    x, kernel = normal(12), kiln.jit(pool, static=("shape", "axis", "how"))
    calls = [((3, 4), 1, "max"), ((3, 4), 0, "max"), ([2, 6], 1, "min")]
    with compiles(3):
        for shape, axis, how in calls * 2:
            scale = random.random()
            expected = pool(x, shape, axis, how=how, scale=scale)
            assert_array_equal(kernel(x, shape, axis, how=how, scale=scale), expected)
    assert_array_equal(cloudpickle.loads(cloudpickle.dumps(kernel))(x, (6, 2)), pool(x, (6, 2)))
    with refused(TypeError, "hashable"):
        kernel(x, np.array([3, 4]))
    with refused(ValueError, "static names 'axes'"):
        kiln.jit(pool, static="axes")

    plus = kiln.jit(lambda x, k: np.copysign(x + k, k), static="k")
    assert [plus(np.ones(1), k)[0] for k in (0.0, -0.0, 0)] == [1, -1, 1]


def test_any_number_of_arguments(normal):
    total = kiln.jit(lambda first, *rest, **named: first + sum(rest) * named.get("scale", 1))
    a, b = normal(3), normal(3)
    assert_array_equal(total(a, b, 2), a + (b + 2))
    assert_array_equal(total(a, b, scale=a), a + b * a)
    assert total(a, out=b) is b
    assert_array_equal(b, a)


def test_dynamic_axes_of_a_staged_function(compiles):
    @kiln.jit(dynamic={"x": {0: "n"}})
    def scale(x):
        x[:, 1:] = x[:, 1:] * TABLE[1:]

    with compiles(1):
        for rows in 2, 9, 5:
            x = np.ones((rows, 6))
            scale(x)
            assert_array_equal(x[-1], [1, *TABLE[1:]])


class Layer:
    double = kiln.jit(lambda x: x * 2)

    def __init__(self):
        self.parameters, self.axis, self.seen = {"w": np.arange(3.0)}, 0, np.zeros(3)

    @kiln.jit
    def forward(self, x):
        self.seen[...] = self.seen + 1
        return self.scaled(x).sum(self.axis)

    def scaled(self, x):
        return x * self.parameters["w"]

    @kiln.jit
    def remember(self, x):
        self.last = x
        return x


def test_methods_see_their_instance_as_it_is(refused):
    layer, x = Layer(), np.ones((2, 3))
    assert layer.forward(x).tolist() == [0, 2, 4]
    layer.parameters["w"], layer.axis = np.ones(3), 1
    assert layer.forward(x).tolist() == [3, 3]
    assert layer.seen.tolist() == [2, 2, 2]
    assert pickle.loads(pickle.dumps(Layer.forward))(Layer(), x).tolist() == [0, 2, 4]
    assert_array_equal(layer.double(x), x * 2)
    with refused(TypeError, "self.last"):
        layer.remember(x)
