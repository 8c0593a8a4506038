"""Windows, shapes, bits and products, as text and as NumPy's own functions on traced values."""

import math
import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import kiln

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")
NAMES = {**{name: getattr(np, name) for name in np.__all__}, "f32": np.float32}
NAMES["sliding_window_view"] = sliding_window_view
generator = np.random.default_rng(0)
INPUTS = {
    name: generator.integers(-9, 10, shape).astype(np.float64)
    for name, shape in dict(
        x=(5, 7), y=(7, 4), t=(3, 5, 7), v=7, s=(4, 4), one=(1, 3), c=()
    ).items()
}
INPUTS |= dict(i=np.array([[2], [-1], [0]]), j=np.array([1, 4, -5, 0], np.int8))
INPUTS |= dict(b=generator.integers(0, 256, (3, 16), np.uint8), far=np.arange(-20, 20, 3))

LINEAR = [
    *(f'pad(x, {width}, mode="{mode}")' for mode in MODES for width in ("1", "((0, 3), (2, 0))")),
    *(f'pad(x, (11, 30), mode="{mode}")' for mode in MODES),
    *(f'pad(one, 3, mode="{mode}")' for mode in MODES),
    *(
        f'sliding_window_view(pad(x, 2, "{mode}"), (3, 4))[::2, 1::3].sum(axis=(2, 3))'
        for mode in MODES
    ),
    'pad(pad(x, 2, "reflect")[::-1], 3, "wrap").T',
    "pad(x, 1, constant_values=c)",
    "pad(x, (2, 1), constant_values=((c, 0), (0, 2 * c)))",
    "sliding_window_view(x, (2, 3))",
    "sliding_window_view(x, 6, axis=-1)",
    "sliding_window_view(x, (2, 3), axis=(1, 1))",
    "sliding_window_view(t, (5, 1), axis=(2, 0))[:, :, ::-1, ::2]",
    "sliding_window_view(sliding_window_view(v, 4), (2, 2))",
    "sliding_window_view(x, (2, 3))[::2, ::-3]",
    "sliding_window_view(pad(t, 4), (7, 5), axis=(2, 1))[:, 1::3, ::2, ::3, ::-2]",
    "moveaxis(sliding_window_view(t, 4, 2), 3, 0)[1:, :, 2, ::2]",
    "sliding_window_view(v, 3)[2]",
    "diagonal(sliding_window_view(v, 4))",
    "roll(x, 3)",
    "roll(x, (1, -9), axis=(0, 1))",
    "roll(t, 2, axis=(0, 2))",
    "repeat(x, 3)",
    "repeat(x, 2, axis=0)",
    "tile(x, (2, 1, 3))",
    "tile(t, 2)",
    "squeeze(expand_dims(x, (0, -1)), 0)",
    "squeeze(one)",
    "swapaxes(t, 0, -1)",
    "moveaxis(t, (0, 1), (2, 0))",
    "ravel(x.T)",
    "diagonal(s)",
    "diagonal(t, -1, 2, 0)",
    "diagonal(x, 3)",
    "diagonal(x, 9)",
    "diff(x)",
    "diff(t, 2, 1, c, t)",
    "tril(t, 1)",
    "triu(v, -2)",
    "x @ y",
    "t @ y",
    "v @ y",
    "t @ v",
    "dot(x, swapaxes(t, 1, 2))",
    "dot(c, x)",
    "vecdot(t, x)",
    "vecdot(y, v, axis=0)",
    "outer(x, v)",
    "tensordot(t, x)",
    "tensordot(t, y, 1)",
    "tensordot(t, x, ((2, 1), (1, 0)))",
    'einsum("ij,jk,kl", x, y, s)',
    'einsum("...j, ij -> i...", t, x)',
    'einsum("ii", s)',
    'einsum("ii,ji->ij", s, y)',
    'einsum("bA", x)',
]
OTHERS = [
    "pad(b, 2, constant_values=(7, 255))",
    "pad(x[:0], 1, constant_values=-inf)",
    "diff(x > 0)",
    "x[:, j]",
    "x[i, j]",
    "t[i, :, j]",
    "t[:, i, j]",
    "t[1, :, j]",
    "t[None, ..., 2, j]",
    "t[i, j, j[::-1]][::2]",
    'pad(v, 9, "symmetric")[far]',
    'take(x, far, axis=1, mode="clip")',
    'take(x, far, mode="wrap")',
    'take(v, b, mode="wrap")',
    'take(v, -30, mode="wrap")',
    "bitwise_count(b)",
    "bitwise_count(far)",
    "b.view(uint32)",
    "(b + 1).view(int16).view(uint64)",
    "b[::-1, 3:11].view(float64).view(int64)",
    "b[i].view(int32)",
    "x.view(int8)",
    "far.view(uint32)",
    "zeros_like(x) + ones_like(j, float64)[0] + full_like(x, 0.1)",
    "full_like(b, 7)",
]
TEXT_ONLY = [
    "zeros((2, 7)) + ones(7) + full((2, 1), 0.1) * v",
    "full((2, 7), v)",
    "ones(3, uint8)",
    "eye(5, 7, 1) * x",
    "eye(3, dtype=int16)",
    "linspace(0.1, 0.7, 7) + v",
    "linspace(v, 3, 4, False)",
    "linspace(2, 3, 1) + c",
    "linspace(-5, 5, 5, dtype=int32)",
]


