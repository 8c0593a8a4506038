"""The part of a run that Python still does: views, attributes and arithmetic on plain numbers.

It is done once on the values at hand, and written down as a function that does it again. Only steps
without side effects get here, and the function checks each type before it relies on that.
"""

import collections
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType, MemberDescriptorType, MethodDescriptorType, SimpleNamespace
from typing import Any

import numpy as np

from ..declined import FAULTS, Declined
from ..lower.graph import VIEWS

NUMBERS = (bool, int, float, complex)
OF_NUMBERS = frozenset([abs, math.sqrt, math.exp, math.log, math.sin, math.cos, math.tan])

_PLAIN_LOOK_UPS = [kind.__getattribute__ for kind in (object, tuple, list, dict, SimpleNamespace)]
_FIELD = type(vars(collections.namedtuple("_FIELD", "field"))["field"])
_PLAIN_DESCRIPTORS = (MemberDescriptorType, _FIELD, FunctionType, MethodDescriptorType)


def is_pure(function: object) -> bool:
    return any(function is known for known in (len, *VIEWS, *OF_NUMBERS))


def is_plain_attribute(kind: type, name: str) -> bool:
    """Whether reading it from any instance runs none of the user's code."""
    members = {name: x for base in reversed(kind.__mro__) for name, x in vars(base).items()}
    member = type(members.get(name))
    return (
        members["__getattribute__"] in _PLAIN_LOOK_UPS
        and "__getattr__" not in members
        and (member in _PLAIN_DESCRIPTORS or not hasattr(member, "__get__"))
    )


def integer_arithmetic(function: Callable[..., int], kind: type, *integers: Any) -> Any:
    """Arithmetic on NumPy's integer scalars, which raises where NumPy would warn of overflow."""
    return kind(function(*(int(kind(int(integer))) for integer in integers)))


def tuple_code(items: Iterable[str]) -> str:
    return "(" + "".join(f"{item}, " for item in items) + ")"


@dataclass(frozen=True)
class Known:
    """A value that Python has, and its name in the generated function."""

    name: str
    value: Any = field(compare=False)
    is_constant: bool = False


class Host:
    """Writes one variant of a site: a function for the types, and any options, that it has now."""

    def __init__(self, values: Sequence[object]) -> None:
        self._parameters = [Known(f"p{place}", value) for place, value in enumerate(values)]
        self._constants: dict[str, Any] = {"FAULTS": FAULTS}
        self._variables = {known.name: known.value for known in self._parameters}
        self._computed: dict[str, Known] = {}
        self._lines: dict[str, None] = {}
        self._signature = ", ".join(self._variables)

    def parameter(self, place: int) -> Known:
        return self._typed(self._parameters[place])

    def constant(self, value: object) -> str:
        if value is None or value is ... or (type(value) is int and 0 <= value < 2**64):
            return repr(value)
        name = f"c{id(value)}"
        self._constants[name] = value
        return name

    def literal(self, value: object) -> Known:
        return Known(self.constant(value), value, is_constant=True)

    def compute(self, code: str, is_constant: bool = False) -> Known:
        """The same code is run only once. Each use still gets a `Known` of its own, since Python
        would have made another view."""
        if code not in self._computed:
            self._computed[code] = (
                self.literal(self._value(code)) if is_constant else self.make(code)
            )
        return replace(self._computed[code])

    def make(self, code: str) -> Known:
        """Runs the code even if it has been run before, as it may give a new array each time."""
        known = Known(f"v{len(self._variables)}", self._value(code))
        self._variables[known.name] = known.value
        self._lines[f"{known.name} = {code}"] = None
        return self._typed(known)

    def ask(self, question: str) -> Any:
        """Evaluates the code. Calls with another answer will go to another variant."""
        answer = self._value(question)
        self._leave_if(f"{question} != {self.constant(answer)}")
        return answer

    def pin(self, known: Known) -> Any:
        """Gives the value. Calls with another will go to another variant."""
        kind = type(known.value)
        if known.is_constant or known.value is None or known.value is ...:
            return known.value
        if kind in (*NUMBERS, str) or issubclass(kind, np.dtype | np.integer | np.bool_):
            return self.ask(known.name)
        if kind is not type and not issubclass(kind, np.ufunc):
            raise Declined(f"an option is of type {kind.__name__}")
        self._leave_if(f"{known.name} is not {self.constant(known.value)}")
        return known.value

    def identify(self, known: Known, is_wanted: Callable[[Any], bool]) -> bool:
        """Whether it is one of NumPy's or Python's own functions, without keeping others alive."""
        if is_wanted(known.value):
            self._leave_if(f"{known.name} is not {self.constant(known.value)}")
            return True
        self._leave_if(f"{self.constant(is_wanted)}({known.name})")
        return False

    def function(self, ending: list[str], otherwise: Callable[..., Any]) -> Callable[..., Any]:
        lines = [f"def run({self._signature}):", " try:", "  pass"]
        lines += [f"  {line}" for line in self._lines]
        lines += [" except FAULTS:", "  return None", *(f" {line}" for line in ending)]
        scope = self._constants | {"otherwise": otherwise}
        exec(compile("\n".join(lines), "<kiln.fuse>", "exec"), scope)
        run: Callable[..., Any] = scope.pop("run")
        return run

    def _value(self, code: str) -> Any:
        return eval(code, self._constants, self._variables)

    def _typed(self, known: Known) -> Known:
        self._leave_if(f"type({known.name}) is not {self.constant(type(known.value))}")
        return known

    def _leave_if(self, condition: str) -> None:
        self._lines[f"if {condition}: return otherwise({self._signature})"] = None
