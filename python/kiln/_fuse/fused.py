"""The decorator, and the object that it gives."""

import functools
import operator
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, SupportsIndex, TypeVar, overload

from .._errors import KilnTypeError
from .._kernel import pickles_by_name
from .._settings import Target, native_options
from .explain import explain
from .program import Options, program_of
from .syntax import source

P = ParamSpec("P")
R = TypeVar("R")


# A partial calls its function from C, so there is no extra frame to slow a call or to be seen.
class Fused(functools.partial[R], Generic[P, R]):
    """A function with its runs of array arithmetic as kernels. It comes from `kiln.fuse`."""

    __wrapped__: Any
    _options: Options

    def __new__(cls, function: FunctionType, options: Options) -> "Fused[P, R]":
        program = program_of(function, options)
        program.gates.start_afresh()
        self = super().__new__(cls, program.twin_of(function))
        functools.update_wrapper(self, function)
        self._options = options
        return self

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def explain(self) -> str:
        """The source, with what the calls so far have fused, and why they left the rest."""
        return explain(program_of(self.__wrapped__, self._options))

    def __repr__(self) -> str:
        return f"<fused function {self.__wrapped__.__name__}>"

    def __copy__(self) -> "Fused[P, R]":
        return self

    def __deepcopy__(self, memo: object) -> "Fused[P, R]":
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        name = pickles_by_name(self, self.__wrapped__, operator.index(protocol))
        cell = source.cell_of(self.__wrapped__)
        return name or (_unpickle_fused, (self.__wrapped__, *self._options, cell))


@overload
def fuse(
    function: Callable[P, R], /, *, target: Target | None = None, threads: int | None = None
) -> Fused[P, R]: ...
@overload
def fuse(
    *, target: Target | None = None, threads: int | None = None
) -> Callable[[Callable[P, R]], Fused[P, R]]: ...
def fuse(function: Any = None, /, *, target: Any = None, threads: int | None = None) -> Any:
    """Speeds up a function of NumPy code, and changes nothing else: `@kiln.fuse`.

    Runs of array arithmetic become kernels, in the function and in the functions of yours that it
    calls. Everything else runs as it was written; `function.explain()` shows which is which. The
    options are those of `kiln.compile`.
    """
    native_options(target, threads)  # Refuses a bad option now, before any function is given.
    options = Options(target, threads)
    if function is None:
        return functools.partial(_fuse, options=options)
    return _fuse(function, options)


def _fuse(function: Any, options: Options) -> Any:
    if isinstance(function, Fused):
        return _fuse(function.__wrapped__, options)
    if isinstance(function, FunctionType):
        return Fused(function, options)
    if isinstance(function, MethodType):
        return MethodType(_fuse(function.__func__, options), function.__self__)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(_fuse(function.__func__, options))
    if not callable(function) or isinstance(function, type):
        raise KilnTypeError(f"fuse takes a function, not a {type(function).__name__}")
    return Fused(_caller_of(function), options)


def _caller_of(callee: Any) -> Any:
    """A function that stands for a partial, an object with `__call__` or a built-in."""
    fixed: tuple[Any, ...] = ()
    named: dict[str, Any] = {}
    if type(callee) is functools.partial:
        callee, fixed, named = callee.func, callee.args, callee.keywords
    elif isinstance(type(callee).__call__, FunctionType):
        callee = MethodType(type(callee).__call__, callee)

    def call(*args: Any, **kwargs: Any) -> Any:
        return callee(*fixed, *args, **named | kwargs)

    return call


def _unpickle_fused(
    function: FunctionType, target: Target | None, threads: int | None, cell: list[str] | None
) -> Any:
    """Stored pickles call this as `kiln._unpickle_fused`."""
    if cell:
        source.supply_cell(function, cell)
    return fuse(function, target=target, threads=threads)


_unpickle_fused.__module__ = "kiln"
