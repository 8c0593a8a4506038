"""PyTorch's functions and methods on traced values, against the same code on tensors."""

import pytest
from fuse_harness import function_of

import kiln

torch = pytest.importorskip("torch")

from torch.nn import functional as F  # noqa: E402

FUNCTIONS = [
    lambda x, w, i: torch.sigmoid(x) * torch.tanh(x).abs().sqrt() + x.exp().clamp(max=2),
    lambda x, w, i: (x.sum(dim=-1, keepdim=True), torch.mean(x, dim=(0, 2)), x.amax(dim=1)),
    lambda x, w, i: (x.var(dim=-1), torch.std(x, 1), x.std(dim=0, unbiased=False)),
    lambda x, w, i: (*x.max(dim=1), x.argmin(dim=2, keepdim=True), torch.min(x, w[0])),
    lambda x, w, i: (F.softmax(x, dim=-1), x.log_softmax(1), torch.logsumexp(x, 0)),
    lambda x, w, i: F.layer_norm(x, (6,), w[0], w[1]) + F.rms_norm(x, (6,)) + F.normalize(x, dim=1),
    lambda x, w, i: F.gelu(F.linear(x, w, w[:, 0]), approximate="tanh") + F.elu(x @ w.T),
    lambda x, w, i: (F.cross_entropy(x[0], i), F.embedding(i, w), F.mse_loss(x[0], x[1])),
    lambda x, w, i: torch.cat([*x.chunk(2, dim=-1)[::-1], x.unsqueeze(0)[0]], dim=2).flatten(1),
    lambda x, w, i: (x.view(-1, 3).t(), x.transpose(0, 2).contiguous(), x.permute(1, 0, 2)),
    lambda x, w, i: (x.to(torch.float64) / 3, x.bfloat16().exp().float(), torch.where(x > 0, x, 1)),
    lambda x, w, i: (x.cumsum(dim=1), *torch.topk(x, 2), *x.sort(dim=0), F.pad(x, (1, 2, 0, 1))),
    lambda x, w, i: x[0].gather(1, i[:, None]) + x.masked_fill(x < 0, -1).norm(dim=-1)[0, :, None],
    lambda x, w, i: torch.einsum("abc,dc->dab", x, w) + torch.div(i, 2)[0] + x.dim(),
    lambda x, w, i: (w.index_select(0, i), torch.index_select(x, 2, i)),
    lambda x, w, i: F.scaled_dot_product_attention(x, x, x, is_causal=True),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_they_mean_what_they_do_on_tensors(function):
    torch.manual_seed(0)
    inputs = torch.randn(3, 4, 6), torch.randn(5, 6), torch.tensor([4, 0, 2, 2])
    torch.testing.assert_close(kiln.jit(function)(*inputs), function(*inputs))


@pytest.mark.parametrize("view", ["x.permute(1, 0)", "x.view(-1)", "x.chunk(2)[0]", "x.float()"])
def test_a_write_is_refused_where_a_view_would_show_it(view, refused):
    for body in f"{view}[0] = 1; return x + 1", f"v = {view}; x[0] = 1; return v + 1":
        with refused(TypeError, ".copy()"):
            kiln.jit(function_of("x", body))(torch.zeros(2, 3))
    copying = function_of("x", f"v = {view}.clone(); v[0] = 1; return v, x + 1")
    torch.testing.assert_close(kiln.jit(copying)(torch.zeros(2, 3)), copying(torch.zeros(2, 3)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, u: (torch.eq(u, -1), torch.gt(u, 300), torch.lt(u, 45), torch.ge(u.bool(), 1)),
        lambda x, u: (x[2:].to(torch.uint8), x[2:].to(torch.int8), (x[2:] * 200).to(torch.int16)),
        lambda x, u: (torch.pow(x, 0.5), torch.pow(x, -0.5), torch.pow(x, 1.5)),
    ],
    ids=["comparisons", "conversions", "roots"],
)
def test_values_at_the_edges(function):
    x = torch.tensor([-torch.inf, torch.inf, -0.0, -1.5, 300.7])
    u = torch.tensor([0, 44, 45, 255], dtype=torch.uint8)
    torch.testing.assert_close(kiln.jit(function)(x, u), function(x, u), equal_nan=True)


def test_with_numbers_gradients_and_a_dynamic_axis(compiles):
    def function(x, rate):
        return torch.mul(F.silu(x), rate).softmax(dim=0).mean(dim=-1)

    kernel = kiln.jit(function, dynamic={"x": {0: "rows"}})
    with compiles(1):
        for rows in (3, 50):
            x = torch.randn(rows, 4, dtype=torch.float64)
            torch.testing.assert_close(kernel(x, 0.1), function(x, 0.1), rtol=1e-12, atol=0)
    assert torch.autograd.gradcheck(lambda x: kernel(x, 0.1), x.requires_grad_())


@pytest.mark.parametrize(
    ("function", "word"),
    [
        (lambda x: torch.fft.fft(x), "fft"),
        (lambda x: x.add_(1), "add_"),
        (lambda x: x.chunk(2), "dynamic axis"),
        (lambda x: torch.add(x, torch.ones(4)), "add a parameter"),
    ],
)
def test_the_rest_is_refused_by_name(function, word, refused):
    with refused(TypeError, word):
        kiln.jit(function, dynamic={"x": {0: "n"}})(torch.ones(4))
