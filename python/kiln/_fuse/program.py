"""A function's rewritten code, which all its closures share, and the calls that lead to more."""

from __future__ import annotations

import sysconfig
import weakref
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from .._settings import Target, native_options
from .declined import Declined
from .run.gates import PATIENCE, Gate, Gates, activity
from .run.site import Site
from .syntax.rewrite import Rewriter
from .syntax.source import Source
from .syntax.vocabulary import Vocabulary

_LIBRARIES = tuple({sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")})


class Options(NamedTuple):
    target: Target | None
    threads: int | None


class Program:
    def __init__(self, function: FunctionType, options: Options) -> None:
        self.name = function.__code__.co_name
        self.gates = Gates()
        self.source: Source | None = None
        self.code: CodeType | None = None
        self.notes: dict[int, str] = {}
        """Why a line has no site."""
        self.refusal = ""
        """Why the whole function has none."""
        module = function.__globals__.get("__name__")
        native = native_options(options.target, options.threads)
        try:
            self.source = Source(function)
            rewriter = Rewriter(
                function.__code__,
                Vocabulary(function, lambda callee: _is_followed(callee, module)),
                self.gates,
                lambda run: Site(self.gates, run, native),
                lambda: Call(self.gates, module, options),
            )
            body = rewriter.function_body(self.source.body)
            self.notes = rewriter.notes
            if self.gates.members:
                self.code = self.source.compile(body, rewriter.constants)
        except (Declined, RecursionError, SyntaxError) as error:
            self.refusal = str(error)

    def twin_of(self, function: FunctionType) -> FunctionType:
        """The function with its rewritten code. It shares the globals, defaults and closure."""
        if self.code is None:
            return function
        twin = FunctionType(
            self.code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, function.__qualname__
        return twin


class Call(Gate):
    """Stands before a call, and swaps a function of the user's for its rewritten twin."""

    __slots__ = ("activity", "callees", "module", "options")

    def __init__(self, gates: Gates, module: str | None, options: Options) -> None:
        super().__init__(gates)
        self.activity = -1
        self.module, self.options = module, options
        self.callees: weakref.WeakKeyDictionary[Program, None] = weakref.WeakKeyDictionary()

    def twin_of(self, callee: Any) -> Any:
        self.reach()
        is_method = type(callee) is MethodType
        function = callee.__func__ if is_method else callee
        if not _is_followed(function, self.module):
            self.miss(PATIENCE // 2)
            return callee
        program = program_of(function, self.options)
        self.callees[program] = None
        before, self.activity = self.activity, activity.count
        # Calls that only lead to each other, as in a recursion, must not keep each other awake.
        if program.gates.are_all_asleep or before == self.activity:
            self.miss()
        else:
            self.misses = 0
        twin = program.twin_of(function)
        return MethodType(twin, callee.__self__) if is_method else twin

    def wake(self) -> None:
        if not self.is_awake:
            super().wake()
            for program in list(self.callees):
                program.gates.wake()


def _is_followed(callee: object, module: str | None) -> bool:
    """Functions of the caller's own module are rewritten too, and all that are not installed."""
    return type(callee) is FunctionType and (
        callee.__globals__.get("__name__") == module
        or not callee.__code__.co_filename.startswith(_LIBRARIES)
    )


# By identity, since code objects from different files can be equal.
_programs: dict[tuple[int, Options], Program] = {}


def program_of(function: FunctionType, options: Options) -> Program:
    key = id(function.__code__), options
    program = _programs.get(key)
    if program is None:
        program = _programs.setdefault(key, Program(function, options))
        weakref.finalize(function.__code__, _programs.pop, key, None)
    return program
