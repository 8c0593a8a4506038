"""Serves a function that is not a pure one of named arrays, with a kernel for each template.

Constant arrays become further inputs of that kernel, and arrays that are written further results.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _data
from .._arrays import outputs_of
from .._errors import KilnTypeError, KilnValueError
from .._expr import Expr
from .._settings import DynamicAxes
from . import effects
from .effects import Effects, NeedsStaging
from .stand_in import with_stand_in
from .templates import Flattening, Group, Template, filled

Function = Callable[..., Any]
NewKernel = Callable[[Function, Sequence[str]], Any]


def is_method(parameters: Sequence[inspect.Parameter]) -> bool:
    return bool(parameters) and parameters[0].name == "self"


def is_needed(parameters: Sequence[inspect.Parameter], static: Sequence[str]) -> bool:
    """Whether the function's signature alone shows that it must be staged."""
    is_variadic = any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters)
    return bool(static) or is_variadic or is_method(parameters)


class Staging:
    def __init__(
        self,
        function: Function,
        static: Sequence[str],
        dynamic: DynamicAxes,
        new_kernel: NewKernel,
    ) -> None:
        self._function, self._static, self._dynamic = function, static, dynamic
        self._signature = inspect.signature(function)
        self._is_method = is_method([*self._signature.parameters.values()])
        self._new_kernel = new_kernel
        self._stages: dict[Group, Stage] = {}

    def stage(self, args: Any, kwargs: Any) -> tuple["Stage", dict[str, Any]]:
        """The stage that serves a call, and the call's inputs."""
        try:
            given = self._signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise KilnTypeError(f"{error}; the kernel takes {self._signature}") from None
        flat = Flattening(self._dynamic)
        items = [
            (name, self._flatten(flat, parameter, given.get(name, parameter.default)))
            for name, parameter in self._signature.parameters.items()
            if name in given or hasattr(parameter.default, "__dlpack__")
        ]
        template = Group(dict, tuple(items))
        stage = self._stages.get(template)
        if stage is None:
            stage = Stage(self._function, template, flat.inputs, self._new_kernel)
            stage = self._stages.setdefault(template, stage)
        return stage, flat.inputs

    def _flatten(self, flat: Flattening, parameter: inspect.Parameter, value: Any) -> Template:
        name = parameter.name
        if name == "self" and self._is_method and name not in self._static:
            return flat.instance(name, value)
        treat = flat.static if name in self._static else flat.input
        if parameter.kind is parameter.VAR_POSITIONAL:
            return Group(tuple, tuple((at, treat(f"{name}_{at}", x)) for at, x in enumerate(value)))
        if parameter.kind is parameter.VAR_KEYWORD:
            return Group(dict, tuple((key, treat(key, x)) for key, x in value.items()))
        return treat(name, value)


