"""What the composites share."""

import functools
from collections.abc import Callable
from typing import Any

from ..._expr import Expr, traced
from ..._numpy import COMPOSITES


def composite(*names: str, arrays: int = 1) -> Callable[[Callable[..., Any]], Any]:
    """Registers a function, by default under its own name. Its first `arrays` become traced."""

    def register(function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def entry(*args: Any, **kwargs: Any) -> Any:
            return function(*map(traced, args[:arrays]), *args[arrays:], **kwargs)

        COMPOSITES.update(dict.fromkeys(names or [function.__name__], entry))
        return entry

    return register


def floats(x: Expr) -> Expr:
    """Integers and bools take the float type that the language's division gives them."""
    return x if x.dtype.kind not in "biu" else x / 1