def in_numpy(text, inputs):
    return eval(text, NAMES, inputs)


def inputs_of(text):
    return {name: INPUTS[name] for name in kiln.compile(text).inputs}


@pytest.mark.parametrize("text", LINEAR + OTHERS + TEXT_ONLY)
def test_text_means_what_it_does_in_numpy(text):
    got, want = kiln.compile(text)(**inputs_of(text)), in_numpy(text, INPUTS)
    np.testing.assert_allclose(got, want, rtol=1e-15 if "linspace" in text else 0, strict=True)


@pytest.mark.parametrize("text", LINEAR + OTHERS)
def test_numpys_functions_trace(text):
    inputs = inputs_of(text)
    kernel = kiln.jit(eval(f"lambda {', '.join(inputs)}: {text}", NAMES))
    np.testing.assert_array_equal(kernel(**inputs), in_numpy(text, INPUTS), strict=True)


@pytest.mark.parametrize("text", LINEAR)
def test_gradients_are_the_transposed_maps(text):
    inputs = inputs_of(text)
    value = in_numpy(text, inputs)
    dy = generator.integers(-9, 10, value.shape).astype(np.float64)
    for name, x in inputs.items():
        steps = np.eye(x.size).reshape(x.size, *x.shape)
        want = [((in_numpy(text, inputs | {name: x + step}) - value) * dy).sum() for step in steps]
        got = kiln.compile(f"grad({text}, {name}, dy)")(**inputs, dy=dy)
        np.testing.assert_array_equal(got, np.reshape(want, x.shape))


def test_a_second_derivative_flows_through_windows():
    text = 'g = grad(sliding_window_view(pad(v, 2, "reflect"), 3) ** 2, v); grad(g, v)'
    copies = np.bincount(sliding_window_view(np.pad(np.arange(7), 2, "reflect"), 3).ravel())
    np.testing.assert_array_equal(kiln.compile(text)(INPUTS["v"]), 2 * copies)


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ("i1", "u1", "i4"),
        ("u2", "i2", "i4"),
        ("?", "?", "i8"),
        ("u4", "u1", "u8"),
        ("f2", "i1", "f2"),
    ],
)
def test_the_type_of_a_product(a, b, result):
    x, y = np.full((2, 3), 100).astype(a), np.full(3, 100).astype(b)
    want = (x.astype(np.int64) @ y.astype(np.int64)).astype(result)
    np.testing.assert_array_equal(kiln.compile("x @ y")(x, y), want, strict=True)


def test_wider_elements_are_loaded_whole_where_their_bytes_are_neighbours():
    kernel, b = kiln.compile("b.view(u32) + 1"), INPUTS["b"]
    assert "<<" not in kernel.dump("plan", b)
    for bytes_ in (b, b[:, ::-1], b[:, 1::2], np.asfortranarray(b)):
        np.testing.assert_array_equal(kernel(bytes_), bytes_.copy("C").view(np.uint32) + 1)


def test_the_new_names_can_still_be_inputs():
    kernel = kiln.compile("pad(pad, 1) * dot + view")
    assert list(kernel.inputs) == ["pad", "dot", "view"]
    np.testing.assert_array_equal(kernel(np.ones(1), 2, 3), [3, 5, 3])


