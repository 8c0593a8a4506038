"""What a traced function computes with. Every operation goes by name to kiln's one table."""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from . import _aliases, _native, _numpy
from ._dtypes import numpy_type, type_name
from ._errors import KilnTypeError
from ._subclasses import check_subclass
from ._tracing import effects, reductions, writes

Axes: TypeAlias = int | Sequence[int] | None

# The integers that these functions take are axes, extents or positions, so NumPy's will do.
STRUCTURAL = {
    *_numpy.REDUCTIONS,
    *"""logsumexp softmax log_softmax layer_norm rms_norm getitem transpose reshape flip
    broadcast_to arange concatenate stack take take_along_axis squeeze expand_dims swapaxes moveaxis
    repeat tile roll diagonal diff tril triu pad sliding_window_view vecdot tensordot zeros ones eye
    linspace nansum nanmean nanvar nanstd nanmin nanmax count_nonzero cumsum cumprod cummax cummin
    sort argsort topk argtopk median random_bits random_uniform random_normal""".split(),
}
# These take words, as for `mode`. Any other string is an error.
WORDED = {"pad", "take", "einsum", "searchsorted"}
# These take tuples of tuples.
PAIRED = {"pad", "tensordot"}
# Besides the reductions, PyTorch has these methods too, with other arguments.
_SHARED_METHODS = "cumsum cumprod sort argsort squeeze flatten view transpose"


def call(function: str, /, *args: object, **kwargs: object) -> Expr:
    """The language's `function` of any Python arguments that have a meaning in it."""
    if kwargs.get("dtype") is not None and not isinstance(kwargs["dtype"], TypeName):
        kwargs["dtype"] = TypeName(type_name(kwargs["dtype"]))
    positional = [_plain(argument, function) for argument in args]
    named = {name: _plain(argument, function) for name, argument in kwargs.items()}
    result = Expr(_native.call(function, positional, named))
    base = args[0] if args and function in _aliases.VIEWS else None
    if isinstance(base, Expr) and (function != "getitem" or _index_gives_view(args[-1], result)):
        result._derive(_aliases.Source(base, function, args[1:], tuple(kwargs.items())))
    return result


def traced(value: Any) -> Expr:
    """Any number, array or list, as a traced value."""
    if isinstance(value, Expr):
        return value
    if not isinstance(value, list | tuple | range):
        return Expr(_handle(value, "an array"))
    if holds_traced(value):
        return call("stack", [*map(traced, value)])
    return _constant(np.asarray(value))


def possible_view(value: Expr, base: Expr, function: str) -> Expr:
    """The value, marked as one that may share the base's memory in ways that kiln cannot follow."""
    view = value.copy()
    view._derive(_aliases.Source(base, function))
    return view


def holds_traced(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(holds_traced, value))
    return isinstance(value, Expr)


def _handle(value: object, user: str) -> _native.Handle:
    """`user` is what an error says cannot take the value."""
    plain: Any = _plain(value, user)
    return plain if isinstance(plain, _native.Handle) else _native.literal(plain)


def _constant(array: np.ndarray) -> Expr:
    """An array that is not an argument. Unless it is all one value, it must become an input."""
    dtype = type_name(array.dtype)
    first = array.flat[0] if array.size else array.dtype.type(0)
    if array.tobytes() == first.tobytes() * array.size:
        return call("full", array.shape, first, dtype=TypeName(dtype))
    report = effects.required("an array can meet kiln's functions only in a @kiln.jit function")
    supplied = report.constant(array)
    return call("zeros", array.shape, dtype=TypeName(dtype)) if supplied is None else supplied


def operand(value: Any) -> Any:
    """For an argument that cannot be a shape or axes, so that a list must mean an array."""
    return traced(value) if isinstance(value, list | tuple | range) else value


def _index(item: Any) -> Any:
    if not isinstance(item, list | range | np.ndarray) or holds_traced(item):
        return operand(item) if isinstance(item, list) else item
    array = np.asarray(item)
    return array if array.size else array.astype(bool if array.dtype == bool else np.intp)


