import numpy as np
import pytest

import kiln

torch = pytest.importorskip("torch")
forward_ad = torch.autograd.forward_ad
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx
FakeTensorMode = pytest.importorskip("torch._subclasses").FakeTensorMode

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


def test_a_parameter_can_be_written_where_autograd_is_off():
    weight = torch.nn.Parameter(torch.ones(3))
    with torch.no_grad():
        double(weight, out=weight)
    assert weight.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("tensor", "word"),
    [
        (torch.ones(3, device="meta"), "x.cpu()"),
        (torch.ones(3, dtype=torch.complex64).conj(), "x.resolve_conj()"),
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


def test_the_version_moves_only_when_a_tensor_is_written(refused):
    x, out = torch.ones(3), torch.zeros(3)
    double.dump("plan", x, out=out)
    with refused(ValueError, "shape"):
        double(torch.ones(4), out=out)
    with refused(IndexError):
        kiln.compile("sum(x, 5)")(x, out=out)
    with refused(ValueError, "overlap"):
        kiln.compile("x, -x")(x, out=(out, out))
    assert (x._version, out._version, double(x)._version) == (0, 0, 0)
    double(x, out=out)
    with refused(IndexError):
        kiln.compile("x[i]")(x, torch.tensor([0, 1, 9]), out=out)
    assert (x._version, out._version) == (0, 2)


def test_foreach_moves_every_version():
    tensors = [torch.ones(3), torch.ones(2, 2)]
    double.foreach(tensors, out=tensors)
    assert [(x._version, x.sum()) for x in tensors] == [(1, 6), (1, 8)]


def test_calls_on_tensors_take_pytorch_s_threads(python):
    script = """if True:
        import glob, os, torch, kiln
        def names():
            return [open(name).read().strip() for name in glob.glob("/proc/self/task/*/comm")]
        kernel, x = kiln.compile("sum(exp(x), 1)", threads=3), torch.randn(2000, 1000)
        torch.set_num_threads(1)
        before, alone = len(names()), kernel(x)
        assert len(names()) == before
        torch.set_num_threads(3)
        assert torch.equal(kernel(x), alone)
        assert ("kiln" not in names()) == torch.backends.openmp.is_available()
        if os.fork() == 0:
            os._exit(kernel(x).tolist() != alone.tolist())
        assert os.wait()[1] == 0
    """
    python("-c", script)


def test_a_child_of_a_fork_may_be_the_first_to_call_a_kernel(python):
    script = """if True:
        import os, signal, torch, kiln
        torch.set_num_threads(2)
        kernel, x = kiln.compile("sum(exp(x), 1)", threads=2), torch.randn(2000, 1000)
        want = x.exp().sum(1)[-1].item()  # This starts OpenMP's threads, which the child lacks.
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(abs(kernel(x)[-1].item() - want) > 0.1)
        assert os.wait()[1] == 0
    """
    python("-c", script)


def test_a_bfloat16_output_through_dlpack():
    class Foreign:
        tensor = torch.zeros(2, dtype=torch.bfloat16)
        __dlpack__, __dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    double(torch.ones(2, dtype=torch.bfloat16), out=Foreign())
    assert Foreign.tensor.tolist() == [2, 2]


class Doubling(torch.nn.Module):
    def forward(self, x):
        return double(x) + 1


def under(mode):
    def call(x):
        with mode():
            return double(x)

    return call


class Watching(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return function(*args, **(kwargs or {}))


class Logged(torch.Tensor):
    @classmethod
    def __torch_function__(cls, *args, **kwargs):
        return super().__torch_function__(*args, **kwargs)


def freed(x):
    tail = x[1:]
    x.untyped_storage().resize_(0)
    return double(tail)


UNSEEN = [
    ("torch.jit.trace", lambda x: torch.jit.trace(Doubling(), x)),
    ("torch.fx", lambda x: torch.fx.symbolic_trace(Doubling())),
    ("Proxy", lambda x: make_fx(Doubling())(x)),
    ("tracer", lambda x: make_fx(Doubling(), pre_dispatch=True)(x)),
    ("tracer", lambda x: torch.export.export(Doubling(), (x,), strict=False)),
    ("FakeTensorMode", under(FakeTensorMode)),
    ("FakeTensor", lambda x: double(FakeTensorMode().from_tensor(x))),
    ("Watching", under(Watching)),
    ("functionalize", torch.func.functionalize(double)),
    ("__torch_function__", lambda x: double(x.as_subclass(Logged))),
    ("quantized", lambda x: double(torch.quantize_per_tensor(x, 0.5, 0, torch.qint8))),
    ("nested", lambda x: double(torch.nested.nested_tensor([x, x[:1]]))),
    ("Nested", lambda x: double(torch.nested.nested_tensor([x, x[:1]], layout=torch.jagged))),
    ("conjugate", lambda x: double(x.to(torch.complex64).conj())),
    ("no storage", lambda x: double(torch._efficientzerotensor(3))),
    ("no storage", freed),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("word", "use"), UNSEEN)
def test_what_cannot_see_into_a_kernel_is_refused(word, use, refused):
    if word == "torch.jit.trace" and not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch no longer has it")
    with refused(TypeError, word):
        use(torch.ones(3))


@pytest.mark.filterwarnings("error::UserWarning")
def test_torch_compile_calls_the_kernel_between_its_graphs():
    traced = kiln.jit(lambda x: np.add(x, x))

    def twice(x):
        y = traced(x + 1)
        double(y, out=y)
        return y - 1

    compiled = torch.compile(twice, backend="aot_eager")
    for x in torch.ones(3), torch.arange(3.0), torch.arange(5.0):
        assert torch.equal(compiled(x), 4 * x + 3)


@pytest.mark.filterwarnings("ignore")
def test_evaluate_reads_no_stale_variable_under_torch_compile(refused):
    def by_frame(x):
        x = x + 1
        return kiln.evaluate("x * 2")

    def by_keyword(x):
        return kiln.evaluate("x * 2", x=x + 1) + kiln.evaluate("y * 2", {"y": x})

    with refused(TypeError, "torch.compile"):
        torch.compile(by_frame, backend="eager")(torch.ones(2))
    assert torch.compile(by_keyword, backend="eager")(torch.ones(2)).tolist() == [6, 6]


def test_a_custom_op_makes_a_kernel_traceable():
    @torch.library.custom_op("kiln_test::double", mutates_args=())
    def operation(x: torch.Tensor) -> torch.Tensor:
        return double(x)

    assert make_fx(lambda x: operation(x))(torch.ones(2))(torch.arange(2.0)).tolist() == [0, 2]


def test_harmless_modes_and_subclasses_work():
    class Tagged(torch.Tensor):
        pass

    x = torch.ones(2)
    with torch.device("meta"):
        assert double(x).tolist() == [2, 2]
    with forward_ad.dual_level():
        assert double(x.as_subclass(Tagged)).tolist() == [2, 2]
