"""The back end of torch.compile, against eager PyTorch."""

import copy
import importlib.metadata
import logging
import os
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
tomllib = pytest.importorskip("tomllib")
from torch import nn  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten  # noqa: E402

from kiln._aten import backend, decompositions, groups, rewrite, rules  # noqa: E402


@pytest.fixture(autouse=True)
def afresh(caplog):
    caplog.set_level(logging.INFO, "kiln.torch")
    torch.compiler.reset()
    torch.manual_seed(0)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        convolution = nn.Conv2d(3, 8, 3, padding=1)
        self.see = nn.Sequential(convolution, nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(2))
        self.think = nn.Sequential(nn.Linear(512, 64), nn.LayerNorm(64), nn.GELU(), nn.Dropout())
        self.say = nn.Linear(32, 10)

    def forward(self, images, labels):
        value, gate = self.think(self.see(images).flatten(1)).chunk(2, -1)
        return functional.cross_entropy(self.say(value * functional.silu(gate)), labels)


def step(model, run, images, labels, autocast):
    torch.manual_seed(1)
    model.zero_grad()
    with torch.autocast("cpu", enabled=autocast):
        loss = run(images, labels)
    loss.backward()
    return [loss, *model.buffers(), *(parameter.grad for parameter in model.parameters())]


@pytest.mark.parametrize("autocast", [False, True])
def test_training_with_changing_batches(autocast, caplog):
    eager = Model()
    ours = copy.deepcopy(eager)
    compiled = torch.compile(ours, backend=backend, fullgraph=True)
    for size in (16, 9, 23):
        batch = torch.randn(size, 3, 16, 16), torch.randint(10, (size,)), autocast
        tolerance = {"rtol": 0.1, "atol": 0.05} if autocast else {"rtol": 1e-3, "atol": 1e-5}
        torch.testing.assert_close(
            step(ours, compiled, *batch), step(eager, eager, *batch), **tolerance
        )
    assert "one kernel" in caplog.text and "kiln says" not in caplog.text


@pytest.mark.parametrize(
    "layer",
    [
        *(nn.CELU(), nn.GLU(), nn.Hardswish(), nn.LogSigmoid(), nn.PReLU(), nn.Softplus()),
        *(
            nn.GroupNorm(2, 8),
            nn.InstanceNorm2d(8, affine=True),
            nn.RMSNorm(32),
            nn.PixelShuffle(2),
        ),
    ],
    ids=lambda layer: type(layer).__name__,
)
@pytest.mark.parametrize("loss", [nn.HuberLoss(), nn.BCEWithLogitsLoss()], ids=["huber", "bce"])
def test_common_layers_and_losses_leave_nothing_to_aten(layer, loss, caplog):
    def function(x):
        y = layer(x)
        return loss(y, torch.lerp(y.detach().sigmoid(), torch.ones_like(y), 0.3))

    x = torch.randn(4, 8, 32, 32, requires_grad=True)
    got, want = torch.compile(function, backend=backend)(x), function(x)
    gradients = (torch.autograd.grad(y * x.numel(), x) for y in (got, want))
    torch.testing.assert_close(
        (got, next(gradients)), (want, next(gradients)), rtol=1e-4, atol=1e-4
    )
    assert "one kernel" in caplog.text and "ATen" not in caplog.text, caplog.messages


def test_writes_views_and_strides_are_eager_s():
    def function(x, y):
        x[1:].mul_(2).add_(y[1:].exp().sin())
        z = (x.T * 3).tanh() + 1
        return z, z[2], x[0]

    x, y = torch.randn(200, 100), torch.randn(200, 100)
    ours, theirs = x.clone(), x.clone()
    got, want = torch.compile(function, backend=backend)(ours, y), function(theirs, y)
    torch.testing.assert_close((ours, *got), (theirs, *want), check_stride=True)
    assert got[1]._base is got[0] and got[2]._base is ours


@pytest.mark.parametrize("index", [-1, 50])
def test_a_bad_index_raises_eager_s_error(index):
    look_up = torch.compile(lambda i, t: functional.embedding(i, t).exp() * 2, backend=backend)
    with pytest.raises(IndexError, match="out of range in self"):
        look_up(torch.tensor([3, index]), torch.randn(50, 1000))


def test_the_package_names_the_back_end():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    target = project["entry-points"]["torch_dynamo_backends"]["kiln"]
    assert importlib.metadata.EntryPoint("kiln", target, "").load() is backend


def as_graphs(operation, sample):
    """The sample's results and gradients as graphs of its tensors: as it is, and decomposed."""
    leaves, tree = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [at for at, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def function(*tensors):
        given = dict(zip(places, tensors, strict=True))
        x, args, kwargs = tree_unflatten([given.get(*each) for each in enumerate(leaves)], tree)
        results = tree_leaves(operation.op(x, *args, **kwargs))
        losses = [y.cos().sum() for y in results if getattr(y, "requires_grad", False)]
        wanted = [x for x in tensors if x.requires_grad]
        return results, losses and torch.autograd.grad(losses, wanted, allow_unused=True)

    tensors = [leaves[at] for at in places]
    detached = [x.detach() for x in tensors]
    graph = make_fx(function, tracing_mode="fake")(*tensors)
    decomposed = make_fx(graph, decompositions.DECOMPOSITIONS, "fake")(*detached)
    return (
        graph,
        make_fx(torch.func.functionalize(decomposed), tracing_mode="fake")(*detached),
        detached,
    )


@pytest.mark.parametrize("dtype", [torch.float64, torch.int32, torch.bool], ids=str)
def test_rules_on_pytorch_s_own_samples(dtype, monkeypatch, caplog):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    monkeypatch.setattr(groups, "_FEWEST_OPERATIONS", 1)
    names = {name.split(".")[1].strip("_") for name in rules._RULES}
    names |= {"layer_norm", "batch_norm", "nll_loss", "cross_entropy", "max_pool2d", "where", "to"}
    names |= {
        "linalg.vector_norm",
        "instance_norm",
        "group_norm",
        "rms_norm",
        "logsigmoid",
        "prelu",
    }
    names |= {operation.overloadpacket.__name__ for operation in decompositions.DECOMPOSITIONS}
    names -= {"empty_like"}  # Its values are undefined.
    most = None if os.environ.get("KILN_TEST_FULL") == "1" else 6
    wrong, checked = [], 0
    for operation in op_db:
        name = operation.name.removeprefix("nn.functional.")
        if name not in names or dtype not in operation.supported_dtypes("cpu"):
            continue
        differentiates = dtype.is_floating_point and operation.supports_autograd
        samples = list(operation.sample_inputs("cpu", dtype, requires_grad=differentiates))
        for sample in samples[:: max(len(samples) // (most or len(samples)), 1)]:
            try:
                graph, decomposed, tensors = as_graphs(operation, sample)
            except RuntimeError:  # It depends on the data, or has no gradient.
                continue
            with torch.no_grad():
                want = graph(*copy.deepcopy(tensors))
                got = rewrite.with_kernels(decomposed)(*tensors)
            checked += 1
            try:
                torch.testing.assert_close(got, want, equal_nan=True)
            except AssertionError as error:
                wrong.append(f"{operation.name}: {sample.summary()}: {error}")
    wrong += [message for message in caplog.messages if "kiln says" in message]
    assert not wrong, "\n".join(wrong)
    assert checked > 100