def _indices(index: Any) -> Any:
    """Lists become arrays, and constant masks the positions that they choose."""
    items: list[Any] = []
    for item in map(_index, index if isinstance(index, tuple) else (index,)):
        is_mask = isinstance(item, np.ndarray) and item.dtype == bool and item.ndim
        items += item.nonzero() if is_mask else [item]
    return tuple(items)


def _index_gives_view(index: object, result: Expr) -> bool:
    """NumPy copies for an index that is an array, and gives a single element as a scalar."""
    items = index if isinstance(index, tuple) else (index,)
    if any(isinstance(item, Expr | np.ndarray) and item.ndim > 0 for item in items):
        return False
    return result.ndim > 0 or any(item is ... for item in items)


def result_values(results: object) -> list[_native.Handle]:
    """The extension's handles for what a traced function returned."""
    values = []
    for result in results if isinstance(results, tuple | list) else [results]:
        if result is None or isinstance(result, tuple | list | dict | str):
            kind = "None" if result is None else f"a {type(result).__name__}"
            raise KilnTypeError(f"a kernel returns an array or a flat tuple of arrays, not {kind}")
        values.append(_handle(result, "return"))
    return values


class TypeName(str):
    """A checked name of a type. `call` refuses other strings, except where it expects words."""


def _plain(value: object, function: str, depth: int = 0) -> object:
    """An argument in one of the few forms that the extension takes."""
    if isinstance(value, Expr):
        return value._use()
    if type(value) not in (int, float, complex) and isinstance(
        value, int | float | complex | np.generic | np.ndarray
    ):
        check_subclass("value", value)
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 and value.dtype.kind != "O":
        if function in STRUCTURAL and value.dtype.kind in "biu":
            return value.item()
        dtype = type_name(value.dtype)
        return _native.call("astype", [_plain(value.item(), function), dtype], {})
    if isinstance(value, complex):
        return _native.call("complex", [value.real, value.imag], {})
    if isinstance(value, int) and not -(2**63) <= value < 2**64 and value.bit_length() < 1024:
        # The extension takes 64 bits at a time, and its arithmetic on numbers holds more.
        high, low = divmod(value, 2**62)
        shifted = _native.call("multiply", [_plain(high, function), 2**62], {})
        return _native.call("add", [shifted, low], {})
    if value is None or value is ... or isinstance(value, int | float | TypeName):
        return value
    if isinstance(value, str) and function in WORDED:
        return value.encode("ascii", "backslashreplace")
    if isinstance(value, slice):
        return slice(*(_slice_bound(bound) for bound in (value.start, value.stop, value.step)))
    if isinstance(value, tuple | list | range) and depth < (2 if function in PAIRED else 1):
        return tuple(_plain(item, function, depth + 1) for item in value)
    if isinstance(value, np.ndarray):
        return _constant(value)._value
    if hasattr(value, "__array__") or hasattr(value, "__dlpack__"):
        raise KilnTypeError(
            f"{function} got a {type(value).__name__} that is not an argument of a @kiln.jit "
            "function. Only NumPy's arrays can be constants: add a parameter for it"
        )
    raise KilnTypeError(f"{function} cannot take a value of type {type(value).__name__}")


def _slice_bound(bound: Any) -> int | None:
    if bound is None:
        return None
    if not hasattr(bound, "__index__"):
        raise KilnTypeError(f"a slice's bounds must be integers or None, not {bound!r}")
    return max(-(2**63) + 1, min(operator.index(bound), 2**63 - 1))


def _operator(name: str) -> Callable[[Expr, Operand], Expr]:
    return lambda self, other: call(name, self, operand(other))


def _reflected(name: str) -> Callable[[Expr, Operand], Expr]:
    return lambda self, other: call(name, operand(other), self)


def _augmented(name: str, symbol: str) -> Callable[[Expr, Operand], Expr]:
    def method(self: Expr, other: Operand) -> Expr:
        result = call(name, self, operand(other))
        if self._memory is not None or self.ndim > 0:  # Else NumPy has a scalar, and rebinds too.
            self._hold_memory().update(symbol, sys._getframe(1))
            result._derive(_aliases.Source(self, symbol, is_update=True))
        return result

    return method


