"""Races `torch.compile(backend="kiln")` against eager PyTorch and Inductor, on small models.

A step is inference, or a forward and a backward pass. Its time is in milliseconds on one thread,
and that of the first call in seconds, with Inductor's caches off.
"""

import functools
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

import kiln._aten
from timing import level_the_field, time_calls

Tensor = Any
Model = Callable[..., Tensor]


def mixer(x: Tensor, across: Tensor, up: Tensor, down: Tensor) -> Tensor:
    x = x + functional.gelu(functional.layer_norm(x, x.shape[-1:]).mT @ across).mT
    return x + functional.gelu(functional.layer_norm(x, x.shape[-1:]) @ up) @ down


def decoder(x: Tensor, qkv: Tensor, up: Tensor, down: Tensor) -> Tensor:
    q, k, v = (functional.rms_norm(x, x.shape[-1:]) @ qkv).view(8, 96, 3, 4, 32).unbind(2)
    distance = torch.arange(96)[:, None] - torch.arange(96)
    scores = torch.einsum("bihd,bjhd->bhij", q, k) / 32**0.5 - 0.1 * distance
    shares = scores.where(distance >= 0, -torch.inf).softmax(-1)
    x = x + torch.einsum("bhij,bjhd->bihd", shares, v).flatten(2)
    gate, value = (functional.rms_norm(x, x.shape[-1:]) @ up).chunk(2, -1)
    return x + (functional.silu(gate) * value) @ down


def residual(x: Tensor, first: Tensor, second: Tensor, squeeze: Tensor) -> Tensor:
    def layer(h: Tensor, weights: Tensor) -> Tensor:
        h = functional.conv2d(h, weights, padding=1)
        return functional.hardswish(functional.batch_norm(h, None, None, training=True))

    h = layer(layer(x, first), second)
    return x + h * (h.mean((2, 3)) @ squeeze).sigmoid()[..., None, None]


def recurrent(steps: Tensor, inward: Tensor, onward: Tensor) -> Tensor:
    state = steps[0]
    for x in (steps @ inward).unbind():
        (reset, keep, new), h = x.chunk(3, -1), (state @ onward).chunk(3, -1)
        candidate = torch.tanh(new + torch.sigmoid(reset + h[0]) * h[2])
        state = torch.lerp(candidate, state, torch.sigmoid(keep + h[1]))
    return state


def focal_loss(x: Tensor, truth: Tensor, head: Tensor) -> Tensor:
    logits, wanted = x @ head, (truth > 0).float()
    surprise = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    return ((1 - torch.exp(-surprise)) ** 2 * surprise).mean(-1)


# The shapes of the inputs, and of the weights.
MODELS: dict[Model, tuple[list[tuple[int, ...]], list[tuple[int, ...]]]] = {
    mixer: ([(16, 64, 96)], [(64, 64), (96, 192), (192, 96)]),
    decoder: ([(8, 96, 128)], [(128, 384), (128, 512), (256, 128)]),
    residual: ([(16, 24, 28, 28)], [(24, 24, 3, 3), (24, 24, 3, 3), (24, 24)]),
    recurrent: ([(12, 64, 64)], [(64, 192), (64, 192)]),
    focal_loss: ([(512, 32), (512, 1000)], [(32, 1000)]),
}


def step(model: Model, inputs: list[Tensor], weights: list[Tensor], trains: bool) -> list[Tensor]:
    with torch.set_grad_enabled(trains):
        y = model(*inputs, *weights)
    return [y, *torch.autograd.grad(y, weights, torch.ones_like(y))] if trains else [y]


def race(model: Model, trains: bool) -> tuple[dict[str, float], dict[str, float]]:
    """Each contender's time for a step, and for its first."""
    inputs = [torch.randn(shape) for shape in MODELS[model][0]]
    weights = [(0.1 * torch.randn(shape)).requires_grad_() for shape in MODELS[model][1]]
    torch.compiler.reset()
    ways = {
        "eager": model,
        "Inductor": torch.compile(model),
        "kiln": torch.compile(model, backend=kiln._aten.backend),
    }
    calls = {
        name: functools.partial(step, way, inputs, weights, trains) for name, way in ways.items()
    }
    first = {name: timeit.timeit(call, number=1) for name, call in calls.items()}
    for call in calls.values():
        for got, want in zip(call(), calls["eager"](), strict=True):
            assert (got - want).norm() <= 1e-3 * want.norm()
    times = time_calls([*calls.items()])
    return {name: times[name] / 1e3 for name in ways}, first


def main() -> None:
    level_the_field(1)
    torch.set_num_threads(1)
    torch.manual_seed(1)
    torch.compiler.config.force_disable_caches = True
    for backend in ("inductor", kiln._aten.backend):  # Their start is no model's cost.
        torch.compile(lambda x: x.sin() * 2, backend=backend)(torch.ones(9))
    print("| Step | eager | Inductor | kiln | Lead |\n|---|--:|--:|--:|--:|")
    leads, firsts = [], []
    for model in MODELS:
        for mode in ("inference", "training"):
            times, first = race(model, mode == "training")
            leads.append(min(times["eager"], times["Inductor"]) / times["kiln"])
            firsts.append(first)
            cells = (f"{figure:.2f}" for figure in [*times.values(), leads[-1]])
            print(f"| `{model.__name__}`, {mode} |", " | ".join(cells), "|", flush=True)
    print(f"The mean lead is {statistics.geometric_mean(leads):.2f}.")
    for name in ("Inductor", "kiln"):
        print(f"The median first call of {name}: {statistics.median(f[name] for f in firsts):.2f}")


if __name__ == "__main__":
    main()
