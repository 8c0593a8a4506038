"""Kernels: made from text or by tracing a function, and then called, dumped or pickled."""

import contextlib
import functools
import inspect
import operator
import os
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from types import MethodType
from typing import Any, Literal, SupportsIndex, overload

import numpy as np

from . import _data, _native, _torch
from ._arrays import outputs_of
from ._errors import Detour, KilnTypeError, KilnValueError
from ._expr import Expr, result_values, traced
from ._settings import (
    Accuracy,
    DynamicAxes,
    Settings,
    Target,
    mark_dynamic,
    native_options,
    settings_of,
)
from ._tracing import effects, staging
from ._tracing.stand_in import with_stand_in

Level = Literal["graph", "plan", "program", "asm", "llvm", "ptx"]
Function = Callable[..., Any]

PICKLE_VERSION = 1


class Kernel(_native.Callable):
    """A function of arrays, which compiles on its first call with each signature.

    Call it with the inputs, by position or by name. It returns an array, or a tuple of arrays, and
    writes them to `out=` if that is given. Kernels come from `kiln.compile` and `kiln.jit`.
    """

    __module__ = "kiln"

    def __init__(self, source: str | Function, settings: Settings) -> None:
        options = native_options(
            settings["target"], settings["threads"], settings["accuracy"], settings["offload"]
        )
        if isinstance(source, str):
            caller = _native.Caller(source, options)
        else:
            functools.update_wrapper(self, source, updated=())
            self._parameters = _parameters(source, settings["static"])
            # A strong reference from the extension would be a cycle that Python cannot collect.
            weak_self: Any = weakref.proxy(self)
            trace = functools.partial(Kernel._trace, weak_self)
            names = [parameter.name for parameter in self._parameters]
            caller = _native.Caller(trace, names, _defaults(self._parameters), options)
        mark_dynamic(caller, settings["dynamic"] or {})
        super().__init__(caller, Expr)
        self._source = source
        self._settings = settings
        self._flows = _data.Flows(caller)
        self._staging: staging.Staging | None = None
        self._pure_forms: dict[tuple[str, ...], Any] = {}
        self._token = os.urandom(8).hex()
        _torch.KERNELS[self._token] = self
        if not isinstance(source, str) and staging.is_needed(self._parameters, settings["static"]):
            self._stage()

    def __call__(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        """A real call goes straight to the extension. This is what `torch.compile` reads."""
        if _torch.is_being_compiled() and out is None and self._staging is None:
            from ._torch import dynamo

            values = (*args, *kwargs.values())
            if dynamo.takes(values):
                return dynamo.call(self._token, tuple(kwargs), *values)
        return super().__call__(*args, out=out, **kwargs)

    def foreach(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        """Calls the kernel for each item of the inputs that are lists. The others go to every call.

        It returns a list for each result, or writes to `out`: a list, or a tuple of them.
        """
        outs = outputs_of(out)
        if not all(isinstance(each, list) for each in outs):
            raise KilnTypeError("out must be a list of arrays, or a tuple of such lists")
        given = (*args, *kwargs.values(), *outs)
        counts = {len(each) for each in given if isinstance(each, list | tuple)}
        if len(counts) != 1:
            raise KilnValueError(f"foreach needs lists of one length, and got {sorted(counts)}")
        (count,) = counts
        args = tuple(tuple(x) if isinstance(x, list | tuple) else x for x in args)
        kwargs = {
            name: tuple(x) if isinstance(x, list | tuple) else x for name, x in kwargs.items()
        }
        targets = tuple(zip(*outs, strict=True)) if outs else None
        if targets and self._staging is None:
            with contextlib.suppress(Detour):
                self._caller.call_each(count, args, kwargs | {"out": targets})
                return out

        def nth(at: int) -> Any:
            positional = (x[at] if isinstance(x, tuple) else x for x in args)
            named = {name: x[at] if isinstance(x, tuple) else x for name, x in kwargs.items()}
            return self(*positional, **named, out=targets and targets[at])

        results = [nth(at) for at in range(count)]
        if out is None and results and isinstance(results[0], tuple):
            return tuple(map(list, zip(*results, strict=True)))
        return results if out is None else out

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """Only a function whose first parameter is `self` is a method."""
        is_method = not isinstance(self._source, str) and staging.is_method(self._parameters)
        return MethodType(self, instance) if is_method and instance is not None else self

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs, in the order in which a call takes them."""
        return tuple(self._caller.input_names)

    @property
    def target(self) -> str:
        """The target that runs the kernel on the host's arrays."""
        return self._caller.options.target

    def dump(self, level: Level, /, *args: Any, **kwargs: Any) -> str:
        """The kernel as "graph", "plan", "program", "asm", "llvm" or "ptx", for these arguments.

        Nothing runs, so the kernel's target need not be one that this machine has.
        """
        levels = _native.Level.__members__
        if not isinstance(level, str) or level not in levels:
            raise KilnValueError(f"the first argument of dump must be one of {', '.join(levels)}")
        if self._staging is None:
            with contextlib.suppress(Detour):
                return self._caller.dump(levels[level], args, kwargs)
        out = kwargs.pop("out", None)
        if self._staging is None:  # The detour was for an argument, and not for the function.
            inputs = _data.placeholders(self._bind(args, kwargs))
            return self.dump(level, **inputs, out=_torch.placeholder(out))
        stage, inputs = self._staging.stage(args, kwargs)
        return stage.dump(level, inputs)

    def __repr__(self) -> str:
        name = getattr(self, "__name__", None) or repr(self._source)
        return f"<kiln.Kernel {name} of ({', '.join(self.inputs)}) on {self.target}>"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        state: dict[str, Any] = {"version": PICKLE_VERSION, **self._settings}
        if isinstance(self._source, str):
            return _unpickle, (state | {"text": self._source},)
        name = pickles_by_name(self, self._source, operator.index(protocol))
        return name or (_unpickle, (state | {"function": self._source},))

    def _trace(
        self, handles: Sequence[_native.Handle | None], objects: Sequence[object]
    ) -> tuple[list[_native.Handle], bool]:
        """The extension calls this for each new signature, and learns if a tuple was returned."""
        assert callable(self._source)
        inputs, arrays = {}, {}
        for parameter, handle, given in zip(self._parameters, handles, objects, strict=True):
            if handle is not None:
                inputs[parameter.name] = Expr(handle)
                if not isinstance(given, int | float | complex | np.generic):
                    arrays[parameter.name] = inputs[parameter.name]._witness()
        try:
            with effects.reporting_to(None):
                results = self._apply(inputs)
                if any(witness._hold_memory().writes for witness in arrays.values()):
                    raise effects.NeedsStaging("it writes to an argument")
                values = result_values(results)
        except effects.NeedsStaging:
            self._stage()
            raise Detour("the function must be staged") from None
        for name, witness in arrays.items():
            witness._warn_if_outdated(f"the caller's array {name}")
        return values, isinstance(results, tuple | list)

    def _stage(self) -> None:
        """From now on, each call is served by a kernel for a pure form of the function."""
        assert callable(self._source)
        static, dynamic = self._settings["static"], self._settings["dynamic"] or {}
        new_kernel = functools.partial(pure_kernel, settings=self._settings)
        self._staging = self._staging or staging.Staging(self._source, static, dynamic, new_kernel)
        self._is_indirect = True

    def _call_indirectly(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        """What a call does if the extension cannot take its arguments as they are."""
        if self._staging is None:
            inputs = self._bind(args, kwargs)
            try:
                if out is not None:
                    outputs = [("out", x) for x in outputs_of(out)]
                    _torch.check_not_followed([*inputs.items(), *outputs])
                elif _torch.needs_autograd(inputs.values()):
                    from ._torch import autograd

                    return autograd.apply(*self._as_pure(inputs))
                return _data.call(self, self._flows, inputs, out)
            except Detour:  # Its first trace has just found that it must be staged.
                assert self._staging is not None
        stage, inputs = self._staging.stage(args, kwargs)
        return stage(inputs, out)

    def _as_pure(self, inputs: Mapping[str, Any]) -> tuple[Any, list[Any]]:
        """For autograd: the kernel as a function of just these inputs, and their values."""
        from ._torch.derivatives import Pure

        names = tuple(inputs)
        if names not in self._pure_forms:

            def run(*values: Any) -> Any:
                return self(**dict(zip(names, values, strict=True)))

            def trace(*values: Expr) -> Any:
                return self._apply(dict(zip(names, values, strict=True)))

            self._pure_forms[names] = Pure(trace, names, self._settings, run)
        return self._pure_forms[names], list(inputs.values())

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The inputs in order, but for those that are left to a constant default."""
        defaults = {} if isinstance(self._source, str) else _defaults(self._parameters)
        names = self.inputs
        given = dict(zip(names, args, strict=False), **kwargs)
        inputs = defaults | given
        if len(given) < len(args) + len(kwargs) or inputs.keys() != set(names):
            raise KilnTypeError(f"the kernel takes ({', '.join(names)})")
        omitted = {name for name, x in defaults.items() if inputs[name] is x and not _is_array(x)}
        return {name: inputs[name] for name in names if name not in omitted}

    def _apply(self, inputs: Mapping[str, Any]) -> Any:
        """The results in the trace that is going on. An input that is missing takes its default."""
        if isinstance(self._source, str):
            handles = [traced(inputs[name])._use() for name in self.inputs]
            results = tuple(map(Expr, _native.call_text(self._source, handles)))
            return results if len(results) > 1 else results[0]
        values = [(p, inputs.get(p.name, p.default)) for p in self._parameters]
        return self._source(
            *(x for p, x in values if p.kind is not p.KEYWORD_ONLY),
            **{p.name: x for p, x in values if p.kind is p.KEYWORD_ONLY},
        )

    def _inline(self, /, *args: Any, **kwargs: Any) -> Any:
        """What a call does when it comes from a function that is being traced."""
        if isinstance(self._source, str):
            return self._apply(self._bind(args, kwargs))
        report = effects.current.get()
        function = with_stand_in(self._source) if report and report.uses_stand_in else self._source
        return function(*args, **kwargs)


def compile(
    text: str,
    *,
    target: Target | None = None,
    threads: int | None = None,
    accuracy: Accuracy = "precise",
    dynamic: DynamicAxes | None = None,
    offload: bool = False,
) -> Kernel:
    """Makes a kernel from text, such as "gelu(x + b)".

    Args:
        text: Assignments, then the results. Its inputs are ordered by first appearance.
        target: What runs it. By default `KILN_TARGET`, else the first of `kiln.targets()`.
            Arrays on a GPU run there, whatever it is.
        threads: The most that a call may use. By default `KILN_THREADS`, else every usable core.
        accuracy: How closely `exp`, `tanh` and the like are computed.
        dynamic: Axes whose length may change without recompiling, as `{input: {axis: label}}`.
            Axes that must be equally long take the same label.
        offload: Lets a call on host arrays run on a GPU if that should be faster. The bits may
            then differ.
    """
    if not isinstance(text, str):
        raise KilnTypeError(
            f"compile takes a str, not a {type(text).__name__}; for a function, use kiln.jit"
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise KilnValueError(f"the kernel's text is not valid Unicode: {error}") from None
    return Kernel(text, settings_of(target, threads, accuracy, dynamic, offload))


@overload
def jit(
    function: Function,
    /,
    *,
    target: Target | None = None,
    threads: int | None = None,
    accuracy: Accuracy = "precise",
    dynamic: DynamicAxes | None = None,
    offload: bool = False,
    static: str | Sequence[str] = (),
) -> Kernel: ...
@overload
def jit(
    *,
    target: Target | None = None,
    threads: int | None = None,
    accuracy: Accuracy = "precise",
    dynamic: DynamicAxes | None = None,
    offload: bool = False,
    static: str | Sequence[str] = (),
) -> Callable[[Function], Kernel]: ...
def jit(
    function: Function | None = None,
    /,
    *,
    target: Target | None = None,
    threads: int | None = None,
    accuracy: Accuracy = "precise",
    dynamic: DynamicAxes | None = None,
    offload: bool = False,
    static: str | Sequence[str] = (),
) -> Kernel | Callable[[Function], Kernel]:
    """Makes a kernel from a function: `@kiln.jit`, or `@kiln.jit(threads=1)`.

    The function is traced for each signature, with an `Expr` for each argument of the call. A
    parameter that the call leaves out keeps its default, as a constant. One that is named in
    `static` keeps its value, which is then part of the signature. The other options are those of
    `kiln.compile`.
    """

    def decorate(function: Function) -> Kernel:
        if not callable(function):
            raise KilnTypeError(
                f"jit takes a function, not a {type(function).__name__}; for text, use kiln.compile"
            )
        return Kernel(function, settings_of(target, threads, accuracy, dynamic, offload, static))

    return decorate if function is None else decorate(function)


def _parameters(function: Function, static: Sequence[str]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        raise KilnTypeError(f"{function!r} has no signature: wrap it in a lambda") from None
    if "out" in parameters:
        raise KilnTypeError("out is reserved for a call's outputs: give the parameter another name")
    for name in static:
        if name not in parameters:
            raise KilnValueError(
                f"static names {name!r}, but the function takes ({', '.join(parameters)})"
            )
    return list(parameters.values())


def pure_kernel(trace: Function, names: Sequence[str], settings: Settings) -> Kernel:
    """The kernel of a pure function that takes an `Expr` for each name."""
    function: Any = functools.partial(trace)
    kind = inspect.Parameter.POSITIONAL_ONLY
    function.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])
    dynamic = {name: axes for name, axes in (settings["dynamic"] or {}).items() if name in names}
    return Kernel(function, settings | {"dynamic": dynamic, "static": ()})


def _is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__")


def _defaults(parameters: Sequence[inspect.Parameter]) -> dict[str, object]:
    """For the extension. A default that is no array or None stays a constant, marked by `...`."""
    return {
        p.name: p.default if p.default is None or _is_array(p.default) else ...
        for p in parameters
        if p.default is not p.empty
    }


def pickles_by_name(wrapper: object, function: Function, protocol: int) -> str | None:
    """Readies a decorated function for pickling, or gives the name to store in its wrapper's place.

    Pickle finds a function by its name, but after a decorator that name leads to the wrapper. So
    the function is renamed to `name.__wrapped__`, where pickle and cloudpickle do find it.
    """
    name = getattr(wrapper, "__qualname__", "")
    if _look_up(wrapper.__module__, name) is wrapper:
        if protocol < 4:  # These would pickle the wrapper again to follow a dotted name.
            return name
        function.__qualname__ = f"{name}.__wrapped__"
    return None


def _look_up(module: str, path: str) -> object:
    found: object = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, name, None)
    return found


def _unpickle(state: dict[str, Any]) -> Kernel:
    """Stored pickles call this as `kiln._unpickle`, so it must read every version for ever."""
    if state["version"] > PICKLE_VERSION:
        raise KilnValueError(
            f"this kernel was pickled in format {state['version']} by a later release of kiln, "
            f"and this one reads up to format {PICKLE_VERSION}: upgrade kiln-jit"
        )
    # Early pickles lack `offload` and `static`, which then take their defaults.
    settings = settings_of(**{key: state[key] for key in Settings.__annotations__ if key in state})
    return Kernel(state["text"] if "text" in state else state["function"], settings)


_unpickle.__module__ = "kiln"
