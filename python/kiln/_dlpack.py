"""The arrays of other libraries, known only through DLPack."""

from typing import Any

import numpy as np

from . import _native
from ._errors import Error, KilnTypeError, KilnValueError

HOST_DEVICES = (1, 3, 11)  # Ordinary memory, and that which CUDA or ROCm has pinned.
READ_ONLY, IS_COPIED = 1, 2  # A capsule's flags.


def capsule(name: str, array: Any, is_output: bool) -> object:
    if array.__dlpack_device__()[0] not in HOST_DEVICES:
        raise KilnTypeError(
            f"{name} is on a GPU or another device, and kiln runs on the CPU: "
            "copy it to the host first"
        )
    if is_output:
        return _writable_capsule(name, array)
    try:
        return array.__dlpack__(max_version=(1, 0))
    except TypeError:  # It predates DLPack 1.0.
        return array.__dlpack__()


def _writable_capsule(name: str, array: Any) -> object:
    try:
        shared = array.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:
        return _old_writable_capsule(name, array)
    _, flags = _native.describe_capsule(shared)
    if flags is None or flags & READ_ONLY:
        raise _read_only(name)
    if flags & IS_COPIED:
        raise _only_a_copy(name)
    return shared


def _old_writable_capsule(name: str, array: Any) -> object:
    """Before DLPack 1.0 there are no flags, and a read-only array should refuse to be shared."""
    try:
        shared, again = array.__dlpack__(), array.__dlpack__()
    except BufferError as error:
        if "readonly" in str(error):
            raise _read_only(name) from error
        raise
    if _native.describe_capsule(shared)[0] != _native.describe_capsule(again)[0]:
        raise _only_a_copy(name)
    if hasattr(array, "__array__") and not np.asarray(array).flags.writeable:  # Not all do refuse.
        raise _read_only(name)
    return shared


def _read_only(name: str) -> Error:
    return KilnValueError(f"{name} is read-only: leave it out to get a new array")


def _only_a_copy(name: str) -> Error:
    return KilnValueError(
        f"{name} shares only a copy of itself, where the result would be lost: "
        "leave it out to get a new array"
    )
