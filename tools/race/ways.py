"""Makes a `Way` of a function that is written for one library.

The function takes the library's module, then the inputs in that library's own arrays. If it has a
parameter `out`, that is None at first, and from then on memory like that of its first result.
"""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

from peers import tensor_of
from workload import Arrays, Call, Way, page_aligned

Function = Callable[..., Any]

MODULES = {name: name for name in "numpy torch scipy numba bottleneck faiss simsimd".split()}
MODULES |= {"xla": "jax", "opencv": "cv2", "ggml": "ggml"}


def library(peer: str, threads: int) -> Any:
    """Imported only now, since some count the cores as they load."""
    module = importlib.import_module(MODULES[peer])
    match peer:
        case "torch" | "ggml":
            module.set_num_threads(threads)
        case "opencv":
            module.setNumThreads(threads)
        case "faiss":
            module.omp_set_num_threads(threads)
        case "xla":
            module.config.update("jax_enable_x64", True)
            module.config.update("jax_cpu_enable_async_dispatch", False)
    return module


def on_numpy_arrays(peer: str, function: Function) -> Way:
    def prepare(inputs: Arrays, threads: int) -> Call:
        call = functools.partial(function, library(peer, threads), *inputs.values())
        parameters = inspect.signature(function).parameters
        if "threads" in parameters:
            call = functools.partial(call, threads=threads)
        if "out" in parameters:
            first = call(out=None)
            out = (*map(page_aligned, first),) if isinstance(first, tuple) else page_aligned(first)
            call = functools.partial(call, out=out)
        return call

    return Way(peer, prepare)


numpy, scipy, opencv, bottleneck, faiss, simsimd = (
    functools.partial(on_numpy_arrays, peer)
    for peer in ("numpy", "scipy", "opencv", "bottleneck", "faiss", "simsimd")
)


def torch(function: Function) -> Way:
    def prepare(inputs: Arrays, threads: int) -> Call:
        tensors = (tensor_of(x, "cpu") for x in inputs.values())
        return functools.partial(function, library("torch", threads), *tensors)

    return Way("torch", prepare)


def xla(function: Function) -> Way:
    def prepare(inputs: Arrays, threads: int) -> Call:
        jax = library("xla", threads)
        compiled = jax.jit(functools.partial(function, jax))
        arrays = [jax.numpy.array(x) for x in inputs.values()]
        return lambda: jax.block_until_ready(compiled(*arrays))

    return Way("xla", prepare)


def numba(loop: Function) -> Way:
    """A loop takes no module. Its arithmetic may be reordered, but must keep NaN and infinities."""

    def prepare(inputs: Arrays, threads: int) -> Call:
        relaxed = {"reassoc", "contract", "nsz", "arcp"}
        compiled = library("numba", threads).njit(loop, fastmath=relaxed, error_model="numpy")
        return functools.partial(compiled, *inputs.values())

    return Way("numba", prepare)


def ggml(build: Function) -> Way:
    """The function is run once, on a `ggml.Graph` and NumPy's arrays, and gives a node."""

    def prepare(inputs: Arrays, threads: int) -> Call:
        graph = library("ggml", threads).Graph()
        call: Call = graph.finish(build(graph, *inputs.values()))
        return call

    return Way("ggml", prepare)


def in_all_three(function: Function) -> list[Way]:
    """For a function of the inputs alone, which NumPy, PyTorch and JAX spell alike."""
    return [make(lambda _, *inputs: function(*inputs)) for make in (numpy, torch, xla)]
