"""The arrays of other libraries, known only through DLPack."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._errors import Error, KilnTypeError, KilnValueError

HOST_DEVICES = (1, 3, 11)  # Ordinary memory, and that which CUDA or ROCm has pinned.
CARDS = (2, 13)  # CUDA's own memory, and that which it manages.
LEGACY_STREAM = 1
READ_ONLY, IS_COPIED = 1, 2  # A capsule's flags.


def is_on_card(name: str, array: Any) -> bool:
    kind = array.__dlpack_device__()[0]
    if kind not in HOST_DEVICES and kind not in CARDS:
        raise KilnTypeError(
            f"{name} is on a GPU or another device that is not NVIDIA's, where kiln cannot run: "
            "copy it to the host first"
        )
    return kind in CARDS


def capsule(name: str, array: Any, is_output: bool, is_on_card: bool) -> object:
    """Shares the array. On a card, its library first orders its work before the legacy stream."""
    export = array.__dlpack__
    if is_on_card:
        export = functools.partial(export, stream=LEGACY_STREAM)
    if is_output:
        return _writable_capsule(name, export, None if is_on_card else array)
    try:
        return export(max_version=(1, 0))
    except TypeError:  # It predates DLPack 1.0.
        return export()


def _writable_capsule(name: str, export: Callable[..., object], host_array: Any) -> object:
    try:
        shared = export(max_version=(1, 0), copy=False)
    except TypeError:
        return _old_writable_capsule(name, export, host_array)
    _, flags = _native.describe_capsule(shared)
    if flags is None or flags & READ_ONLY:
        raise _read_only(name)
    if flags & IS_COPIED:
        raise _only_a_copy(name)
    return shared


def _old_writable_capsule(name: str, export: Callable[..., object], host_array: Any) -> object:
    """Before DLPack 1.0 there are no flags, and a read-only array should refuse to be shared."""
    try:
        shared, again = export(), export()
    except BufferError as error:
        if "readonly" in str(error):
            raise _read_only(name) from error
        raise
    if _native.describe_capsule(shared)[0] != _native.describe_capsule(again)[0]:
        raise _only_a_copy(name)
    # Some libraries share a read-only array all the same.
    if hasattr(host_array, "__array__") and not np.asarray(host_array).flags.writeable:
        raise _read_only(name)
    return shared


def _read_only(name: str) -> Error:
    return KilnValueError(f"{name} is read-only: leave it out to get a new array")


def _only_a_copy(name: str) -> Error:
    return KilnValueError(
        f"{name} shares only a copy of itself, where the result would be lost: "
        "leave it out to get a new array"
    )
