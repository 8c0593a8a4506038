"""Enough of ggml's C interface to run a graph, on the CPU back end that llama-cpp-python builds."""

import ctypes
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from workload import Call

BLOCK = 32
FLOAT_TYPES = {"float32": 0, "float16": 1, "bfloat16": 30}
TYPES_BY_BLOCK_BYTES = {18: 2, 34: 8}  # Q4_0 and Q8_0

package = importlib.util.find_spec("llama_cpp")
if package is None or package.origin is None:
    raise ImportError("llama-cpp-python is not installed")
library = ctypes.CDLL(str(Path(package.origin).parent / "lib" / "libggml-cpu.so"))


class Handle(ctypes.c_void_p):
    """As a subclass, it stays a pointer when a function returns it."""


class Settings(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_size_t), ("pool", Handle), ("only_describe", ctypes.c_bool))


def api(name: str, *arguments: Any, result: Any = Handle) -> Any:
    function = getattr(library, f"ggml_{name}")
    function.restype = result
    return function(*(ctypes.c_float(x) if isinstance(x, float) else x for x in arguments))


backend = api("backend_cpu_init")


def set_num_threads(threads: int) -> None:
    api("backend_cpu_set_n_threads", backend, threads)


class Graph:
    """Any operation of ggml is a method, as `graph.mul_mat(w, x)`."""

    def __init__(self) -> None:
        self.context = api("init", Settings(1 << 20, None, True))
        self.contents: list[tuple[Handle, np.ndarray]] = []

    def __getattr__(self, operation: str) -> Callable[..., Any]:
        return lambda *operands: api(operation, self.context, *operands)

    def input(self, x: np.ndarray) -> Handle:
        """An array of bytes holds quantised blocks, with those of each on its last axis."""
        if x.dtype == np.uint8:
            kind, lengths = TYPES_BY_BLOCK_BYTES[x.shape[-1]], (*x.shape[:-2], x.shape[-2] * BLOCK)
        else:
            kind, lengths = FLOAT_TYPES[x.dtype.name], x.shape
        fastest_first = (ctypes.c_int64 * len(lengths))(*reversed(lengths))
        tensor: Handle = self.new_tensor(kind, len(lengths), fastest_first)
        self.contents.append((tensor, np.ascontiguousarray(x)))
        return tensor

    def finish(self, result: Handle) -> Call:
        graph = self.new_graph()
        api("build_forward_expand", graph, result)
        self.backend_alloc_ctx_tensors(backend)
        for tensor, x in self.contents:
            span = ctypes.c_size_t(0), ctypes.c_size_t(x.nbytes)
            api("backend_tensor_set", tensor, Handle(x.ctypes.data), *span)
        floats = api("get_data", result, result=ctypes.POINTER(ctypes.c_float))
        out = np.ctypeslib.as_array(floats, (api("nelements", result, result=ctypes.c_int64),))
        compute = library.ggml_backend_graph_compute

        def call() -> np.ndarray:
            compute(backend, graph)
            return out

        return call
