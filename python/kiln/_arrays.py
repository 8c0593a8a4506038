"""Operands other than plain NumPy arrays and numbers: those to admit, and advice for the rest.

The extension calls most of these functions by name.
"""

import sys
from typing import Any

import numpy as np

from . import _cupy, _data, _dlpack, _torch
from ._dtypes import bfloat16 as bfloat16
from ._errors import Detour, Error, KilnTypeError, KilnValueError
from ._subclasses import check_subclass as check_subclass

torch_parts, new_tensor, new_cupy_array = _torch.parts, _torch.new_tensor, _cupy.new_array

# The libraries. A call's results belong to the greatest of those among its inputs.
NUMPY, OTHER_ON_DEVICE, CUPY, TORCH = range(4)

# A DLPack capsule, and its library's current stream if it is on a device and there is such a thing.
Shared = tuple[object, int | None]
# What a library may raise when it is asked to share an array.
_FAILURES = (AttributeError, BufferError, RuntimeError, TypeError, ValueError)


def outputs_of(out: Any) -> tuple[Any, ...]:
    """A call's `out=`, which is None, one output or a tuple of them."""
    if out is None:
        return ()
    return out if isinstance(out, tuple) else (out,)


def admit(name: str, value: Any, is_output: bool) -> tuple[int, Shared | None]:
    """The value's library, and its memory unless the extension has a quicker way to that."""
    if isinstance(value, np.ndarray):
        # A module that nobody has imported has made no arrays, and importing it is slow.
        if "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray):
            raise KilnTypeError(
                f"{name} is a masked array, whose mask kiln would ignore: "
                f"pass {name}.filled(value), or {name}.data and {name}.mask as two arrays"
            )
        check_subclass(name, value)
        return NUMPY, None
    if not is_output and _data.is_held(value):
        raise Detour(f"{name} must first become an array")
    if not hasattr(type(value), "__dlpack__"):
        _check_not_a_proxy(name, value)
        if not hasattr(value, "__dlpack__"):
            raise _not_an_array(name, value, is_output)
    try:
        if _torch.is_tensor(value):
            _torch.check(name, value)
            return TORCH, None
        if _cupy.is_array(value):
            return CUPY, _cupy.share(name, value)
        is_on_card = _dlpack.is_on_card(name, value)
        capsule = _dlpack.capsule(name, value, is_output, is_on_card)
        return OTHER_ON_DEVICE if is_on_card else NUMPY, (capsule, None)
    except Error:
        raise
    except _FAILURES as error:
        raise _not_shared(name, error) from error


def share(name: str, value: Any) -> Shared:
    """The memory of a PyTorch tensor or a CuPy array that has been admitted, or is a new result."""
    try:
        return _torch.share(value) if _torch.is_tensor(value) else _cupy.share(name, value)
    except _FAILURES as error:
        raise _not_shared(name, error) from error


def _not_shared(name: str, error: Exception) -> Error:
    return KilnTypeError(f"{name} cannot be shared through DLPack: {error}")


def _check_not_a_proxy(name: str, value: object) -> None:
    """Proxies and wrappers with units answer for any attribute, `__dlpack__` included."""
    kind = type(value)
    if hasattr(kind, "__torch_function__"):
        raise KilnTypeError(
            f"{name} is a {kind.__name__}, which stands in for a tensor, as under torch.fx, and "
            "cannot see into a kernel: pass a real tensor, or wrap the call with torch.fx.wrap"
        )
    if hasattr(kind, "__array_ufunc__") and hasattr(value, "__dlpack__"):
        raise KilnTypeError(
            f"{name} is a {kind.__name__}, which has its own __array_ufunc__, and kiln would "
            "ignore that: pass the array that it wraps"
        )


def adopt(model: Any, results: Any) -> object:
    """Results in kiln's own memory on a device, as arrays of the model's library."""
    if not hasattr(model, "__array_namespace__"):
        raise KilnTypeError(
            f"a {type(model).__name__} has no __array_namespace__, so kiln cannot make a result of "
            "its kind: pass out="
        )
    from_dlpack = model.__array_namespace__().from_dlpack
    return tuple(map(from_dlpack, results)) if isinstance(results, tuple) else from_dlpack(results)


def unusable_elements(name: str, array: Any) -> Error:
    if name != "out" and _data.is_held(array):
        return Detour(f"{name} must first be byte-swapped")
    dtype: Any = getattr(array, "dtype", "unknown")
    if getattr(dtype, "names", None):
        advice = f"pass the fields one by one, as in {name}[{dtype.names[0]!r}]"
    elif not getattr(dtype, "isnative", True):
        advice = "they are byte-swapped, and kiln writes only the machine's own order"
    elif getattr(dtype, "kind", None) in ("m", "M"):
        advice = f"pass the ticks, as {name}.view('int64')"
    else:
        advice = "convert it to bools, integers, or floats of 16, 32 or 64 bits"
    return KilnTypeError(f"{name} has elements of type {dtype}: {advice}")


def integer_too_large(name: str, value: int) -> Error:
    return KilnValueError(f"{name} does not fit 64 bits: pass float({name})")


def _not_an_array(name: str, value: object, is_output: bool) -> Error:
    kind = "None" if value is None else f"of type {type(value).__name__}"
    if is_output:
        return KilnTypeError(f"out is {kind}: it must be an array, or a tuple of arrays")
    if type(value).__module__.startswith("dask."):
        advice = "run the kernel on each part, with map_partitions"
    elif hasattr(value, "__array__") or isinstance(value, memoryview):
        advice = f"if its stored values are what you mean, pass numpy.asarray({name})"
    else:
        advice = "an input must be an array or a number"
    return KilnTypeError(f"{name} is {kind}: {advice}")
