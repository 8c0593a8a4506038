"""Rules for the operations that take each element by itself."""

import operator
from typing import Any

from .. import _functions as kiln
from .._expr import Expr, call
from .rules import Kind, Meaning, rule

_SAME_NAMES = """abs floor ceil trunc round sqrt rsqrt reciprocal exp exp2 expm1 log log2 log10
    log1p sin cos tan sinh cosh tanh erf erfc erfinv lgamma relu sigmoid silu"""
_OTHER_NAMES = {"neg": "negative", "bitwise_not": "invert"} | {
    f"a{name}": f"arc{name}" for name in "sin cos tan sinh cosh tanh".split()
}


def _unary(name: str) -> Meaning:
    return lambda x: call(name, x)


def _is_float(x: Any, *_: Any) -> bool:
    return bool(x.dtype.is_floating_point)


def _times(factor: Any, x: Any) -> Any:
    return x if isinstance(factor, int | float) and factor == 1 else factor * x


for _name in _SAME_NAMES.split():
    rule(_name)(_unary(_name))
for _name, _ours in _OTHER_NAMES.items():
    rule(_name)(_unary(_ours))
for _name in ("isnan", "isinf"):
    rule(_name, Kind.PLAIN)(_unary(_name))
for _name in "lt le gt ge eq ne".split():
    rule(f"{_name}.Tensor {_name}.Scalar", Kind.COMPARISON)(getattr(operator, _name))
for _name, _operator in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
    rule(f"bitwise_{_name}.Tensor bitwise_{_name}.Scalar logical_{_name}")(_operator)

rule("clone _to_copy", Kind.PLAIN)(lambda x: x)
rule("copy", Kind.PLAIN)(lambda x, source: kiln.broadcast_to(source, x.shape))
rule("logical_not")(lambda x: ~x)
rule("sign sgn", when=_is_float)(lambda x: (x > 0).astype(x.dtype) - (x < 0))  # Of NaN it is 0.
rule("add.Tensor add.Scalar")(lambda a, b, alpha: a + _times(alpha, b))
rule("sub.Tensor sub.Scalar")(lambda a, b, alpha: a - _times(alpha, b))
rule("rsub.Tensor rsub.Scalar")(lambda a, b, alpha: b - _times(alpha, a))
rule("mul.Tensor mul.Scalar")(operator.mul)
rule("div.Tensor div.Scalar")(operator.truediv)
rule("addcmul")(lambda x, a, b, value: x + _times(value, a) * b)
rule("addcdiv")(lambda x, a, b, value: x + _times(value, a) / b)
rule("atan2")(kiln.arctan2)
rule("hypot")(kiln.hypot)
rule("remainder.Tensor remainder.Scalar", when=_is_float)(operator.mod)
rule("maximum clamp_min clamp_min.Tensor")(kiln.maximum)
rule("minimum clamp_max clamp_max.Tensor")(kiln.minimum)
rule("clamp clamp.Tensor hardtanh")(lambda x, low, high: kiln.clip(x, low, high))
rule("where.self")(lambda condition, a, b: kiln.where(condition, a, b))
rule("masked_fill.Scalar masked_fill.Tensor", when=_is_float)(
    lambda x, mask, value: kiln.where(mask, value, x)
)
rule("leaky_relu")(lambda x, slope: kiln.where(x > 0, x, x * slope))
rule("elu")(
    lambda x, alpha, scale, rate: scale * kiln.where(x > 0, x, alpha * kiln.expm1(x * rate))
)
rule("hardsigmoid")(lambda x: kiln.clip(x + 3, 0, 6) / 6)
rule("hardswish")(lambda x: x * kiln.clip(x + 3, 0, 6) / 6)
rule("mish")(lambda x: x * kiln.tanh(kiln.softplus(x)))
rule("softplus")(
    lambda x, beta, limit: kiln.where(x * beta > limit, x, kiln.softplus(x * beta) / beta)
)
rule("xlogy.Tensor")(lambda x, y: kiln.where((x == 0) & (y == y), 0, x * kiln.log(y)))


@rule("pow.Tensor_Scalar pow.Tensor_Tensor", when=_is_float)
def _power(x: Expr, exponent: Any) -> Any:
    if isinstance(exponent, float) and abs(exponent) == 0.5:  # A root differs at -inf and -0.
        return kiln.sqrt(x) if exponent > 0 else 1 / kiln.sqrt(x)
    return x**exponent


@rule("gelu")
def _gelu(x: Expr, approximate: str) -> Expr:
    return kiln.gelu_tanh(x) if approximate == "tanh" else kiln.gelu(x)


rule("threshold_backward")(lambda dy, x, limit: kiln.where(x <= limit, 0, dy))
rule("hardtanh_backward")(lambda dy, x, low, high: kiln.where((x <= low) | (x >= high), 0, dy))
rule("leaky_relu_backward")(lambda dy, x, slope, _: kiln.where(x > 0, dy, dy * slope))
rule("sigmoid_backward")(lambda dy, y: dy * (1 - y) * y)
rule("tanh_backward")(lambda dy, y: dy * (1 - y * y))
rule("gelu_backward")(lambda dy, x, approximate: kiln.grad(_gelu(x, approximate), x, dy))
rule("silu_backward")(lambda dy, x: kiln.grad(kiln.silu(x), x, dy))
rule("native_dropout_backward")(lambda dy, mask, scale: dy * mask * scale)
