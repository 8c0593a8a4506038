"""A call's arguments, as a flat list of inputs and a template of everything that is fixed.

Templates are equal just when the same trace serves them. They keep no input alive.
"""

import keyword
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import _data
from .._errors import KilnTypeError
from .._settings import DynamicAxes


class Slot(NamedTuple):
    """The place of an input."""

    name: str
    signature: object


class Fixed:
    """A static value. Values compare by type and equality, or by identity if unhashable."""

    __slots__ = ("key", "value")

    def __init__(self, value: object) -> None:
        self.value = value
        if isinstance(value, float | complex | slice | np.generic):  # `==` confuses 0.0 and -0.0.
            self.key: object = type(value), repr(value)
        else:
            self.key = type(value), value if _is_hashable(value) else id(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Group(NamedTuple):
    """A tuple, a list, a dict, or the attributes of an instance."""

    kind: type
    items: tuple[tuple[Any, "Template"], ...]


Template = Slot | Fixed | Group


class Flattening:
    def __init__(self, dynamic: DynamicAxes) -> None:
        self._dynamic = dynamic
        self.inputs: dict[str, Any] = {}

    def input(self, name: str, value: Any) -> Template:
        if value is None:
            return Fixed(None)
        name = re.sub(r"\W", "_", name)
        while name in self.inputs or name in ("out", "self") or keyword.iskeyword(name):
            name += "_"
        self.inputs[name] = value
        array = _data.placeholders({name: value})[name] if _data.is_held(value) else value
        shape: list[Any] = list(getattr(array, "shape", ()))
        for axis in self._dynamic.get(name, ()):
            if -len(shape) <= axis < len(shape):
                shape[axis] = None
        return Slot(name, (getattr(array, "dtype", type(array)), *shape))

    def static(self, name: str, value: Any) -> Template:
        if type(value) in (tuple, list):
            return Group(type(value), tuple((None, self.static(name, item)) for item in value))
        if not isinstance(value, slice) and not _is_hashable(value):
            raise KilnTypeError(
                f"{name} is static, so it must be hashable, and a {type(value).__name__} is not"
            )
        return Fixed(value)

    def instance(self, name: str, value: object) -> Template:
        """A method's `self`. Its arrays are inputs, so each call sees their current values."""
        if isinstance(value, type) or not hasattr(value, "__dict__"):
            return Fixed(value)
        items = ((key, self._attribute(f"{name}_{key}", item)) for key, item in vars(value).items())
        return Group(type(value), tuple(items))

    def _attribute(self, name: str, value: Any) -> Template:
        if type(value) in (tuple, list, dict):
            pairs = value.items() if type(value) is dict else enumerate(value)
            items = ((key, self._attribute(f"{name}_{key}", item)) for key, item in pairs)
            return Group(type(value), tuple(items))
        is_numeric = not isinstance(value, np.ndarray) or value.dtype.kind in "biufc"
        is_array = hasattr(type(value), "__dlpack__") or _data.holders.library_of(value)
        return self.input(name, value) if is_array and is_numeric else Fixed(value)


def filled(template: Template, inputs: Mapping[str, Any]) -> Any:
    if isinstance(template, Slot):
        return inputs[template.name]
    if isinstance(template, Fixed):
        return template.value
    kind, items = template.kind, [(key, filled(item, inputs)) for key, item in template.items]
    if kind in (tuple, list):
        return kind(item for _, item in items)
    if kind is dict:
        return dict(items)
    instance: object = object.__new__(kind)
    vars(instance).update(items)
    return instance


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
