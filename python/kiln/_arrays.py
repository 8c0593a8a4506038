"""Operands other than plain NumPy arrays and numbers: those to admit, and advice for the rest.

The extension calls these functions by name.
"""

import sys
from typing import Any

import numpy as np

from ._errors import Error, KilnTypeError, KilnValueError

NUMPY_NAMES = {
    "bool": "bool",
    "bf16": "bfloat16",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
DLPACK_HOST_DEVICES = (1, 3, 11)  # Ordinary memory, and that which CUDA or ROCm has pinned.


def bfloat16() -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError:
        raise KilnTypeError(
            "NumPy has no bf16: install ml_dtypes, or convert with .astype(f32) in the kernel"
        ) from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def admit(name: str, value: Any, is_output: bool) -> tuple[object, bool]:
    """A DLPack capsule (None for a NumPy array), and whether the value is a PyTorch tensor."""
    if isinstance(value, np.ndarray):
        # A module that nobody has imported has made no arrays, and importing it is slow.
        if "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray):
            raise KilnTypeError(
                f"{name} is a masked array, whose mask kiln would ignore: "
                f"pass {name}.filled(value), or {name}.data and {name}.mask as two arrays"
            )
        return None, False
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _torch_capsule(torch, name, value, is_output), True
    if not hasattr(value, "__dlpack__"):
        raise _not_an_array(name, value, is_output)
    if value.__dlpack_device__()[0] not in DLPACK_HOST_DEVICES:
        raise KilnTypeError(
            f"{name} is on a GPU or another device, and kiln runs on the CPU: "
            "copy it to the host first"
        )
    try:
        if is_output and not np.from_dlpack(value).flags.writeable:
            raise KilnValueError(f"{name} is read-only: leave it out to get a new array")
        try:
            return value.__dlpack__(max_version=(1, 0)), False
        except TypeError:  # It predates DLPack 1.0.
            return value.__dlpack__(), False
    except (BufferError, RuntimeError) as error:
        raise _will_not_export(name, error) from error


def _torch_capsule(torch: Any, name: str, tensor: Any, is_output: bool) -> object:
    if not tensor.is_cpu:
        raise KilnTypeError(
            f"{name} is on the device {tensor.device}, and kiln runs on the CPU: pass {name}.cpu()"
        )
    if tensor.requires_grad and torch.is_grad_enabled():
        raise KilnTypeError(
            f"{name} requires grad, and autograd cannot see into a kernel: pass {name}.detach(), "
            "call under torch.no_grad(), or differentiate with kiln.grad"
        )
    if tensor.layout != torch.strided:
        raise KilnTypeError(f"{name} has the layout {tensor.layout}: pass {name}.to_dense()")
    if tensor.is_neg():
        raise KilnTypeError(f"{name} is a lazily negated view: pass {name}.resolve_neg()")
    try:
        capsule = torch.utils.dlpack.to_dlpack(tensor)
    except (BufferError, RuntimeError) as error:
        raise _will_not_export(name, error) from error
    if is_output:  # So that autograd notices if it had saved the old contents.
        torch.autograd.graph.increment_version(tensor)
    return capsule


def new_tensor(type_name: str, shape: list[int], byte_strides: list[int]) -> object:
    torch = sys.modules["torch"]
    dtype = getattr(torch, NUMPY_NAMES[type_name])
    strides = [stride // dtype.itemsize for stride in byte_strides]
    return torch.empty_strided(shape, strides, dtype=dtype, device="cpu")


def unusable_elements(name: str, array: Any) -> Error:
    dtype: Any = getattr(array, "dtype", "unknown")
    if "complex" in str(dtype):
        advice = f"kiln has no complex numbers, so pass {name}.real and {name}.imag"
    elif getattr(dtype, "names", None):
        advice = f"pass the fields one by one, as in {name}[{dtype.names[0]!r}]"
    elif not getattr(dtype, "isnative", True):
        advice = f"they are byte-swapped, so pass {name}.astype({name}.dtype.newbyteorder())"
    elif getattr(dtype, "kind", None) in ("m", "M"):
        advice = f"pass the ticks, as {name}.view('int64')"
    else:
        advice = "convert it to bools, integers, or floats of 16, 32 or 64 bits"
    return KilnTypeError(f"{name} has elements of type {dtype}: {advice}")


def integer_too_large(name: str, value: int) -> Error:
    return KilnValueError(f"{name} does not fit 64 bits: pass float({name})")


def _will_not_export(name: str, error: Exception) -> Error:
    return KilnTypeError(f"{name} cannot be shared through DLPack: {error}")


def _not_an_array(name: str, value: object, is_output: bool) -> Error:
    kind = "None" if value is None else f"of type {type(value).__name__}"
    if is_output:
        return KilnTypeError(f"out is {kind}: it must be an array, or a tuple of arrays")
    if isinstance(value, complex):
        advice = f"kiln has no complex numbers, so pass {name}.real and {name}.imag"
    elif type(value).__module__.startswith("dask."):
        advice = "run the kernel on each block, with dask.array.map_blocks"
    elif hasattr(value, "__array__") or isinstance(value, list | tuple | range | memoryview):
        advice = f"kiln never converts or copies an input, so pass numpy.asarray({name})"
    else:
        advice = "an input must be an array or a number"
    return KilnTypeError(f"{name} is {kind}: {advice}")
