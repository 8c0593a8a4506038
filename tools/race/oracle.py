"""The results that a workload should give, and whether a contender's are near enough."""

from typing import Any

import numpy as np

import peers
from workload import Arrays, Workload, bf16


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def is_float(array: np.ndarray) -> bool:
    return array.dtype.kind in "fc" or array.dtype == bf16


def expected_results(workload: Workload, inputs: Arrays) -> list[np.ndarray]:
    """NumPy's from `f64` inputs, in the types that it gives from the real ones; or a way's."""
    if workload.ways:
        call = workload.ways[0].prepare({name: x.copy() for name, x in inputs.items()}, 1)
        assert call is not None
        return [on_host(x).copy() for x in as_tuple(call())]
    wide = {name: x.astype(np.float64) if is_float(x) else x for name, x in inputs.items()}
    values, types = (as_tuple(peers.numpy(workload, arrays, 1)()) for arrays in (wide, inputs))
    return [np.asarray(x).astype(like.dtype) for x, like in zip(values, types, strict=True)]


def on_host(result: Any) -> np.ndarray:
    if not hasattr(result, "cpu"):
        return np.asarray(result)
    if str(result.dtype) == "torch.bfloat16":
        return np.asarray(result.cpu().float()).astype(bf16)
    return np.asarray(result.cpu())


def is_right(workload: Workload, result: Any, expected: np.ndarray) -> bool:
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    got, want = (np.ravel(workload.statistic(x.astype(wide))) for x in (on_host(result), expected))
    if workload.tolerance is not None:
        allowed = np.abs(want).max() * workload.tolerance
    elif is_float(expected):
        allowed = np.abs(want).max() * (3e-2 if expected.itemsize == 2 else 1e-4)
    else:  # A quantised value may fall on the other side of a tie.
        allowed = 1 if expected.dtype in (np.int8, np.uint8) else 0
    return got.size == want.size and bool(np.all((got == want) | (np.abs(got - want) <= allowed)))


def all_right(workload: Workload, results: Any, expected: list[np.ndarray]) -> bool:
    pairs = zip(as_tuple(results), expected, strict=True)
    return all(is_right(workload, result, want) for result, want in pairs)
