"""The table of what ATen's operations mean in kiln, and the types in which they compute."""

import enum
import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves, tree_map_only

from .._expr import Expr, call

Node = Any
Meaning = Callable[..., Any]

HALVES = (torch.float16, torch.bfloat16)
_INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_NARROW_INTEGERS = (torch.uint8, torch.int8, torch.int16)
_TYPES = (*_INTEGERS, *HALVES, torch.float32, torch.float64)
_MOST_AXES = 6  # Windows and look-ups need the two that this leaves of kiln's eight.

# Arguments that the type, place and strides of the result already account for.
_OF_THE_RESULT = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}
# Masks and indices, which keep their own types.
_SELECTORS = {"condition", "mask", "index", "indices", "target"}


class Kind(enum.Enum):
    ARITHMETIC = enum.auto()  # Its operands first take the result's type, or f32 for 16 bits.
    COMPARISON = enum.auto()  # They take the type in which they meet.
    PLAIN = enum.auto()  # They stay as they are.
    FREE = enum.auto()  # A view or a new tensor, which each of its users makes for itself.


@dataclass(frozen=True)
class Rule:
    meaning: Meaning
    kind: Kind
    arity: int  # The arguments that it takes, from the first. The others must have their defaults.
    when: Callable[..., bool] | None


_RULES: dict[str, Rule] = {}


def rule(
    operations: str, kind: Kind = Kind.ARITHMETIC, when: Callable[..., bool] | None = None
) -> Callable[[Meaning], Meaning]:
    """Gives a meaning to overloads such as "add.Tensor", if `when` holds of their fake arguments.

    The meaning's parameters say how many arguments it handles, so some lambdas only hide a few.
    """

    def add(meaning: Meaning) -> Meaning:
        arity = len(inspect.signature(meaning).parameters)
        for name in operations.split():
            overload = name if "." in name else f"{name}.default"
            _RULES[f"aten.{overload}"] = Rule(meaning, kind, arity, when)
        return meaning

    return add


def fake(node: Node) -> Any:
    """What tracing knows of the node's value: all but its elements."""
    return node.meta.get("val")


def is_item(node: Node) -> bool:
    return bool(node.op == "call_function" and node.target is operator.getitem)


def _arguments(node: Node) -> list[tuple[Any, Any]]:
    """Each parameter of the operation, and its value."""
    return [
        (p, node.args[at] if at < len(node.args) else node.kwargs.get(p.name, p.default_value))
        for at, p in enumerate(node.target._schema.arguments)
    ]


def _is_usable(value: Any, device: Any) -> bool:
    if isinstance(value, torch.Tensor):
        is_plain = value.layout == torch.strided and not value.is_neg() and value.device == device
        return is_plain and value.dtype in _TYPES and value.dim() <= _MOST_AXES
    return value is None or isinstance(value, bool | int | float | torch.SymInt)


def has_rule(operation: object) -> bool:
    return str(operation) in _RULES


def rule_for(node: Node) -> Rule | None:
    found = _RULES.get(str(node.target)) if node.op == "call_function" else None
    if found is None or any("val" not in each.meta for each in (node, *node.all_input_nodes)):
        return None
    values = tree_leaves([fake(each) for each in (node, *node.all_input_nodes)])
    device = next((value.device for value in values if isinstance(value, torch.Tensor)), None)
    if device is None or device.type not in ("cpu", "cuda"):
        return None
    if not all(_is_usable(value, device) for value in values) or free_unbacked_symbols(values):
        return None
    arguments = _arguments(node)
    for parameter, value in arguments[found.arity :]:
        if parameter.name not in _OF_THE_RESULT and value != parameter.default_value:
            return None
    taken = [map_arg(value, fake) for _, value in arguments[: found.arity]]
    # PyTorch lets a tensor of rank 0 have an axis 0.
    has_axes = any(parameter.name.startswith("dim") for parameter, _ in arguments)
    if has_axes and any(isinstance(x, torch.Tensor) and x.dim() == 0 for x in tree_leaves(taken)):
        return None
    return found if found.when is None or found.when(*taken) else None


def translate(node: Node, rule: Rule, value_of: Callable[[Node], Any]) -> Any:
    """The node's value as an `Expr`, or several. 16-bit floats are rounded only if need be."""
    results, arguments = fake(node), _arguments(node)[: rule.arity]
    common = None
    if rule.kind is Kind.COMPARISON:
        common = torch.result_type(*(map_arg(value, fake) for _, value in arguments))
    elif rule.kind is Kind.ARITHMETIC:
        common = next(result.dtype for result in tree_leaves(results) if result is not None)
        common = torch.float32 if common in HALVES else common

    def operand(name: str, value: Any) -> Any:
        value = map_arg(value, value_of)
        if common is None or name in _SELECTORS:
            return value
        if rule.kind is Kind.COMPARISON and type(value) is int and common in _INTEGERS:
            value = call("full", (), value, dtype="i64")  # PyTorch wraps one that does not fit.
        return tree_map_only(Expr, lambda x: x.astype(common), value)

    def typed(value: Expr, like: Any) -> Expr | None:
        if like is None:
            return None
        if like.dtype in _NARROW_INTEGERS and value._value.dtype() in ("f16", "bf16", "f32", "f64"):
            value = value.astype(torch.int32)  # So that it wraps, where kiln would saturate.
        stays_wide = rule.kind is Kind.ARITHMETIC and like.dtype in HALVES
        return value if stays_wide else value.astype(like.dtype)

    made = rule.meaning(*(operand(parameter.name, value) for parameter, value in arguments))
    if isinstance(results, torch.Tensor):
        return typed(made, results)
    return [typed(*pair) for pair in zip(made, results, strict=True)]
