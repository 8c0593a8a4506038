"""What the composites share."""

import functools
from collections.abc import Callable
from typing import Any

from ..._expr import Expr, traced
from ..._numpy import COMPOSITES


def composite(*names: str, arrays: int = 1) -> Callable[[Callable[..., Any]], Any]:
    """Its first `arrays` arguments become traced values, if they are not yet."""

    def register(function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def entry(*args: Any, **kwargs: Any) -> Any:
            return function(*map(traced, args[:arrays]), *args[arrays:], **kwargs)

        COMPOSITES.update(dict.fromkeys(names or [function.__name__], entry))
        return entry

    return register


def floats(x: Expr) -> Expr:
    return x if x.dtype.kind not in "biu" else x / 1
