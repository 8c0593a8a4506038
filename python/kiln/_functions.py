"""The language's functions, for use in what `kiln.jit` traces.

Only their signatures and descriptions are here: what they do is in kiln's one table.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ._dtypes import type_name
from ._expr import Axes, Expr, Operand, Shape, TypeName, call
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
signbit = _unary("signbit", "Whether the sign bit is set, as it is in -0.0.")
reciprocal = _unary("reciprocal", "1 / x. That of an integer is an integer, as in NumPy.")
exp = _unary("exp", "e ** x.")
exp2 = _unary("exp2", "2 ** x.")
expm1 = _unary("expm1", "exp(x) - 1, accurate near 0.")
log = _unary("log", "The natural logarithm.")
log2 = _unary("log2", "The logarithm to base 2.")
log10 = _unary("log10", "The logarithm to base 10.")
log1p = _unary("log1p", "log(1 + x), accurate near 0.")
rsqrt = _unary("rsqrt", "1 / sqrt(x).")
cbrt = _unary("cbrt", "The cube root.")
sin = _unary("sin", "The sine of an angle in radians.")
cos = _unary("cos", "The cosine of an angle in radians.")
tan = _unary("tan", "The tangent of an angle in radians.")
arcsin = _unary("arcsin", "The inverse sine, in radians.")
arccos = _unary("arccos", "The inverse cosine, in radians.")
arctan = _unary("arctan", "The inverse tangent, in radians.")
sinh = _unary("sinh", "The hyperbolic sine.")
cosh = _unary("cosh", "The hyperbolic cosine.")
tanh = _unary("tanh", "The hyperbolic tangent.")
arcsinh = _unary("arcsinh", "The inverse hyperbolic sine.")
arccosh = _unary("arccosh", "The inverse hyperbolic cosine.")
arctanh = _unary("arctanh", "The inverse hyperbolic tangent.")
deg2rad = _unary("deg2rad", "An angle in degrees, as radians.")
rad2deg = _unary("rad2deg", "An angle in radians, as degrees.")
erf = _unary("erf", "The error function.")
erfc = _unary("erfc", "1 - erf(x), accurate for large x.")
erfinv = _unary("erfinv", "The inverse of erf.")
lgamma = _unary("lgamma", "The logarithm of the gamma function's magnitude.")
sigmoid = _unary("sigmoid", "1 / (1 + exp(-x)).")
silu = _unary("silu", "x * sigmoid(x).")
gelu = _unary("gelu", "x times the normal distribution's cumulative probability at x.")
gelu_tanh = _unary("gelu_tanh", "The approximation of gelu by tanh that GPT-2 uses.")
softplus = _unary("softplus", "log(1 + exp(x)), without overflow.")
real = _unary("real", "The real part.")
imag = _unary("imag", "The imaginary part.")
conj = _unary("conj", "The complex conjugate.")
angle = _unary("angle", "The angle of a complex number from the positive real axis, in radians.")
stop_gradient = _unary("stop_gradient", "x, which `grad` takes as a constant.")
bitwise_count = _unary("bitwise_count", "The set bits of abs(x), as uint8.")
ravel = _unary("ravel", "The elements in C order, along one axis.")

minimum = _binary("minimum", "The smaller of a and b, or NaN if either is.")
maximum = _binary("maximum", "The larger of a and b, or NaN if either is.")
fmin = _binary("fmin", "The smaller of a and b, or the other if one is NaN.")
fmax = _binary("fmax", "The larger of a and b, or the other if one is NaN.")
fmod = _binary("fmod", "The remainder of a / b, with the sign of a.")
nextafter = _binary("nextafter", "The float next to a, towards b.")
copysign = _binary("copysign", "The magnitude of a with the sign of b.")
power = _binary("power", "a ** b.")
hypot = _binary("hypot", "sqrt(a * a + b * b), without overflow.")
logaddexp = _binary("logaddexp", "log(exp(a) + exp(b)), without overflow.")
arctan2 = _binary("arctan2", "The angle of the point whose y is a and whose x is b.")
matmul = _binary("matmul", "a @ b.")
dot = _binary("dot", "The sum of products over the last axis of a and the last but one of b.")
outer = _binary("outer", "Each element of a times each of b.")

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
nansum = _reduction("nansum", "The sum of the elements that are not NaN.")
nanmean = _reduction("nanmean", "The mean of the elements that are not NaN.")
nanmax = _reduction("nanmax", "The largest element that is not NaN, or NaN if there is none.")
nanmin = _reduction("nanmin", "The smallest element that is not NaN, or NaN if there is none.")
count_nonzero = _reduction("count_nonzero", "How many elements are non-zero.")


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


def isclose(
    a: Operand, b: Operand, rtol: Operand = 1e-5, atol: Operand = 1e-8, equal_nan: bool = False
) -> Expr:
    """Whether abs(a - b) <= atol + rtol * abs(b)."""
    return call("isclose", a, b, rtol, atol, equal_nan)


def nan_to_num(
    x: Operand, *, nan: Operand = 0, posinf: Operand | None = None, neginf: Operand | None = None
) -> Expr:
    """x with numbers in place of NaN and the infinities: by default 0 and the largest finite."""
    return call("nan_to_num", x, True, nan, posinf, neginf)


def complex(re: Operand, im: Operand) -> Expr:
    """The complex number with these two real parts."""
    return call("complex", re, im)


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


def nanvar(x: Operand, axis: Axes = None, keepdims: bool = False, ddof: Operand = 0) -> Expr:
    """The `var` of the elements that are not NaN."""
    return call("nanvar", x, axis, keepdims, ddof)


def nanstd(x: Operand, axis: Axes = None, keepdims: bool = False, ddof: Operand = 0) -> Expr:
    """The square root of `nanvar`."""
    return call("nanstd", x, axis, keepdims, ddof)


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


def cumsum(x: Operand, axis: int | None = None) -> Expr:
    """The running sums along an axis, or of all the elements in C order."""
    return call("cumsum", x, axis)


def cumprod(x: Operand, axis: int | None = None) -> Expr:
    """The running products."""
    return call("cumprod", x, axis)


def cummax(x: Operand, axis: int | None = None) -> Expr:
    """The running maxima, which are NaN from the first NaN on."""
    return call("cummax", x, axis)


def cummin(x: Operand, axis: int | None = None) -> Expr:
    """The running minima, which are NaN from the first NaN on."""
    return call("cummin", x, axis)


def linear_scan(a: Operand, b: Operand, axis: int = -1) -> Expr:
    """y[i] = a[i] * y[i - 1] + b[i], from y[-1] = 0."""
    return call("linear_scan", a, b, axis)


def scatter(x: Operand, indices: Operand, updates: Operand, axis: int = 0) -> Expr:
    """x after x[indices] = updates along an axis. Of equal indices, the last wins."""
    return call("scatter", x, indices, updates, axis)


def scatter_add(x: Operand, indices: Operand, updates: Operand, axis: int = 0) -> Expr:
    """x with each update added at its index along an axis."""
    return call("scatter_add", x, indices, updates, axis)


def bincount(x: Operand, weights: Operand | None = None, *, length: int | Expr) -> Expr:
    """For each number below the length, its count in x, or the sum of its weights."""
    return call("bincount", x, weights, length)


def sort(x: Operand, axis: int | None = -1) -> Expr:
    """The elements from the least on, with NaN last."""
    return call("sort", x, axis)


def argsort(x: Operand, axis: int | None = -1) -> Expr:
    """The positions that sort x. Equal elements keep their order."""
    return call("argsort", x, axis)


def topk(x: Operand, k: int, axis: int | None = -1) -> Expr:
    """The k greatest elements, from the greatest on. NaN is greater than all."""
    return call("topk", x, k, axis)


def argtopk(x: Operand, k: int, axis: int | None = -1) -> Expr:
    """The positions of the k greatest elements. Of equal ones, the earlier comes first."""
    return call("argtopk", x, k, axis)


def median(x: Operand, axis: Axes = None, keepdims: bool = False) -> Expr:
    """The middle element, or the mean of the two; NaN if there is one."""
    return call("median", x, axis, keepdims)


def take(x: Operand, indices: Operand, axis: int | None = None, mode: str = "raise") -> Expr:
    """The slices of x at the indices along an axis.

    An index out of range fails the call, unless the mode is "clip" or "wrap".
    """
    return call("take", x, indices, axis, mode)


def take_along_axis(x: Operand, indices: Operand, axis: int | None = -1) -> Expr:
    """From each row of x along an axis, the elements at that row's indices."""
    return call("take_along_axis", x, indices, axis)


