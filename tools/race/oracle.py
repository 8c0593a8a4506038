"""The results that a workload should give, and whether a contender's are near enough."""

from typing import Any

import numpy as np

import peers
from workloads import Arrays, Workload, bf16


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def is_float(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" or array.dtype == bf16


def expected_results(workload: Workload, inputs: Arrays) -> list[np.ndarray]:
    """NumPy's results from `f64` inputs, in the types that it gives from the real ones."""
    wide = {name: x.astype(np.float64) if is_float(x) else x for name, x in inputs.items()}
    values, types = (as_tuple(peers.numpy(workload, arrays, 1)()) for arrays in (wide, inputs))
    return [np.asarray(x).astype(like.dtype) for x, like in zip(values, types, strict=True)]


def on_host(result: Any) -> np.ndarray:
    if not hasattr(result, "cpu"):
        return np.asarray(result)
    if str(result.dtype) == "torch.bfloat16":
        return np.asarray(result.cpu().float()).astype(bf16)
    return np.asarray(result.cpu())


def is_right(result: Any, expected: np.ndarray) -> bool:
    got = on_host(result).astype(np.float64)
    want = expected.astype(np.float64)
    if is_float(expected):
        allowed = np.abs(want).max() * (3e-2 if expected.itemsize == 2 else 1e-4)
    else:  # A quantised value may fall on the other side of a tie.
        allowed = 1 if expected.itemsize == 1 else 0
    return got.size == want.size and bool(np.all((got == want) | (np.abs(got - want) <= allowed)))
