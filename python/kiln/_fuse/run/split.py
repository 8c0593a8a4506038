"""Reads a run with the values at hand, and splits it between the host and a graph for a kernel."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._operators import OPERATORS
from ..declined import Declined
from ..lower import rules
from ..lower.graph import Graph, Node
from .host import Host, Known, tuple_code
from .reader import Item, Reader, is_array


@dataclass(frozen=True)
class Run:
    statements: list[ast.stmt]
    inputs: list[str]
    outputs: list[str]
    """The variables that it binds, and that may be read later."""
    is_part: bool
    """Whether it is one statement of a longer run."""

    @property
    def lines(self) -> list[int]:
        return [statement.lineno for statement in self.statements]


class Splitter:
    def __init__(self, run: Run, values: Sequence[object], stored: object) -> None:
        self.host = Host(values)
        self._run = run
        self._reader = Reader(self.host, run.inputs)
        self._kept: dict[Known, Known] = {}
        self._results: list[Node] = []
        self._write: tuple[Node, Known] | None = None
        self._unstored: Item = self.host.literal(stored)

    def split(self) -> tuple[Graph, str]:
        """The graph, and the code that makes the site's answer from the graph's `results`."""
        reader = self._reader
        for statement in self._run.statements:
            if self._write:
                raise Declined("it writes to an array before its last line")
            self._execute(statement)
        if not any(is_array(known) for known in reader.operands):
            raise Declined("it has no arithmetic on arrays")
        target = None
        if self._write:
            self._results.append(self._write[0])
            target = reader.operand(self._write[1]).place
        answer = self._code((*map(reader.variables.get, self._run.outputs), self._unstored))
        return Graph(reader.nodes, self._results, target, reader.reads_elements), answer

    @property
    def operands(self) -> str:
        return tuple_code(known.name for known in self._reader.operands)

    @property
    def signature(self) -> str:
        """Code for what a kernel depends on, beyond the types that the host checks."""
        reader = self._reader
        names = {reader.base_of(x).name: None for x in reader.operands if is_array(x)}
        return tuple_code(f"{x}.dtype, {x}.shape, {x}.strides" for x in names)

    def _execute(self, statement: ast.stmt) -> None:
        read = self._reader.read
        match statement:
            case ast.Assign(targets=[ast.Subscript() as target], value=value):
                self._store(target, None, read(value))
            case ast.Assign(targets=[target], value=value):
                self._bind(target, read(value))
            case ast.AugAssign(target=ast.Name() as target, op=op, value=value):
                self._update(target, OPERATORS[type(op)], read(value))
            case ast.AugAssign(target=ast.Subscript() as target, op=op, value=value):
                self._store(target, OPERATORS[type(op)], read(value))
            case ast.AugAssign(target=target, value=value):
                read(target)  # Python reads it before the value, so that must have no effect.
                self._unstored = read(value)

    def _bind(self, target: Any, value: Item) -> None:
        if isinstance(target, ast.Name):
            self._reader.variables[target.id] = value
            return
        items = self._reader.opened(value)
        if not isinstance(items, tuple) or len(items) != len(target.elts):
            raise Declined("it unpacks something other than a tuple of that length")
        for name, item in zip(target.elts, items, strict=True):
            self._bind(name, item)

    def _update(self, target: ast.Name, function: Callable[..., Any], value: Item) -> None:
        reader = self._reader
        old = reader.read(target)
        if isinstance(old, Known) and is_array(old):
            self._write = reader.node(rules.update, [old, value], function=function), old
        elif isinstance(old, Node):
            self._replace(target.id, reader.node(rules.update, [old, value], function=function))
        else:
            reader.variables[target.id] = reader.operate(function, old, value)

    def _replace(self, name: str, new: Node) -> None:
        """A new array that nothing else can see may as well be replaced as written to."""
        variables = self._reader.variables
        old = variables.pop(name)
        assert isinstance(old, Node)
        if old.is_view or any(_is_made_of(item, old) for item in variables.values()):
            raise Declined(f"it updates {name}, which has a view or another name")
        variables[name] = new

    def _store(self, target: ast.Subscript, function: Any, value: Item) -> None:
        """What is not a plain write to an array's elements is left for Python to store."""
        reader = self._reader
        base, index = reader.read(target.value), reader.opened(reader.read(target.slice))
        name = getattr(target.value, "id", None)
        if (is_array(base) or (name and isinstance(base, Node))) and reader.is_mask(index):
            if function:
                selected = reader.subscript(base, index)
                value = reader.node(rules.update, [selected, value], function=function)
            whole = reader.node(rules.assign_where, [base, reader.mask(index), value])
            if isinstance(base, Known):
                self._write = whole, base
            else:
                self._replace(str(name), whole)
            return
        is_plain = is_array(base) and reader.is_basic(index)
        old: Any = reader.subscript(base, index) if function or is_plain else None
        if not (is_plain and is_array(old)):
            self._unstored = value
        elif function:
            self._write = reader.node(rules.update, [old, value], function=function), old
        else:
            self._write = reader.node(rules.assign, [old, value]), old

    def _code(self, item: Any) -> str:
        if isinstance(item, Known):
            is_mutable = type(item.value) in (np.ndarray, list)
            if is_mutable and self._kept.setdefault(item, item) is not item:
                raise Declined("it keeps the same slice twice")
            return item.name
        if isinstance(item, tuple):
            return tuple_code(map(self._code, item))
        if isinstance(item, slice):
            return f"slice{self._code((item.start, item.stop, item.step))}"
        if item.is_view:
            raise Declined("it keeps a view of a new array")
        if item not in self._results:
            self._results.append(item)
        return f"results[{self._results.index(item)}]"


def _is_made_of(item: Item, array: Node) -> bool:
    if isinstance(item, tuple):
        return any(_is_made_of(each, array) for each in item)
    if not isinstance(item, Node):
        return False
    return item is array or (item.is_view and _is_made_of(item.operands[0], array))
