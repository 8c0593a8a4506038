import numpy as np
import pytest

import kiln

torch = pytest.importorskip("torch")

TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
double = kiln.compile("x + x")


@pytest.mark.parametrize("name", TYPES.split())
def test_tensors_give_tensors(name):
    dtype = getattr(torch, name)
    result = double(torch.arange(37).to(dtype))
    assert type(result) is torch.Tensor and result.dtype == dtype
    assert result.tolist() == (2 * torch.arange(37)).to(dtype).tolist()


def test_layouts_and_mixed_inputs():
    x = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)[1:]
    scaled, largest = kiln.compile("x * w, max(x)")(x, np.full(5, 2, np.float32))
    assert torch.equal(scaled, x * 2) and scaled.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(largest, x.max())
    assert torch.equal(double(x[:, :0]), x[:, :0])


def test_out_is_written_in_place():
    x, y = torch.randn(4, 6), torch.zeros(4, 12)
    out = y[:, ::2]
    assert double(x, out=out) is out
    assert torch.equal(y[:, ::2], x + x) and not y[:, 1::2].any()
    with torch.inference_mode():
        z = torch.ones(3)
        assert double(z, out=z).tolist() == [2, 2, 2]


def test_autograd_notices_an_overwritten_tensor():
    w, x = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (w * x).sum()
    double(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_parameters_work_only_where_autograd_is_off(refused):
    weight = torch.nn.Parameter(torch.ones(3))
    with refused(TypeError, "requires grad", "x.detach()"):
        double(weight)
    with torch.no_grad():
        double(weight, out=weight)
    assert weight.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("tensor", "word"),
    [
        (torch.ones(3, device="meta"), "x.cpu()"),
        (torch.ones(3, dtype=torch.complex64), "x.real"),
        (torch.ones(3, dtype=torch.complex64).conj().imag, "x.resolve_neg()"),
        (torch.ones(3).to_sparse(), "x.to_dense()"),
        (torch.ones(3, dtype=torch.float8_e5m2), "x "),
    ],
)
def test_unusable_tensors_get_advice(tensor, word, refused):
    with refused(TypeError, word):
        double(tensor)


def test_torch_types_in_traced_functions():
    narrowed = kiln.jit(lambda x: x.astype(torch.bfloat16))(torch.tensor([1.00390625, 3.0]))
    assert narrowed.dtype == torch.bfloat16 and narrowed.tolist() == [1, 3]
