"""A function's syntax tree, and the way from a changed tree back to code."""

import __future__

import ast
import bisect
import contextlib
import dis
import functools
import linecache
import os
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any

from ..declined import Declined
from .templates import statements

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_FILENAME = "<kiln source>"
_SILENCE = "ignore", None, Warning, re.compile(_FILENAME), 0
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
# These instructions depend on what else was in the file or the notebook's cell.
_INCIDENTAL = frozenset(["EXTENDED_ARG", "NOP", "PUSH_NULL"])


class Source:
    """Found in the function's file, and trusted only if it compiles to the function's own code."""

    def __init__(self, function: FunctionType) -> None:
        code = function.__code__
        self.filename = code.co_filename
        self._name, self._free_names = code.co_name, code.co_freevars
        self._flags = code.co_flags & __future__.annotations.compiler_flag
        linecache.checkcache(self.filename)
        self._lines = linecache.getlines(self.filename, function.__globals__)
        if not self._lines:
            raise Declined("its source is not available")
        wanted = _instructions(code)
        for scopes, definition in _definitions(_parsed("".join(self._lines)), []):
            if _first_line(definition) == code.co_firstlineno:
                self._scopes, self._definition = scopes, definition
                compiled = self.compile(self.body, {})
                if compiled.co_freevars == code.co_freevars and _instructions(compiled) == wanted:
                    return
        raise Declined("its source is not what it was compiled from")

    @property
    def body(self) -> list[ast.stmt]:
        body = self._definition.body
        return body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)]

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        first = self._definition.lineno
        text = textwrap.dedent("".join(self._lines[first - 1 : self._definition.end_lineno]))
        return enumerate(text.splitlines(), first)

    def compile(self, body: list[ast.stmt], constants: Mapping[str, object]) -> CodeType:
        """The function's code with another body, in which some strings stand for objects."""
        is_async = isinstance(self._definition, ast.AsyncFunctionDef)
        tree = self._shell("async def _()" if is_async else "def _()", self._name, body)
        tree.args = _bare(self._definition.args)
        # Empty copies of the scopes round it give it the same qualified and private names, and the
        # innermost function among them supplies its free variables.
        free_names, depth = [name for name in self._free_names if name != "__class__"], 1
        for scope in reversed(self._scopes):
            if isinstance(scope, ast.ClassDef):
                tree = self._shell("class _", scope.name, [tree])
            else:
                name = getattr(scope, "name", "<lambda>")
                tree = self._shell(f"def _({', '.join(free_names)})", name, [tree])
                free_names = []
            depth += 1
        if free_names:  # It stands in a comprehension.
            tree, depth = self._shell(f"def _({', '.join(free_names)})", "_", [tree]), depth + 1
        code = _quietly_compiled(ast.Module([tree], []), self._flags)
        for _ in range(depth):
            code = next(inner for inner in code.co_consts if isinstance(inner, CodeType))
        return _finished(code, self.filename, constants)

    def _shell(self, header: str, name: str, body: list[ast.stmt]) -> Any:
        shell: Any = statements(f"{header}: pass", self._definition)[0]
        shell.name, shell.body, shell.lineno = name, body, _first_line(self._definition)
        return shell


def cell_of(function: FunctionType) -> list[str] | None:
    """Its source, if that is in no file, and so another process would not find it."""
    filename = function.__code__.co_filename
    return None if os.path.exists(filename) else linecache.getlines(filename)


def supply_cell(function: FunctionType, lines: list[str]) -> None:
    filename = function.__code__.co_filename
    if not linecache.getlines(filename):
        linecache.cache[filename] = sum(map(len, lines)), None, lines, filename


@functools.lru_cache(maxsize=4)
def _parsed(text: str) -> ast.Module:
    tree: ast.Module = _quietly_compiled(text, ast.PyCF_ONLY_AST)
    return tree


def _quietly_compiled(source: str | ast.Module, flags: int) -> Any:
    """Its warnings were given when it was first compiled. `catch_warnings` would affect other
    threads, and make the program repeat warnings that it gives only once."""
    filters: Any = warnings.filters
    filters.insert(0, _SILENCE)
    try:
        return compile(source, _FILENAME, "exec", flags, dont_inherit=True)
    finally:
        with contextlib.suppress(ValueError):
            filters.remove(_SILENCE)


def _definitions(node: ast.AST, scopes: list[Any]) -> Iterator[tuple[list[Any], Definition]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield scopes, child
        is_scope = isinstance(child, Definition | ast.ClassDef)
        yield from _definitions(child, [*scopes, child] if is_scope else scopes)


def _first_line(definition: Definition) -> int:
    return min(node.lineno for node in [definition, *getattr(definition, "decorator_list", ())])


def _bare(parameters: ast.arguments) -> ast.arguments:
    """Without defaults and annotations, which belong to the function and not to its code."""

    def bare(parameter: Any) -> Any:
        return parameter and ast.copy_location(ast.arg(parameter.arg), parameter)

    return ast.arguments(
        posonlyargs=[*map(bare, parameters.posonlyargs)],
        args=[*map(bare, parameters.args)],
        vararg=bare(parameters.vararg),
        kwonlyargs=[*map(bare, parameters.kwonlyargs)],
        kw_defaults=[None] * len(parameters.kwonlyargs),
        kwarg=bare(parameters.kwarg),
        defaults=[],
    )


def _instructions(code: CodeType) -> list[object]:
    """What the code does, in a form that can be compared."""
    kept = [each for each in dis.get_instructions(code) if each.opname not in _INCIDENTAL]
    offsets = [each.offset for each in kept]
    count = code.co_argcount + code.co_kwonlyargcount
    listing: list[object] = [code.co_varnames[:count]]
    for each in kept:
        operand = each.argval
        if each.opcode in _JUMPS:
            operand = bisect.bisect_left(offsets, operand)
        elif isinstance(operand, CodeType):
            operand = _instructions(operand)
        listing.append((each.opname.replace("_METHOD", "_ATTR"), type(operand), operand))
    return listing


def _finished(code: CodeType, filename: str, constants: Mapping[str, object]) -> CodeType:
    def substitute(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _finished(constant, filename, constants)
        return constants.get(constant, constant) if type(constant) is str else constant

    return code.replace(co_filename=filename, co_consts=tuple(map(substitute, code.co_consts)))