def _reduction(name: str) -> Callable[..., Expr]:
    def method(self: Expr, axis: Axes = None, dtype: Any = None, **options: Any) -> Expr:
        x = self if dtype is None else self.astype(dtype)
        result: Expr = reductions.reduce(call, name, x, axis, **options)
        return result if dtype is None else result.astype(dtype)

    method.__name__, method.__doc__ = name, f"As `kiln.{name}`, after converting to any `dtype`."
    return method


def _as_numpy(name: str) -> Callable[..., Expr]:
    return lambda self, *args, **kwargs: getattr(np, name)(self, *args, **kwargs)


def _pytorch_method(x: Expr, name: str) -> Callable[..., Any] | None:
    """The tensor method of that name, bound to x. Code that uses one has imported torch."""
    method = getattr(getattr(sys.modules.get("torch"), "Tensor", None), name, None)
    if not callable(method):
        return None
    return lambda *args, **kwargs: x.__torch_function__(method, (), (x, *args), kwargs)


def _suits_only_pytorch(name: str, x: Expr, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    if kwargs.keys() & {"dim", "keepdim", "dim0", "start_dim", "unbiased"}:
        return True
    if name == "transpose":  # NumPy takes all the axes, and PyTorch the two to swap.
        return len(args) == 2 and all(isinstance(axis, int) for axis in args) and x.ndim != 2
    return name in ("view", "flatten") and bool(args) and isinstance(args[0], int | tuple | list)


def _shared_with_pytorch(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    """A method that both libraries have is NumPy's, unless only PyTorch takes its arguments."""

    @functools.wraps(method)
    def either(self: Expr, *args: Any, **kwargs: Any) -> Any:
        if _suits_only_pytorch(name, self, args, kwargs) and (bound := _pytorch_method(self, name)):
            return bound(*args, **kwargs)
        return method(self, *args, **kwargs)

    return either


class Expr:
    """Stands for an array or a number while `kiln.jit` traces a function.

    It has a shape and a type but no values. Operators, indexing, kiln's functions and those of
    NumPy's that the language has all give new expressions.
    """

    __module__ = "kiln"
    __slots__ = ("_memory", "_seen_update", "_seen_writes", "_source", "_value")

    def __init__(self, value: _native.Handle) -> None:
        self._value = value
        self._memory: _aliases.Memory | None = None
        self._source: _aliases.Source | None = None
        self._seen_update: _aliases.Update | None = None
        self._seen_writes = 0

    def _hold_memory(self) -> _aliases.Memory:
        if self._memory is None:
            self._memory = _aliases.Memory()
        return self._memory

    def _derive(self, source: _aliases.Source) -> None:
        self._source = source
        self._memory = memory = source.base._hold_memory()
        self._seen_update, self._seen_writes = memory.last_update, memory.writes

    def _witness(self) -> Expr:
        """A view of all of it, from which a trace can later tell if the array was changed."""
        witness = Expr(self._value)
        witness._derive(_aliases.Source(self, "getitem", ((...,),)))
        return witness

    def _use(self) -> _native.Handle:
        """Its current value. A view is taken anew if its memory has been written since."""
        memory, source = self._memory, self._source
        if memory is not None:
            memory.reads += 1
            self._warn_if_outdated()
            if source is not None and self._seen_writes != memory.writes:
                self._value = writes.taken_anew(call, source)._value
                self._seen_writes = memory.writes
        return self._value

    def _become(self, new: Expr) -> None:
        """Changes it in place, and with it whatever it is a view of."""
        memory = self._hold_memory()
        if self._source is None:
            memory.writes += 1
        else:
            self._source.base._become(writes.base_after(call, self._source, new))
        self._value = new._value
        self._seen_update, self._seen_writes = memory.last_update, memory.writes

    def _warn_if_outdated(self, description: str = "an alias or a view that is used later") -> None:
        update = None if self._memory is None else self._memory.last_update
        if update is not None and update is not self._seen_update:
            self._seen_update = update
            _aliases.warn(update, description)

    @property
    def shape(self) -> tuple[Any, ...]:
        """Integers, except that the length of a dynamic axis is an `Expr`."""
        lengths = ((extent, extent.as_integer()) for extent in self._value.shape())
        return tuple(Expr(extent) if known is None else known for extent, known in lengths)

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_type(self._value.dtype())

    @property
    def ndim(self) -> int:
        return len(self._value.shape())

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def T(self) -> Expr:
        return call("transpose", self)

    @property
    def mT(self) -> Expr:
        return call("swapaxes", self, -1, -2)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def device(self) -> str:
        """For the Array API. A trace serves every device, so this is NumPy's word for its own."""
        return "cpu"

    def copy(self, order: str = "C") -> Expr:
        return Expr(self._use())

    def flatten(self, order: str = "C") -> Expr:
        return self.ravel(order).copy()

    def sort(self, axis: int = -1, kind: str | None = None) -> None:
        self[...] = call("sort", self, axis)

    def fill(self, value: Operand) -> None:
        self[...] = value

    @property
    def real(self) -> Expr:
        return call("real", self)

    @property
    def imag(self) -> Expr:
        return call("imag", self)

    def conj(self) -> Expr:
        """As in NumPy, a real array is its own conjugate, and is not copied."""
        return call("conj", self) if self._value.dtype() in ("c64", "c128") else self

    conjugate = conj

    def astype(self, dtype: Any, *, copy: bool = True) -> Expr:
        """Converts to a type given as `numpy.float16`, `torch.float16`, "float16" or "f16"."""
        name = type_name(dtype)
        result = call("astype", self, TypeName(name))
        if not copy and name == self._value.dtype():
            result._derive(_aliases.Source(self, "getitem", ((...,),)))
        return result

    def reshape(self, *shape: Shape, order: str = "C") -> Expr:
        return _as_numpy("reshape")(self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Axes) -> Expr:
        return call("transpose", self, axes[0] if len(axes) == 1 else axes or None)

    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Expr:
        return call("clip", self, min, max)

    def round(self, decimals: int = 0) -> Expr:
        return _numpy.COMPOSITES["round"](self, decimals)  # type: ignore[no-any-return]

    def take(self, indices: Operand, axis: int | None = None, *, mode: str = "raise") -> Expr:
        return call("take", self, indices, axis, mode)

    def view(self, dtype: Any) -> Expr:
        """The same bytes as another type. The last axis grows or shrinks with the width."""
        return call("view", self, dtype=dtype)

    def squeeze(self, axis: Axes = None) -> Expr:
        return call("squeeze", self, axis)

    def swapaxes(self, axis1: int, axis2: int) -> Expr:
        return call("swapaxes", self, axis1, axis2)

    def repeat(self, repeats: int, axis: int | None = None) -> Expr:
        return call("repeat", self, repeats, axis)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Expr:
        return call("diagonal", self, offset, axis1, axis2)

    def dot(self, other: Operand) -> Expr:
        return call("dot", self, other)

    cumsum, cumprod, trace = _as_numpy("cumsum"), _as_numpy("cumprod"), _as_numpy("trace")
    ravel = _as_numpy("ravel")
    argsort, searchsorted = _as_numpy("argsort"), _as_numpy("searchsorted")
    sum, prod, mean = _reduction("sum"), _reduction("prod"), _reduction("mean")
    max, min = _reduction("max"), _reduction("min")
    var, std = _reduction("var"), _reduction("std")
    any, all = _reduction("any"), _reduction("all")
    argmax, argmin = _reduction("argmax"), _reduction("argmin")

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _operator("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _operator("remainder"), _reflected("remainder")
    __matmul__, __rmatmul__ = _operator("matmul"), _reflected("matmul")
    __pow__, __rpow__ = _operator("power"), _reflected("power")
    __and__, __rand__ = _operator("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _operator("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _operator("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _operator("left_shift"), _reflected("left_shift")
    __rshift__, __rrshift__ = _operator("right_shift"), _reflected("right_shift")
    __iadd__, __isub__ = _augmented("add", "+"), _augmented("subtract", "-")
    __imul__, __itruediv__ = _augmented("multiply", "*"), _augmented("divide", "/")
    __ifloordiv__, __imod__ = _augmented("floor_divide", "//"), _augmented("remainder", "%")
    __ipow__, __iand__ = _augmented("power", "**"), _augmented("bitwise_and", "&")
    __ior__, __ixor__ = _augmented("bitwise_or", "|"), _augmented("bitwise_xor", "^")
    __ilshift__, __irshift__ = _augmented("left_shift", "<<"), _augmented("right_shift", ">>")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]

    def __neg__(self) -> Expr:
        return call("negative", self)

    def __pos__(self) -> Expr:
        return self.copy()

    def __divmod__(self, other: Operand) -> tuple[Expr, Expr]:
        return self // other, self % other

    def __invert__(self) -> Expr:
        return call("invert", self)

    def __abs__(self) -> Expr:
        return call("abs", self)

    def __round__(self, decimals: int = 0) -> Expr:
        return self.round(decimals)

    def __getitem__(self, index: Any) -> Expr:
        return call("getitem", self, _indices(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        index = _indices(index)
        value = traced(value)
        if (update := value._source) and writes.is_stored_back(update, self, index):
            # In `x[i] += y` the update is not lost after all.
            self._hold_memory().last_update = value._seen_update = update.base._seen_update
            value._source = update.base._source
        self._become(writes.after_write(call, self, index, value.astype(self.dtype)))
        if report := effects.current.get():
            report.note_write()

    def __len__(self) -> int:
        if self.ndim == 0:
            raise KilnTypeError("an array of rank 0 has no length")
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Expr]:
        return (self[position] for position in range(len(self)))

    def __index__(self) -> int:
        known = self._value.as_integer()
        if known is None:
            raise KilnTypeError(
                "Python needs an integer here, but this value is known only when the kernel runs: "
                "name it in static=, or give it as a default argument or with functools.partial"
            )
        return known

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        operands = args if method == "at" else [*map(operand, args)]  # An index may be a tuple.
        return _numpy.trace_ufunc(call, ufunc, method, operands, kwargs)

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        from ._tracing.stand_in import NUMPY

        return NUMPY

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _numpy.trace_function(call, function, args, kwargs)

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        from ._aten import functions

        return functions.call(function, args, kwargs or {})

    if not TYPE_CHECKING:  # Or else a type checker would accept every misspelling.

        def __getattr__(self, name: str) -> Callable[..., Any]:
            if name.startswith("_") or (method := _pytorch_method(self, name)) is None:
                raise AttributeError(f"a kiln.Expr has no attribute {name!r}")
            return method

    def __bool__(self) -> NoReturn:
        raise KilnTypeError(
            "a traced value is not known until the kernel runs, so Python cannot branch on it: "
            "use kiln.where for if, & | ~ for and, or, not, and kiln.maximum for max"
        )

    def __float__(self) -> NoReturn:
        raise effects.NeedsStaging(  # NumPy asks this for `np.zeros(n)[0] = x`.
            "a traced value is not known until the kernel runs, so it cannot become a float: "
            "use kiln's or NumPy's functions in place of math's, and .astype() to convert"
        )

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise effects.NeedsStaging(
            "a traced value is not known until the kernel runs, so it cannot become a NumPy array: "
            "use it as it is, and make the table that it indexes an input, or use np.take"
        )

    def __repr__(self) -> str:
        extents = ("?" if isinstance(extent, Expr) else str(extent) for extent in self.shape)
        return f"<kiln.Expr {self._value.dtype()} ({', '.join(extents)})>"


for _name in (*_numpy.REDUCTIONS, *_SHARED_METHODS.split()):
    setattr(Expr, _name, _shared_with_pytorch(_name, getattr(Expr, _name)))

Operand: TypeAlias = Expr | complex | np.generic
Shape: TypeAlias = int | Expr | Sequence[int | Expr]
