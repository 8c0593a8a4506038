"""One-line evaluation, as in numexpr."""

import functools
import sys
from collections.abc import Mapping
from typing import Any

from ._errors import KilnTypeError
from ._kernel import Accuracy, Target, compile

_compile = functools.lru_cache(maxsize=256)(compile)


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
    `kiln.compile`, and the 256 latest kernels are kept.
    """
    kernel = _compile(text, target=target, threads=threads, accuracy=accuracy)
    frame = sys._getframe(1)
    scopes = (
        frame.f_locals if local_dict is None else local_dict,
        frame.f_globals if global_dict is None else global_dict,
    )
    for name in kernel.inputs:
        if name not in inputs:
            scope = next((scope for scope in scopes if name in scope), None)
            if scope is None:
                raise KilnTypeError(f"there is no variable named {name}: define it or pass {name}=")
            inputs[name] = scope[name]
    return kernel(**inputs, out=out)
