"""The element types, by their names in kiln, NumPy and PyTorch."""

from typing import Any

import numpy as np

from ._errors import KilnTypeError

# PyTorch uses NumPy's names.
NUMPY_NAMES = {
    "bool": "bool",
    "bf16": "bfloat16",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
}
KILN_NAMES = {numpy: kiln for kiln, numpy in NUMPY_NAMES.items()}


def bfloat16() -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError:
        raise KilnTypeError(
            "NumPy has no bf16: install ml_dtypes, or convert with .astype(f32) in the kernel"
        ) from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def numpy_type(name: str) -> np.dtype[Any]:
    return bfloat16() if name == "bf16" else np.dtype(NUMPY_NAMES[name])


def type_name(dtype: Any) -> str:
    """kiln's name for a type given in its own terms, or in NumPy's or PyTorch's."""
    if isinstance(dtype, str) and dtype in ("i8", "u8"):
        raise KilnTypeError(
            f"{dtype!r} has 8 bits in kiln and 8 bytes in NumPy: write "
            f"{NUMPY_NAMES[dtype]!r} or {NUMPY_NAMES[dtype[0] + '64']!r}"
        )
    if isinstance(dtype, str) and dtype in NUMPY_NAMES:
        return dtype
    name = str(dtype).removeprefix("torch.")
    try:
        return KILN_NAMES[name if name in KILN_NAMES else np.dtype(dtype).name]
    except (KeyError, TypeError):
        raise KilnTypeError(f"kiln has no type {dtype!r}: it has {' '.join(KILN_NAMES)}") from None
