"""CuPy's arrays. Nothing here imports cupy: whoever has an array has done so."""

import sys
from typing import Any

from ._dtypes import numpy_type
from ._errors import KilnTypeError
from ._subclasses import check_subclass


def is_array(value: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


def share(name: str, array: Any) -> tuple[object, int]:
    """A DLPack capsule, and the current stream of the array's device."""
    cupy = sys.modules["cupy"]
    if type(array) is not cupy.ndarray:
        check_subclass(name, array, f"{name}.view(cupy.ndarray)")
    size = array.itemsize
    if any(stride % size for stride in array.strides):  # Its capsule would round them down.
        raise KilnTypeError(
            f"{name} has strides that are not whole elements: pass cupy.ascontiguousarray({name})"
        )
    return array.__dlpack__(stream=-1), cupy.cuda.get_current_stream(array.device.id).ptr


def new_array(type_name: str, shape: list[int], byte_strides: list[int], device: int) -> Any:
    cupy = sys.modules["cupy"]
    order = sorted(range(len(shape)), key=lambda axis: -byte_strides[axis])
    with cupy.cuda.Device(device):
        packed = cupy.empty([shape[axis] for axis in order], numpy_type(type_name))
    places = [order.index(axis) for axis in range(len(shape))]
    return packed if places == sorted(places) else packed.transpose(places)
