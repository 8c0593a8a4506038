"""The cost of a call on small tensors, and of AdamW over many, beside PyTorch's own."""

import timeit
from collections.abc import Callable

import torch

import kiln

ADAMW = """
    m1 = 0.9 * m + 0.1 * g
    v1 = 0.999 * v + 0.001 * g * g
    step = m1 / (1 - 0.9**t) / (sqrt(v1 / (1 - 0.999**t)) + 1e-8)
    p * (1 - rate * 0.01) - rate * step, m1, v1"""


def show(title: str, calls: dict[str, Callable[[], object]], number: int) -> None:
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(20):
        for name, call in calls.items():
            best[name] = min(best[name], timeit.timeit(call, number=number) / number)
    print(f"{title}:", ", ".join(f"{name} {1e6 * time:.2f} µs" for name, time in best.items()))


def calls() -> None:
    x, y, double = torch.ones(16), torch.ones(16), kiln.compile("x + x")
    with_out = {"kiln": lambda: double(x, out=y), "PyTorch": lambda: torch.add(x, x, out=y)}
    show("with out", with_out, 5000)
    show("a new result", {"kiln": lambda: double(x), "PyTorch": lambda: x + x}, 5000)


def adamw(count: int = 1000) -> None:
    theirs = [torch.nn.Parameter(torch.randn(64 << at % 4)) for at in range(count)]
    p, g = [each.detach().clone() for each in theirs], [torch.randn_like(each) for each in theirs]
    for parameter, gradient in zip(theirs, g, strict=True):
        parameter.grad = gradient
    m, v = ([torch.zeros_like(each) for each in p] for _ in range(2))
    optimiser, kernel = torch.optim.AdamW(theirs, fused=True), kiln.compile(ADAMW)

    def step() -> None:
        kernel.foreach(p=p, g=g, m=m, v=v, t=1, rate=1e-3, out=(p, m, v))

    step()
    optimiser.step()
    torch.testing.assert_close(p, theirs)
    show(f"AdamW over {count} tensors", {"kiln": step, "PyTorch, fused": optimiser.step}, 3)


if __name__ == "__main__":
    torch.set_num_threads(1)
    calls()
    adamw()
