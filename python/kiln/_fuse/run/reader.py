"""Evaluates a run's expressions: on the host where that is cheap, and else as nodes of a graph."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from ..._operators import OPERATORS
from ..declined import Declined
from ..lower import rules
from ..lower.graph import VIEWS, Input, Node
from . import host as on_host
from .host import NUMBERS, Host, Known, tuple_code

Item: TypeAlias = "Known | Node | slice | tuple[Item, ...]"

_ARRAY_ATTRIBUTES = frozenset(["T", "real", "imag", "shape", "ndim", "size", "dtype"])
_NODE_ATTRIBUTES: dict[str, Any] = {"T": np.transpose, "real": np.real, "imag": np.imag}
_INDEX_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.floordiv, operator.neg)
_SCALARS = tuple({np.dtype(code).type for code in "?" + np.typecodes["AllInteger"] + "fdFD"})
_OPERANDS: tuple[type, ...] = (np.ndarray, type(None), *NUMBERS, *_SCALARS)
_INTEGERS = (int, *(kind for kind in _SCALARS if issubclass(kind, np.integer)))
_SYMBOLS = {operator.add: "+", operator.sub: "-", operator.mul: "*", operator.truediv: "/"}


def is_array(item: Item) -> bool:
    return isinstance(item, Known) and type(item.value) is np.ndarray


def _is_a(item: Item, *kinds: type) -> bool:
    """Whether the host has it, with exactly one of these types. A subclass may mean anything."""
    return isinstance(item, Known) and type(item.value) in kinds


class Reader:
    def __init__(self, host: Host, inputs: Sequence[str]) -> None:
        self._host = host
        self._inputs = inputs
        self._bases: dict[Known, Known] = {}
        self._masks: list[Node] = []
        self.variables: dict[str, Item] = {}
        self.nodes: list[Node] = []
        self.operands: list[Known] = []
        """What the host passes to the kernel."""
        self.reads_elements = False

    def read(self, tree: ast.expr | None) -> Item:
        match tree:
            case None:
                return self._host.literal(None)
            case ast.Constant(value=value):
                return self._host.literal(value)
            case ast.Name(id=name):
                if name not in self.variables:
                    self.variables[name] = self._host.parameter(self._inputs.index(name))
                return self.variables[name]
            case ast.Tuple(elts=items):
                return tuple(map(self.read, items))
            case ast.Slice(lower=start, upper=stop, step=step):
                return slice(self.read(start), self.read(stop), self.read(step))
            case ast.UnaryOp(op=op, operand=operand):
                return self.operate(OPERATORS[type(op)], self.read(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self.operate(OPERATORS[type(op)], self.read(left), self.read(right))
            case ast.Attribute(value=owner, attr=name):
                return self._attribute(self.read(owner), name)
            case ast.Subscript(value=base, slice=index):
                return self.subscript(self.read(base), self.opened(self.read(index)))
            case ast.Call():
                return self._call(tree)
        raise Declined(f"it has a {type(tree).__name__}")

    def operate(self, function: Callable[..., Any], *items: Any) -> Item:
        host = self._host
        if all(_is_a(item, *NUMBERS) for item in items):
            if function is operator.invert and _is_a(items[0], bool):
                raise Declined("it inverts a bool")  # Python warns.
            names = [item.name for item in items]
            code = f"{host.constant(function)}({', '.join(names)})"
            if function in _SYMBOLS:
                code = f" {_SYMBOLS[function]} ".join(names)
            return host.compute(code, all(item.is_constant for item in items))
        kinds = {type(item.value) for item in items if isinstance(item, Known)} - {int}
        are_integers = all(_is_a(item, *_INTEGERS) for item in items)
        if are_integers and len(kinds) == 1 and function in _INDEX_ARITHMETIC:
            parts = [*map(host.constant, (function, *kinds)), *(item.name for item in items)]
            return host.compute(f"{host.constant(on_host.integer_arithmetic)}({', '.join(parts)})")
        return self.node(function, items)

    def subscript(self, base: Item, index: Item) -> Item:
        if isinstance(base, tuple) and isinstance(index, Known):
            return base[self._host.pin(index)]  # type: ignore[no-any-return]
        if isinstance(index, Node) or is_array(index):
            return self.node(rules.select, [base, self.mask(index)])
        if isinstance(base, Node):
            return self.node(operator.getitem, [base], self._pinned(index))
        if not isinstance(base, Known) or not _is_a(base, np.ndarray, tuple, list, dict):
            raise Declined(f"it indexes {_kind_of(base)}")
        if _is_a(base, dict) and isinstance(index, Known) and _is_a(index, str):
            return self._host.compute(f"{base.name}[{index.name}]")
        code, is_constant = self._index_code(index)
        item = self._host.compute(f"{base.name}[{code}]")
        self.reads_elements |= is_array(base) and not is_array(item)
        if is_constant and is_array(base):
            self._bases[item] = self.base_of(base)
        return item

    def base_of(self, array: Known) -> Known:
        """The array that it is a constant slice of, whose signature covers it too, or itself."""
        return self._bases.get(array, array)

    def is_basic(self, index: Item) -> bool:
        if isinstance(index, slice):
            index = index.start, index.stop, index.step
        if isinstance(index, tuple):
            return all(map(self.is_basic, index))
        return _is_a(index, *_INTEGERS, type(None), type(...))

    def is_mask(self, index: Item) -> bool:
        """The type of a node is not known yet, and it is most likely a comparison."""
        if isinstance(index, Known) and is_array(index):
            return bool(self._host.ask(f"{index.name}.dtype.kind") == "b")
        return isinstance(index, Node)

    def mask(self, index: Item) -> Item:
        """One node for all the spellings of `x > 0` in `x[x > 0] = f(x[x > 0])`."""
        if not isinstance(index, Node):
            return index
        self._masks.append(index)
        return next(mask for mask in self._masks if mask.equals(index))

    def opened(self, item: Item) -> Item:
        """Takes apart any tuple or slice that the host holds, so that all its types are checked."""
        host = self._host
        if isinstance(item, tuple):
            return tuple(map(self.opened, item))
        if isinstance(item, Known) and _is_a(item, tuple):
            places = range(host.ask(f"len({item.name})"))
            return tuple(self.opened(host.compute(f"{item.name}[{at}]")) for at in places)
        if isinstance(item, Known) and _is_a(item, slice):
            return slice(*(host.compute(f"{item.name}.{at}") for at in ("start", "stop", "step")))
        return item

    def node(self, rule: Any, operands: Sequence[Item], /, *options: Any, **named: Any) -> Node:
        self.nodes.append(Node(rule, tuple(map(self._argument, operands)), options, named))
        return self.nodes[-1]

    def operand(self, known: Known) -> Input:
        if known not in self.operands:
            self.operands.append(known)
        return Input(self.operands.index(known))

    def _argument(self, item: Item) -> Any:
        if isinstance(item, Node):
            return item
        if not isinstance(item, Known) or not _is_a(item, *_OPERANDS):
            raise Declined(f"an operand is {_kind_of(item)}")
        return item.value if item.is_constant or item.value is None else self.operand(item)

    def _pinned(self, item: Item) -> Any:
        item = self.opened(item)
        if isinstance(item, tuple):
            return tuple(map(self._pinned, item))
        if isinstance(item, slice):
            return slice(*map(self._pinned, (item.start, item.stop, item.step)))
        if isinstance(item, Node):
            raise Declined("an index or an option is computed from arrays")
        return self._host.pin(item)

    def _index_code(self, index: Item) -> tuple[str, bool]:
        """The code for a basic index, and whether it is constant."""
        if isinstance(index, Known) and self.is_basic(index):
            return index.name, index.is_constant
        if not isinstance(index, tuple | slice):
            raise Declined(f"an index is {_kind_of(index)}")
        items = index if isinstance(index, tuple) else (index.start, index.stop, index.step)
        parts = [*map(self._index_code, items)]
        code = tuple_code(part for part, _ in parts)
        code = code if isinstance(index, tuple) else f"slice{code}"
        if all(is_constant for _, is_constant in parts):
            return self._host.compute(code, is_constant=True).name, True
        return code, False

    def _attribute(self, owner: Item, name: str) -> Item:
        if isinstance(owner, Node) and name in _NODE_ATTRIBUTES:
            return self.node(_NODE_ATTRIBUTES[name], [owner])
        if isinstance(owner, Known) and self._is_plain(owner, name):
            return self._host.compute(f"({owner.name}).{name}")
        raise Declined(f"it reads .{name} of {_kind_of(owner)}")

    def _is_plain(self, owner: Known, name: str) -> bool:
        if _is_a(owner, ModuleType):
            return bool(self._host.ask(f"({name!r} in {owner.name}.__dict__)"))
        if _is_a(owner, np.ndarray, *NUMBERS, *_SCALARS):
            return name in _ARRAY_ATTRIBUTES
        return on_host.is_plain_attribute(type(owner.value), name)

    def _call(self, tree: ast.Call) -> Item:
        function, args = self._callee(tree.func)
        args += map(self.read, tree.args)
        named = {str(keyword.arg): self.read(keyword.value) for keyword in tree.keywords}
        is_method = len(args) > len(tree.args)
        if is_method and len(args) > 2 and function in (np.reshape, np.transpose):
            args = [args[0], tuple(args[1:])]
        if on_host.is_pure(function) and (done := self._call_on_host(function, args, named)):
            return done
        if not rules.is_known(function):
            raise Declined(f"it calls {function.__name__} on {_kind_of(args[0])}")
        count = rules.operand_count(function)
        return self.node(
            function,
            args[:count],
            *map(self._pinned, args[count:]),
            **{name: self._pinned(item) for name, item in named.items()},
        )

    def _callee(self, tree: ast.expr) -> tuple[Any, list[Item]]:
        """A function, and the arguments that are bound to it."""
        host = self._host
        if not isinstance(tree, ast.Attribute):
            callee = self.read(tree)
        elif isinstance(owner := self.read(tree.value), Node) or is_array(owner):
            if tree.attr not in rules.METHODS:
                raise Declined(f"it calls the method {tree.attr}")
            return rules.METHODS[tree.attr], [owner]
        elif (
            isinstance(owner, Known) and _is_a(owner, np.ufunc) and tree.attr in ("outer", "reduce")
        ):
            return rules.UfuncMethod(host.pin(owner), tree.attr), []
        else:
            callee = self._attribute(owner, tree.attr)
        if isinstance(callee, Known) and host.identify(callee, _is_known):
            return callee.value, []
        raise Declined(f"it calls {ast.unparse(tree)}, which is not a function that kiln has")

    def _call_on_host(self, function: Any, args: list[Item], named: dict[str, Item]) -> Item | None:
        host = self._host
        first = args[0]
        if not isinstance(first, Known):
            return None
        if function in VIEWS and is_array(first):
            self.reads_elements |= function in (np.reshape, np.ravel)
            options = [self._index_code(self.opened(x))[0] for x in args[1:]]
            options += [f"{key}={self._index_code(self.opened(x))[0]}" for key, x in named.items()]
            return host.make(f"{host.constant(function)}({', '.join([first.name, *options])})")
        kinds = (np.ndarray, tuple, list) if function is len else NUMBERS
        if function not in VIEWS and len(args) == 1 and not named and _is_a(first, *kinds):
            return host.compute(f"{host.constant(function)}({first.name})", first.is_constant)
        return None


def _is_known(function: object) -> bool:
    return rules.is_known(function) or on_host.is_pure(function)


def _kind_of(item: Item) -> str:
    if isinstance(item, Node):
        return "a new array"
    return f"a value of type {type(item.value if isinstance(item, Known) else item).__name__}"