def searchsorted(a: Operand, v: Operand, side: str = "left") -> Expr:
    """Where in the sorted row `a` each of v belongs: before its equals, or for "right" after."""
    return call("searchsorted", a, v, side)


def interp(
    x: Operand, xp: Operand, fp: Operand, left: Operand | None = None, right: Operand | None = None
) -> Expr:
    """The straight lines through the points (xp, fp), at x. The row xp must be sorted."""
    return call("interp", x, xp, fp, left, right)


def squeeze(x: Operand, axis: Axes = None) -> Expr:
    """x without the given axes, or without all those of length 1."""
    return call("squeeze", x, axis)


def expand_dims(x: Operand, axis: int | Sequence[int]) -> Expr:
    """x with new axes of length 1."""
    return call("expand_dims", x, axis)


def swapaxes(x: Operand, axis1: int, axis2: int) -> Expr:
    """x with two axes exchanged."""
    return call("swapaxes", x, axis1, axis2)


def moveaxis(x: Operand, source: int | Sequence[int], destination: int | Sequence[int]) -> Expr:
    """x with some axes in new places, and the others in their order."""
    return call("moveaxis", x, source, destination)


def repeat(x: Operand, repeats: int, axis: int | None = None) -> Expr:
    """Each element, so many times in a row."""
    return call("repeat", x, repeats, axis)


