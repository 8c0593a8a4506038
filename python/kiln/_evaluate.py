"""One-line evaluation, as in numexpr."""

import functools
import inspect
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

from . import _native, _torch
from ._constants import check_agrees, constants_read
from ._errors import KilnTypeError
from ._kernel import Kernel, compile
from ._settings import Accuracy, Target


@functools.lru_cache(maxsize=256, typed=True)
def _compile(
    text: str, target: Any, threads: int | None, accuracy: Accuracy
) -> tuple[Kernel, tuple[str, ...], tuple[str, ...]]:
    kernel = compile(text, target=target, threads=threads, accuracy=accuracy)
    return kernel, kernel.inputs, constants_read(text)


def evaluate(
    text: str,
    /,
    local_dict: Mapping[str, Any] | None = None,
    global_dict: Mapping[str, Any] | None = None,
    *,
    out: Any = None,
    target: Target | None = None,
    threads: int | None = None,
    accuracy: Accuracy = "precise",
    **inputs: Any,
) -> Any:
    """Runs a kernel's text on the caller's variables: `kiln.evaluate("a * b + c")`.

    Each name is sought among the keyword arguments, then in `local_dict`, then in `global_dict`.
    Those two default to the caller's local and global variables. The options are those of
    `kiln.compile`, and the 256 latest kernels are kept. A variable that is named like a constant
    which the text uses, such as `pi` or `f32`, must have that constant's value.
    """
    # The default is settled first, or a kept kernel might be for an earlier `KILN_TARGET`.
    chosen = _native.default_target() if target is None else target
    kernel, names, constants = _compile(text, chosen, threads, accuracy)
    sought = [name for name in names + constants if name not in inputs]
    if not sought:
        return kernel(**inputs, out=out)
    frame = sys._getframe(1)
    scopes = (
        locals_of(frame) if local_dict is None else local_dict,
        frame.f_globals if global_dict is None else global_dict,
    )
    for name in sought:
        for scope in scopes:
            if name in scope:
                if name in constants:
                    check_agrees(name, scope[name])
                else:
                    inputs[name] = scope[name]
                break
        else:
            if name not in constants:
                raise KilnTypeError(f"there is no variable named {name}: define it or pass {name}=")
    return kernel(**inputs, out=out)


def locals_of(frame: FrameType) -> Mapping[str, Any]:
    """A frame's variables, read so that none is kept alive.

    Before Python 3.13, reading `f_locals` leaves a snapshot in the frame, so that is emptied again.
    """
    if _torch.is_compiled(frame):
        raise KilnTypeError(
            "under torch.compile, evaluate cannot see its caller's variables: pass local_dict"
        )
    snapshot = frame.f_locals
    if sys.version_info >= (3, 13) or not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        return snapshot
    if sys.getrefcount(snapshot) > 3:  # The caller holds it too, from `locals()`.
        return snapshot
    variables, code = dict(snapshot), frame.f_code
    for name in code.co_varnames + code.co_cellvars + code.co_freevars:
        snapshot.pop(name, None)
    return variables
