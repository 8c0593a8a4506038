"""Kernels as steps of autograd, under its transforms and in torch.compile, against eager."""

import numpy as np
import pytest

import kiln

torch = pytest.importorskip("torch")

from torch.nn import functional  # noqa: E402

CASES = {
    "gelu(x * w + 0.5)": lambda x, w: functional.gelu(x * w + 0.5),
    "h = x + w; h, layer_norm(h) * w": lambda x, w: (x + w, functional.layer_norm(x + w, (5,)) * w),
    "softmax(x) @ w, argmax(x, 1)": lambda x, w: (x.softmax(-1) @ w, x.argmax(1)),
    "cumsum(x, 1)[:, ::-2] * max(w)": lambda x, w: x.cumsum(1).flip(1)[:, ::2] * w.max(),
    "sum(x[argtopk(x[:, 0], 2)] ** 2 * w)": lambda x, w: (x[x[:, 0].topk(2)[1]] ** 2 * w).sum(),
}


def leaves(rows=3, dtype=torch.float64):
    torch.manual_seed(rows)
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in ((rows, 5), (5,))]


def loss(results):
    results = results if isinstance(results, tuple) else (results,)
    return sum(y.sin().sum() for y in results if y.is_floating_point())


def with_gradients(function, inputs):
    results = function(*inputs)
    return results, torch.autograd.grad(loss(results), inputs)


@pytest.mark.parametrize("text", CASES)
def test_gradients_to_the_second_order_in_both_modes(text):
    kernel, inputs = kiln.compile(text), leaves()
    torch.testing.assert_close(with_gradients(kernel, inputs), with_gradients(CASES[text], inputs))
    assert torch.autograd.gradcheck(kernel, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(kernel, inputs, check_fwd_over_rev=True)


def test_complex_gradients():
    kernel = kiln.compile("exp(x * conj(w)), abs(x)")
    inputs = leaves(dtype=torch.complex128)
    assert torch.autograd.gradcheck(kernel, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(kernel, inputs)


@pytest.mark.parametrize("text", CASES)
def test_transforms(text):
    def transformed(function):
        def scalar(x, w):
            return loss(function(x, w))

        x, w = (leaf.detach() for leaf in leaves())
        batch = torch.stack([x, 2 * x, -x], 1)
        return (
            torch.func.vmap(function, (1, None))(batch, w),
            torch.func.vmap(torch.func.grad(scalar, 1), (1, None))(batch, w),
            torch.func.jvp(scalar, (x, w), (x.cos(), w.cos())),
            torch.func.hessian(scalar, 1)(x, w),
            torch.func.grad(lambda y: scalar(x, w) * y)(torch.tensor(2.0)),
        )

    torch.testing.assert_close(transformed(kiln.compile(text)), transformed(CASES[text]))


def test_numbers_defaults_constants_and_other_arrays():
    table = np.arange(5.0)

    @kiln.jit(static="power", dynamic={"x": {0: "rows"}})
    def function(x, w, rate, shift, power, mask=None, axis=-1):
        assert mask is None
        return np.sum(rate * x**power * w * table + shift, axis)

    def eager(x, w):
        return (0.5 * x**3 * w * torch.arange(5) + 1).sum(-1)

    for rows in (3, 8):
        got = with_gradients(lambda x, w: function(x, w, 0.5, np.ones(5), power=3), leaves(rows))
        torch.testing.assert_close(got, with_gradients(eager, leaves(rows)))


def test_one_tensor_twice_and_one_that_needs_no_gradient():
    x, w = leaves(dtype=torch.bfloat16)
    product = kiln.compile("a * b")
    (product(x, x) + product(b=w.detach(), a=x)).sum().backward()
    torch.testing.assert_close(x.grad, 2 * x + w, rtol=0.02, atol=0.02)
    assert w.grad is None and "a[" in product.dump("plan", x, w)


def test_a_changed_input_and_a_write_are_refused(refused):
    x, w = leaves()
    square, y = kiln.compile("x * x"), x + 1
    result = square(y)
    y += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()
    for source, out in ((w, torch.empty_like(w)), (w.detach(), w)):
        with refused(TypeError, "requires grad", "out"):
            square(source, out=out)
    with refused(TypeError, "takes (x)"):
        square(x, y=w)


@pytest.mark.parametrize("backend", ["eager", "aot_eager", "kiln"])
@pytest.mark.parametrize("text", CASES)
def test_inside_a_whole_graph(text, backend):
    from kiln import _aten

    torch.compiler.reset()
    kernel, shift = kiln.compile(text), kiln.jit(lambda x, by: x + by)
    compiled = torch.compile(
        lambda x, w: kernel(shift(x.cos(), by=0.25), w=w * 2),
        backend=_aten.backend if backend == "kiln" else backend,
        fullgraph=True,
    )
    for rows in range(3, 14):  # More than it would compile one by one.
        want = with_gradients(lambda x, w: CASES[text](x.cos() + 0.25, w * 2), leaves(rows))
        torch.testing.assert_close(with_gradients(compiled, leaves(rows)), want)


def test_a_length_that_a_kernel_derives_is_compiled_anew():
    torch.compiler.reset()
    kernel = kiln.compile("x[:6], diff(x, axis=0)")
    compiled = torch.compile(lambda x: kernel(x + 1), backend="aot_eager", fullgraph=True)
    for rows in (9, 8, 4):
        x = torch.randn(rows, 2)
        torch.testing.assert_close(compiled(x), (x[:6] + 1, x.diff(dim=0)))


def test_the_graph_breaks_at_a_kernel_that_writes_or_is_refused(refused):
    torch.compiler.reset()

    @kiln.jit
    def clear(x):
        x[0] = 0

    def function(x):
        y = x + 1
        clear(y)
        return y * 2

    assert torch.compile(function, backend="aot_eager")(torch.ones(2)).tolist() == [0, 4]
    add = kiln.compile("a + b")
    with refused(ValueError, "broadcast"):
        torch.compile(lambda x: add(x, x[1:]), backend="aot_eager")(torch.ones(4))