class Stage:
    """The kernel for one template."""

    def __init__(
        self, function: Function, template: Group, inputs: dict[str, Any], new_kernel: NewKernel
    ) -> None:
        self._function, self._template, self._names = function, template, [*inputs]
        self._uses_stand_in = False
        self._constants: dict[str, np.ndarray] | None = None
        self._kernel = new_kernel(self._trace, self._names)
        self._kernel.dump("graph", **inputs)  # This trace finds the constants and the writes.
        self._constants = {f"_constant{at}": x for at, x in enumerate(self._constants_found)}
        if self._constants:
            self._kernel = new_kernel(self._trace, [*self._names, *self._constants])

    def __getstate__(self) -> dict[str, Any]:
        """Dask pickles its kernel, which needs only `_trace`."""
        return {name: value for name, value in vars(self).items() if name != "_kernel"}

    def dump(self, level: str, inputs: dict[str, Any]) -> str:
        return str(self._kernel.dump(level, **inputs, **self._constants or {}))

    def __call__(self, inputs: dict[str, Any], out: Any) -> Any:
        arguments = inputs | (self._constants or {})
        if not self._written:
            return self._kernel(**arguments, out=out)
        targets = [inputs[name] for name in self._written]
        self._check_targets(inputs)
        if out is not None or all(self._returned):
            outs = outputs_of(out)
            if out is not None and any(self._returned):
                raise KilnTypeError("the kernel returns an argument that it writes: leave out= out")
            self._kernel(**arguments, out=(*outs, *targets))
            results = iter(outs)
        else:
            values = self._kernel(**arguments)
            for target, value in zip(targets, values[-len(targets) :], strict=True):
                target[...] = value
            results = iter(values)
        returned = tuple(inputs[name] if name else next(results) for name in self._returned)
        return returned if self._is_tuple else returned[0] if returned else None

    def _check_targets(self, inputs: dict[str, Any]) -> None:
        for name in self._written:
            target = inputs[name]
            if _data.is_held(target) or not hasattr(target, "__dlpack__"):
                kind = type(target).__name__
                raise KilnTypeError(f"the kernel writes to {name}, which cannot be this {kind}")
            if isinstance(target, np.ndarray) and not target.flags.writeable:
                raise KilnValueError(f"the kernel writes to {name}, which is read-only")
            for other in self._used_after_writes:
                if other != name and _overlap(target, inputs[other]):
                    raise KilnValueError(
                        f"the kernel writes to {name} and goes on to use {other}, which shares its "
                        f"memory: pass {other}.copy()"
                    )

    def _trace(self, *exprs: Expr) -> Any:
        try:
            return self._trace_once(exprs)
        except NeedsStaging as error:
            if self._uses_stand_in:
                raise KilnTypeError(str(error)) from None
        self._uses_stand_in = True
        return self._trace(*exprs)

    def _trace_once(self, exprs: Sequence[Expr]) -> Any:
        count = len(self._names)
        inputs = [expr.copy() for expr in exprs[:count]]  # A failed attempt must leave no writes.
        named = dict(zip(self._names, inputs, strict=True))
        witnesses = {name: expr._witness() for name, expr in named.items() if expr.ndim}
        report = Effects(inputs, None if self._constants is None else exprs[count:])
        report.uses_stand_in = self._uses_stand_in
        with effects.reporting_to(report):
            results = self._call(filled(self._template, named))
        for name, witness in witnesses.items():
            witness._warn_if_outdated(f"the caller's array {name}")

        self._is_tuple = isinstance(results, tuple | list)
        parts = results if self._is_tuple else [] if results is None else [results]
        for part in parts:
            if isinstance(part, Expr):
                part._use()  # Returning an input is a use of it, after every write.

        self._constants_found = report.constants
        self._written = [self._names[at] for at in report.written]
        self._used_after_writes = {
            *self._written,
            *(self._names[at] for at in report.read_after_writes),
        }
        if not self._written:
            return results
        names = {id(inputs[at]): self._names[at] for at in report.written}
        self._returned = [names.get(id(part)) for part in parts]
        """For each result, the written input that it is, if any."""
        computed = [part for part in parts if id(part) not in names]
        return (*computed, *(inputs[at] for at in report.written))

    def _call(self, arguments: dict[str, Any]) -> Any:
        function = with_stand_in(self._function) if self._uses_stand_in else self._function
        bound = inspect.BoundArguments(inspect.signature(self._function), arguments)
        bound.apply_defaults()
        instance = getattr(arguments.get("self"), "__dict__", {})
        before = dict(instance)
        results = function(*bound.args, **bound.kwargs)
        for name, value in instance.items():
            if name not in before or before[name] is not value:
                raise KilnTypeError(
                    f"a kernel cannot set self.{name}: return the value, or write self.{name}[...]"
                )
        return results


def _overlap(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return bool(np.shares_memory(a, b))
    if hasattr(a, "untyped_storage") and hasattr(b, "untyped_storage"):
        return bool(a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr())
    return a is b