def tile(x: Operand, reps: int | Sequence[int]) -> Expr:
    """The whole of x, so many times along each axis."""
    return call("tile", x, reps)


def roll(x: Operand, shift: int | Sequence[int], axis: Axes = None) -> Expr:
    """x moved along an axis. What leaves at one end comes in at the other."""
    return call("roll", x, shift, axis)


def diagonal(x: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Expr:
    """A diagonal of two axes, as the last axis."""
    return call("diagonal", x, offset, axis1, axis2)


def diff(
    x: Operand,
    n: int = 1,
    axis: int = -1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Expr:
    """The differences of neighbours, taken n times."""
    return call("diff", x, n, axis, prepend, append)


def tril(x: Operand, k: Operand = 0) -> Expr:
    """x with zeros above its diagonal number k."""
    return call("tril", x, k)


def triu(x: Operand, k: Operand = 0) -> Expr:
    """x with zeros below its diagonal number k."""
    return call("triu", x, k)


def pad(
    x: Operand,
    pad_width: int | Sequence[int] | Sequence[Sequence[int]],
    mode: str = "constant",
    constant_values: Operand | Sequence[Operand] | Sequence[Sequence[Operand]] | None = None,
) -> Expr:
    """x with a border. The mode is "constant", "edge", "reflect", "symmetric" or "wrap"."""
    return call("pad", x, pad_width, mode, constant_values)


def sliding_window_view(x: Operand, window_shape: int | Sequence[int], axis: Axes = None) -> Expr:
    """Every window of that shape, with new last axes that run through it."""
    return call("sliding_window_view", x, window_shape, axis)


def vecdot(a: Operand, b: Operand, axis: int = -1) -> Expr:
    """The sum of a * b along an axis."""
    return call("vecdot", a, b, axis)


def tensordot(a: Operand, b: Operand, axes: int | Sequence[int | Sequence[int]] = 2) -> Expr:
    """The sum of products over pairs of axes."""
    return call("tensordot", a, b, axes)


def einsum(subscripts: str, *operands: Operand) -> Expr:
    """A sum of products, as in `einsum("ij,jk->ik", a, b)`."""
    return call("einsum", subscripts, operands)


def view(x: Operand, dtype: Any) -> Expr:
    """The bytes of x as another type. The last axis grows or shrinks with the width."""
    return call("view", x, dtype=dtype)


def zeros(shape: Shape, dtype: Any = None) -> Expr:
    """Zeros in that shape."""
    return call("zeros", shape, dtype=dtype)


def ones(shape: Shape, dtype: Any = None) -> Expr:
    """Ones in that shape."""
    return call("ones", shape, dtype=dtype)


def full(shape: Shape, fill_value: Operand, dtype: Any = None) -> Expr:
    """One value in that shape."""
    return call("full", shape, fill_value, dtype=dtype)


def zeros_like(x: Operand, dtype: Any = None) -> Expr:
    """Zeros with the shape and type of x."""
    return call("zeros_like", x, dtype=dtype)


def ones_like(x: Operand, dtype: Any = None) -> Expr:
    """Ones with the shape and type of x."""
    return call("ones_like", x, dtype=dtype)


def full_like(x: Operand, fill_value: Operand, dtype: Any = None) -> Expr:
    """One value with the shape and type of x."""
    return call("full_like", x, fill_value, dtype=dtype)


def eye(N: int | Expr, M: int | Expr | None = None, k: Operand = 0, dtype: Any = None) -> Expr:
    """A matrix with ones on its diagonal number k."""
    return call("eye", N, M, k, dtype=dtype)


def linspace(
    start: Operand, stop: Operand, num: int | Expr = 50, endpoint: bool = True, dtype: Any = None
) -> Expr:
    """Evenly spaced numbers."""
    return call("linspace", start, stop, num, endpoint, dtype=dtype)


def random_bits(seed: Operand, shape: Shape, dtype: Any = None) -> Expr:
    """Random integers, uint32 by default. Each depends on the seed and its position alone."""
    return call("random_bits", seed, shape, dtype=dtype)


def random_uniform(seed: Operand, shape: Shape, dtype: Any = None) -> Expr:
    """Random numbers in [0, 1), float32 by default."""
    return call("random_uniform", seed, shape, dtype=dtype)


def random_normal(seed: Operand, shape: Shape, dtype: Any = None) -> Expr:
    """Random numbers of mean 0 and variance 1, float32 by default."""
    return call("random_normal", seed, shape, dtype=dtype)


def grad(y: Operand, x: Expr, dy: Operand = 1) -> Expr:
    """The gradient of `sum(y * dy)` with respect to x, with dy held constant."""
    return call("grad", y, x, dy)


if not TYPE_CHECKING:  # Type checkers take every name without an underscore.
    __all__ = sorted(LANGUAGE & globals().keys())
