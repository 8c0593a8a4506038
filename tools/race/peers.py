"""The peers that run a kernel's own text, each given its best chance at it."""

import ast
import ctypes
import functools
import math
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import native
from workload import Arrays, Call, Workload, bf16, f16, f32

# Gives None if it cannot express the workload. It raises ImportError if it is not installed.
Contender = Callable[[Workload, Arrays, int], Call | None]

TYPE_NAMES = {"i8": "int8", "f16": "float16", "f32": "float32"}


def python_function(text: str, inputs: Arrays, library: Any, **extra: Any) -> Callable[..., Any]:
    """Kernel text is Python's syntax, so it runs on any library that has the functions."""
    *assignments, result = (ast.unparse(statement) for statement in ast.parse(text).body)
    scope: dict[str, Any] = {name: getattr(library, name, None) for name in names_in(text)}
    scope |= {short: getattr(library, name) for short, name in TYPE_NAMES.items()}
    scope |= {"inf": math.inf, **extra}
    exec(f"def kernel({', '.join(inputs)}): {'; '.join([*assignments, 'return ' + result])}", scope)
    function: Callable[..., Any] = scope["kernel"]
    return function


def names_in(text: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}


def norms(library: Any) -> Mapping[str, Callable[[Any], Any]]:
    def rms_norm(x: Any) -> Any:
        h = x.astype(f32) if x.dtype in (f16, bf16) else x
        return (h * (1 / library.sqrt((h * h).mean(-1, keepdims=True) + 1e-5))).astype(x.dtype)

    return {"rms_norm": rms_norm, "layer_norm": lambda x: rms_norm(x - x.mean(-1, keepdims=True))}


def numpy(workload: Workload, inputs: Arrays, threads: int) -> Call:
    from scipy import special

    function = python_function(
        workload.kernel,
        inputs,
        np,
        erf=special.erf,
        softmax=special.softmax,
        log_softmax=special.log_softmax,
        relu=lambda x: np.maximum(x, 0),
        sigmoid=lambda x: 1 / (1 + np.exp(-x)),
        silu=lambda x: x / (1 + np.exp(-x)),
        gelu=lambda x: x * special.ndtr(x),
        gelu_tanh=lambda x: 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))),
        **norms(np),
    )
    return functools.partial(function, *inputs.values())


def numexpr(workload: Workload, inputs: Arrays, threads: int) -> Call | None:
    import numexpr

    numexpr.set_num_threads(threads)
    try:
        out = numexpr.evaluate(workload.kernel, inputs)
    except Exception:  # It has no one class for what its language lacks.
        return None
    if out.ndim == 0:  # It cannot write a full reduction to `out`.
        return None
    return lambda: numexpr.evaluate(workload.kernel, inputs, out=out)


def tensor_of(x: np.ndarray, device: str) -> Any:
    import torch

    return torch.from_numpy(x.view(np.uint8)).view(getattr(torch, x.dtype.name)).to(device)


def torch_eager(
    workload: Workload, inputs: Arrays, threads: int, device: str = "cpu"
) -> "functools.partial[Any]":
    import torch
    from torch.nn import functional

    torch.set_num_threads(threads)
    function = python_function(
        workload.kernel.replace(".astype(", ".to("),
        inputs,
        torch,
        max=torch.amax,
        var=functools.partial(torch.var, correction=0),
        silu=functional.silu,
        gelu=functional.gelu,
        gelu_tanh=functools.partial(functional.gelu, approximate="tanh"),
        layer_norm=lambda x: functional.layer_norm(x, x.shape[-1:]),
        rms_norm=lambda x: functional.rms_norm(x, x.shape[-1:], eps=1e-5),
    )
    return functools.partial(function, *(tensor_of(x, device) for x in inputs.values()))


def torch_compile(workload: Workload, inputs: Arrays, threads: int, device: str = "cpu") -> Call:
    import torch

    # Where PyTorch keeps SLEEF in a library of its own, as in conda, Inductor does not link it, and
    # would settle for scalar code.
    sleef = Path(sys.prefix, "lib", "libsleef.so")
    if sleef.exists():
        import torch._inductor.config

        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
        torch._inductor.config.cpp.vec_isa_ok = True
    torch.compiler.reset()
    eager = torch_eager(workload, inputs, threads, device)
    return functools.partial(torch.compile(eager.func, dynamic=False, fullgraph=True), *eager.args)


def xla(workload: Workload, inputs: Arrays, threads: int) -> Call:
    import jax

    call = xla_without_waiting(workload, inputs)
    return lambda: jax.block_until_ready(call())


def xla_without_waiting(workload: Workload, inputs: Arrays) -> Call:
    import jax
    import jax.scipy.special

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    activations = ("relu", "sigmoid", "silu", "softmax", "log_softmax")
    function = python_function(
        workload.kernel,
        inputs,
        jax.numpy,
        erf=jax.scipy.special.erf,
        gelu=functools.partial(jax.nn.gelu, approximate=False),
        gelu_tanh=functools.partial(jax.nn.gelu, approximate=True),
        **{name: getattr(jax.nn, name) for name in activations},
        **norms(jax.numpy),
    )
    arrays = jax.block_until_ready([jax.numpy.array(x) for x in inputs.values()])
    return functools.partial(jax.jit(function), *arrays)


PEERS: dict[str, Contender] = {
    "numpy": numpy,
    "numexpr": numexpr,
    "torch": torch_eager,
    "inductor": torch_compile,
    "xla": xla,
    "onednn": native.onednn,
    "eigen": native.eigen,
}
