"""The language's functions, for use in what `kiln.jit` traces.

Only their signatures and descriptions are here: what they do is in kiln's one table.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ._expr import Axes, Expr, Operand, Shape, TypeName, call, type_name
from ._numpy import LANGUAGE

_Function = TypeVar("_Function", bound=Callable[..., Expr])


class _Reduction(Protocol):
    def __call__(self, x: Operand, axis: Axes = None, keepdims: bool = False) -> Expr: ...


def _describe(function: _Function, name: str, description: str) -> _Function:
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = "kiln", description
    return function


def _unary(name: str, description: str) -> Callable[[Operand], Expr]:
    return _describe(lambda x: call(name, x), name, description)


def _binary(name: str, description: str) -> Callable[[Operand, Operand], Expr]:
    return _describe(lambda a, b: call(name, a, b), name, description)


def _reduction(name: str, description: str) -> _Reduction:
    def reduce(x: Operand, axis: Axes = None, keepdims: bool = False) -> Expr:
        return call(name, x, axis, keepdims)

    return _describe(reduce, name, description)


abs = _unary("abs", "The magnitude.")
sign = _unary("sign", "-1, 0 or 1, and NaN for NaN.")
square = _unary("square", "x * x.")
relu = _unary("relu", "maximum(x, 0).")
floor = _unary("floor", "Rounds down.")
ceil = _unary("ceil", "Rounds up.")
trunc = _unary("trunc", "Rounds towards zero.")
round = _unary("round", "Rounds to the nearest whole number, with ties to even.")
sqrt = _unary("sqrt", "The square root, correctly rounded.")
isnan = _unary("isnan", "Whether x is NaN.")
isinf = _unary("isinf", "Whether x is infinite.")
isfinite = _unary("isfinite", "Whether x is neither infinite nor NaN.")
exp = _unary("exp", "e ** x.")
exp2 = _unary("exp2", "2 ** x.")
expm1 = _unary("expm1", "exp(x) - 1, accurate near 0.")
log = _unary("log", "The natural logarithm.")
log2 = _unary("log2", "The logarithm to base 2.")
log10 = _unary("log10", "The logarithm to base 10.")
log1p = _unary("log1p", "log(1 + x), accurate near 0.")
rsqrt = _unary("rsqrt", "1 / sqrt(x).")
sin = _unary("sin", "The sine of an angle in radians.")
cos = _unary("cos", "The cosine of an angle in radians.")
tan = _unary("tan", "The tangent of an angle in radians.")
arcsin = _unary("arcsin", "The inverse sine, in radians.")
arccos = _unary("arccos", "The inverse cosine, in radians.")
arctan = _unary("arctan", "The inverse tangent, in radians.")
sinh = _unary("sinh", "The hyperbolic sine.")
cosh = _unary("cosh", "The hyperbolic cosine.")
tanh = _unary("tanh", "The hyperbolic tangent.")
erf = _unary("erf", "The error function.")
erfc = _unary("erfc", "1 - erf(x), accurate for large x.")
sigmoid = _unary("sigmoid", "1 / (1 + exp(-x)).")
silu = _unary("silu", "x * sigmoid(x).")
gelu = _unary("gelu", "x times the normal distribution's cumulative probability at x.")
gelu_tanh = _unary("gelu_tanh", "The approximation of gelu by tanh that GPT-2 uses.")
softplus = _unary("softplus", "log(1 + exp(x)), without overflow.")
stop_gradient = _unary("stop_gradient", "x, which `grad` takes as a constant.")

minimum = _binary("minimum", "The smaller of a and b, or NaN if either is.")
maximum = _binary("maximum", "The larger of a and b, or NaN if either is.")
copysign = _binary("copysign", "The magnitude of a with the sign of b.")
power = _binary("power", "a ** b.")
hypot = _binary("hypot", "sqrt(a * a + b * b), without overflow.")
logaddexp = _binary("logaddexp", "log(exp(a) + exp(b)), without overflow.")
arctan2 = _binary("arctan2", "The angle of the point whose y is a and whose x is b.")

sum = _reduction("sum", "The sum. For floats, its error does not grow with the length.")
prod = _reduction("prod", "The product.")
max = _reduction("max", "The largest element, or NaN if there is one.")
min = _reduction("min", "The smallest element, or NaN if there is one.")
mean = _reduction("mean", "The arithmetic mean.")
any = _reduction("any", "Whether any element is non-zero.")
all = _reduction("all", "Whether every element is non-zero.")
argmax = _reduction("argmax", "The position of the first NaN, else of the first maximum.")
argmin = _reduction("argmin", "The position of the first NaN, else of the first minimum.")
logsumexp = _reduction("logsumexp", "log(sum(exp(x))), without overflow.")


def where(condition: Operand, a: Operand, b: Operand) -> Expr:
    """a where the condition holds, else b."""
    return call("where", condition, a, b)


def clip(x: Operand, min: Operand | None = None, max: Operand | None = None) -> Expr:
    """x, held within the bounds that are given."""
    return call("clip", x, min, max)


def fma(a: Operand, b: Operand, c: Operand) -> Expr:
    """a * b + c, rounded once."""
    return call("fma", a, b, c)


def leaky_relu(x: Operand, slope: Operand = 0.01) -> Expr:
    """x where it is positive, else slope * x."""
    return call("leaky_relu", x, slope)


def elu(x: Operand, alpha: Operand = 1) -> Expr:
    """x where it is positive, else alpha * expm1(x)."""
    return call("elu", x, alpha)


def astype(x: Operand, dtype: Any) -> Expr:
    """x, converted to a type."""
    return call("astype", x, TypeName(type_name(dtype)))


def bitcast(x: Operand, dtype: Any) -> Expr:
    """The bits of x, read as another type of the same size."""
    return call("bitcast", x, TypeName(type_name(dtype)))


def var(x: Operand, axis: Axes = None, keepdims: bool = False, ddof: Operand = 0) -> Expr:
    """The variance: the squared distances from the mean, summed and divided by `n - ddof`."""
    return call("var", x, axis, keepdims, ddof)


def std(x: Operand, axis: Axes = None, keepdims: bool = False, ddof: Operand = 0) -> Expr:
    """The square root of `var`."""
    return call("std", x, axis, keepdims, ddof)


def softmax(x: Operand, axis: Axes = -1) -> Expr:
    """exp(x) / sum(exp(x)), without overflow."""
    return call("softmax", x, axis)


def log_softmax(x: Operand, axis: Axes = -1) -> Expr:
    """x - logsumexp(x)."""
    return call("log_softmax", x, axis)


def layer_norm(x: Operand, axis: Axes = -1, eps: Operand = 1e-5) -> Expr:
    """(x - mean(x)) / sqrt(var(x) + eps), with no weights."""
    return call("layer_norm", x, axis, eps)


def rms_norm(x: Operand, axis: Axes = -1, eps: Operand = 1e-5) -> Expr:
    """x / sqrt(mean(x * x) + eps), with no weights."""
    return call("rms_norm", x, axis, eps)


def transpose(x: Operand, axes: Axes = None) -> Expr:
    """x with its axes in the given order, or reversed."""
    return call("transpose", x, axes)


def reshape(x: Operand, shape: Shape) -> Expr:
    """The elements of x, in C order, in another shape. One extent may be -1."""
    return call("reshape", x, shape)


def flip(x: Operand, axis: Axes = None) -> Expr:
    """x, backwards along the axes."""
    return call("flip", x, axis)


def broadcast_to(x: Operand, shape: Shape) -> Expr:
    """x, repeated to fill a shape."""
    return call("broadcast_to", x, shape)


def arange(start: int | Expr, stop: int | Expr | None = None, step: int = 1) -> Expr:
    """Counts like `range`, as int32."""
    if stop is None and step == 1:
        return call("arange", start)
    return call("arange", *((0, start) if stop is None else (start, stop)), step)


def concatenate(arrays: Sequence[Operand], axis: int | None = 0) -> Expr:
    """The arrays, joined along an axis that they have."""
    return call("concatenate", arrays, axis)


def stack(arrays: Sequence[Operand], axis: int = 0) -> Expr:
    """The arrays, joined along a new axis."""
    return call("stack", arrays, axis)


def take(x: Operand, indices: Operand, axis: int | None = None) -> Expr:
    """The slices of x at the indices along an axis. An index out of range fails the call."""
    return call("take", x, indices, axis)


def take_along_axis(x: Operand, indices: Operand, axis: int | None = -1) -> Expr:
    """From each row of x along an axis, the elements at that row's indices."""
    return call("take_along_axis", x, indices, axis)


def grad(y: Operand, x: Expr, dy: Operand = 1) -> Expr:
    """The gradient of `sum(y * dy)` with respect to x, with dy held constant."""
    return call("grad", y, x, dy)


if not TYPE_CHECKING:  # Type checkers take every name without an underscore.
    __all__ = sorted(LANGUAGE & globals().keys())
