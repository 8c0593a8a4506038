"""An expression whose variables have kinds, and what a call does with `out`, `order`, `casting`."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._expr import Expr
from .._kernel import Kernel, pure_kernel
from .._settings import settings_of
from . import _kinds, _threads
from ._kinds import DOUBLE, Kind
from ._syntax import Formula, Operation, parse
from ._typed import typed

_SETTINGS = {"optimization": ("none", "moderate", "aggressive"), "truediv": (False, True, "auto")}


class NumExpr:
    """A compiled expression, to be called with an array for each of `input_names`.

    `signature` gives the inputs' order and types, as in `[("a", np.float64), ("n", np.int32)]`. By
    default they are in alphabetical order, and `np.float64`. As in numexpr, `float` has 32 bits.
    """

    __module__ = "kiln.numexpr"

    def __init__(
        self,
        ex: str,
        signature: Sequence[tuple[str, type]] = (),
        sanitize: bool = True,
        **kwargs: Any,
    ) -> None:
        formula = parse(ex, check_settings(kwargs))
        kinds = {name: _kinds.IN_SIGNATURES[kind] for name, kind in signature}
        if kinds and sorted(kinds) != list(formula.names):
            raise ValueError(f"the signature has {[*kinds]}, but the expression {[*formula.names]}")
        self._prepare(formula, kinds or dict.fromkeys(formula.names, DOUBLE))

    def _prepare(self, formula: Formula, kinds: Mapping[str, Kind]) -> None:
        self.input_names = tuple(kinds)
        self.signature = "".join(kind.letter for kind in kinds.values()).encode()
        self._dtypes = [kind.dtype for kind in kinds.values()]
        self._typed = typed(formula, kinds)
        self._dtype = self._typed.kind.dtype
        self._reduces = (
            isinstance(formula.tree, Operation) and formula.tree.name in _kinds.REDUCTIONS
        )
        self._kernels: dict[int | None, Kernel] = {}

    def __call__(
        self,
        *args: Any,
        out: np.ndarray | None = None,
        order: str = "K",
        casting: str = "safe",
        ex_uses_vml: bool = False,
    ) -> np.ndarray:
        if len(args) != len(self.input_names):
            raise ValueError(
                f"the expression takes {len(self.input_names)} inputs, not {len(args)}"
            )
        return self.compute([*map(np.asarray, args)], out, order, casting)

    run = __call__

    def compute(self, arrays: list[np.ndarray], out: Any, order: Any, casting: Any) -> np.ndarray:
        kernel = self._kernels.get(_threads.limit) or self._new_kernel()
        if [x.dtype for x in arrays] != self._dtypes or casting not in ("safe", "same_kind"):
            arrays = [_readable(x, to, casting) for x, to in zip(arrays, self._dtypes, strict=True)]
        if out is None:
            result: np.ndarray = kernel(*arrays)
            return result if order == "K" else _in_order(result, order, arrays)
        if not isinstance(out, np.ndarray):
            raise ValueError("out is not an array")
        if out.dtype == self._dtype and type(out) is np.ndarray and self._fills(out, arrays):
            kernel(*arrays, out=out)
            return out
        _check_cast(self._dtype, out.dtype, casting)
        result = kernel(*arrays)
        fits = out.shape == result.shape or (result.ndim == 0 and out.size == 1)
        if not fits and (self._reduces or not arrays):  # Any other result may be broadcast.
            raise ValueError(f"out has the shape {out.shape}, and the result {result.shape}")
        with np.errstate(all="ignore"):
            np.copyto(out, result, "unsafe")
        return out

    def _fills(self, out: np.ndarray, arrays: list[np.ndarray]) -> bool:
        """Whether the result is sure to have the shape of `out`, so can go straight there."""
        shapes = {x.shape for x in arrays}
        if self._reduces or not shapes:
            return False
        return shapes - {()} == {out.shape} or np.broadcast_shapes(*shapes) == out.shape

    def _new_kernel(self) -> Kernel:
        names, trace = self.input_names, self._typed.trace

        def expression(*exprs: Expr) -> Expr:
            return trace(dict(zip(names, exprs, strict=True)))

        # The kernel's messages name its inputs, of which none may be `out`.
        inputs = ["out_" if name == "out" else name for name in names]
        limit = _threads.limit
        kernel = self._kernels[limit] = pure_kernel(expression, inputs, settings_of(threads=limit))
        return kernel


@functools.lru_cache(maxsize=256)
def specialised(formula: Formula, *dtypes: np.dtype[Any]) -> NumExpr:
    compiled = NumExpr.__new__(NumExpr)
    compiled._prepare(formula, dict(zip(formula.names, map(_kinds.of_array, dtypes), strict=True)))
    return compiled


def check_settings(settings: Mapping[str, Any]) -> str:
    """Gives the optimization. Division is always true division, as in numexpr under Python 3."""
    for name, value in settings.items():
        if name not in _SETTINGS:
            raise ValueError(f"unknown keyword argument {name!r}")
        if value not in _SETTINGS[name]:
            raise ValueError(f"{name!r} must be one of {_SETTINGS[name]}")
    return str(settings.get("optimization", "aggressive"))


def _readable(array: np.ndarray, dtype: np.dtype[Any], casting: Any) -> np.ndarray:
    """The kernel converts its inputs itself, if it can read them."""
    _check_cast(array.dtype, dtype, casting)
    is_readable = array.dtype.isnative and array.dtype.char in "?bBhHiIlLqQefd"
    return array if is_readable else array.astype(dtype, copy=False)


def _check_cast(source: np.dtype[Any], dtype: np.dtype[Any], casting: Any) -> None:
    if not np.can_cast(source, dtype, casting):
        raise TypeError(f"cannot cast {source} to {dtype} according to the rule {casting!r}")


def _in_order(result: np.ndarray, order: Any, arrays: list[np.ndarray]) -> np.ndarray:
    if order in ("A", "a"):
        order = "F" if all(x.flags.f_contiguous for x in arrays) else "C"
    return np.asarray(result, order=order)