def test_a_word_is_not_taken_for_a_variable():
    x, nan = np.ones((2, 3, 2)), "unrelated"  # noqa: F841
    np.testing.assert_array_equal(kiln.evaluate('einsum("nan", x)'), [2, 2, 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pad(x, -1)", "width -1 is negative"),
        ("pad(x, 1.5)", "a width of pad must be an integer"),
        ("pad(x, (1, 2, 3))", "not 3 numbers"),
        ("pad(t, ((1, 1), (2, 2)))", "has 2 pairs, but t .* has 3 axes"),
        ('pad(x, 1, mode="mirror")', '"symmetric" or "wrap", not the word "mirror"'),
        ('pad(x, 1, "edge", 3)', "only for the mode"),
        ('pad(x[:0], 1, "edge")', "is empty"),
        ("pad(x, 1, constant_values=v)", "tensors of rank 0"),
        ("pad(b, 1, constant_values=300)", "300 does not fit u8"),
        ("pad(v, 2 ** 62)", "too long"),
        ("sliding_window_view(x, 3)", "for each of 2 axes"),
        ("sliding_window_view(x, (6, 2))", "window of 6 is longer than axis 0 of x"),
        ("sliding_window_view(v, -1)", "negative"),
        ('take(v, j, mode="edge")', '"raise", "clip" or "wrap"'),
        ("repeat(v, j)", "must be an integer written in the kernel"),
        ("squeeze(x, 0)", "its length is not 1"),
        ("b[:, :3].view(u16)", "3 bytes"),
        ("x @ x", "axis 1 of x .* with axis 0 of x .* 7 and 5"),
        ("one.T @ x", "1 and 5"),
        ("c @ x", "rank 1 or more"),
        ('einsum("ij,jk", x)', "for 2 operands"),
        ('einsum("i", x)', "do not suit"),
        ('einsum("ii", one)', "1 and 3"),
        ('einsum("ij->k", x)', "'k' is in no operand"),
        ('einsum("i2", x)', "subscripts are letters"),
        ('x + "edge', "quotes must close"),
        ('x + "edge"', 'not the word "edge"'),
        ("x[j, far]", "cannot broadcast"),
    ],
)
def test_errors_name_the_cause(text, cause):
    with pytest.raises(kiln.Error, match=cause):
        kiln.compile(text)(**inputs_of(text))


@pytest.mark.parametrize("text", ["diagonal(x)", "x.T.view(u8)"])
def test_a_dynamic_axis_is_refused_by_name(text):
    with pytest.raises(kiln.Error, match=r"axis \d of .* it is dynamic"):
        kiln.compile(text, dynamic={"x": {0: "n"}})(INPUTS["x"])


@pytest.mark.parametrize(
    "text",
    [
        'sliding_window_view(pad(x, ((0, 0), (2, 2)), "reflect"), 3, axis=1).max(axis=2)',
        "diagonal(tril(x @ x.T) + eye(x.shape[0]))",
        'take(x, arange(-9, 9), axis=0, mode="wrap")',
        "ones((x.shape[0], 1)) * x",
    ],
)
def test_other_work_takes_a_dynamic_axis(text):
    kernel = kiln.compile(text, dynamic={"x": {0: "n"}})
    for x in (INPUTS["x"], INPUTS["x"][:1], INPUTS["t"].reshape(-1, 7)):
        np.testing.assert_array_equal(kernel(x), in_numpy(text, {"x": x}))


def test_einsum_takes_its_operands_in_a_cheap_order():
    random = np.random.default_rng(1)
    a, b, v = (random.normal(size=shape) for shape in [(30, 20), (20, 10), (10,)])
    kernel = kiln.compile('einsum("ij,jk,k", a, b, v), einsum("k,ij,jk->ji", v, a, b)')
    chain, spread = kernel(a=a, b=b, v=v)
    np.testing.assert_allclose(chain, a @ b @ v)
    np.testing.assert_allclose(spread, (a * (b @ v)).T)
    shapes = re.findall(r"f64 (\S+) = multiply", kernel.dump("graph", a=a, b=b, v=v))
    assert max(math.prod(map(int, shape.split("x"))) for shape in shapes) == a.size


@pytest.mark.parametrize(("batch", "columns", "depth"), [(130, 16, 64), (500, 8, 32)])
def test_a_long_product_whose_operand_is_reduced_along_the_same_axis(target, batch, columns, depth):
    random = np.random.default_rng(0)
    a = random.normal(size=(batch, depth, columns)).transpose(0, 2, 1)
    b = random.normal(size=(batch, 3, depth))
    got = kiln.compile("einsum('ijn,ikn->jk', a * sum(a, -1, True), b)", target=target)(a=a, b=b)
    want = np.einsum("ijn,ikn->jk", a * a.sum(-1, keepdims=True), b)
    np.testing.assert_allclose(got, want, atol=1e-9)


@pytest.mark.parametrize("columns", [9, 12, 30])
def test_a_product_of_many_joined_columns(run, columns):
    x = np.random.default_rng(0).normal(size=(16, columns))
    joined = ", ".join(f"x[:, {at}] * {at + 2}" for at in range(columns))
    y = x * (np.arange(columns) + 2)
    np.testing.assert_allclose(run(f"y = stack([{joined}], 1); y.T @ y", x=x), y.T @ y, atol=1e-9)
