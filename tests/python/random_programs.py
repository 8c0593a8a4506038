"""Random programs of the whole language on real-valued data, with NumPy's values and a tolerance.

NumPy also evaluates each statement on operands with a little noise. How far that moves the result
is its tolerance, and a statement that it moves far, as at a tie, is not kept.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from language_in_numpy import NAMES


def _calls(names, arguments):
    return [f"{name}({arguments})" for name in names.split()]


# {x} and {y} are variables, {a} is an axis of x and {n} its length. {i} has indices along it.
SMALL, POSITIVE, WHOLE = "tanh({x}) * 0.9", "abs({x}) + 1.1", "floor({x} * 2).astype(i32)"
REDUCE = "{x}, axis={a}, keepdims={keep}"
FOR_REAL = {
    "map": [
        *_calls("sign floor ceil trunc round rint cbrt erf erfc arctan arcsinh deg2rad", "{x}"),
        *_calls("relu sigmoid silu gelu gelu_tanh softplus leaky_relu elu nan_to_num", "{x}"),
        *_calls("arcsin arccos arctanh erfinv tan sinh cosh log1p rad2deg", SMALL),
        *_calls("log log2 log10 sqrt rsqrt arccosh lgamma reciprocal", POSITIVE),
        *_calls("minimum maximum fmin fmax hypot arctan2 logaddexp copysign", "{x}, {y}"),
        *_calls("floor_divide remainder fmod divide", "{x}, abs({y}) + 0.7"),
        *(
            f"where({test}, {{x}}, {{y}} * 0.5)"
            for test in _calls("less less_equal greater greater_equal isclose", "{x}, {y} + 0.1")
            + _calls("equal not_equal", "floor({x}), floor({y})")
            + _calls("signbit isnan isinf isfinite", "{x}")
        ),
        *(
            f"{{y}} + {bits} % 5"
            for bits in _calls("bitwise_and bitwise_or bitwise_xor", f"{WHOLE}, 6")
            + _calls("left_shift right_shift", f"{WHOLE}, 1")
            + _calls("invert bitwise_count", WHOLE)
            + [f"bitcast({WHOLE}, u32)", f"view({WHOLE}, u32)", "random_bits(3, {x}.shape)"]
        ),
        "fma({x}, {y}, 0.3)",
        "clip({x}, -0.4, 0.6)",
        "nextafter({x}, {x} + 1)",
        "power(" + POSITIVE + ", tanh({y}))",
        "astype({x}, f64)",
        "where(random_uniform(7, {x}.shape) < 0.25, 0, {x})",
        "{x} + random_normal(5, {x}.shape, f64)",
    ],
    "reduction": [
        *_calls("max min nanmax nanmin logsumexp", REDUCE),
        *_calls("softmax log_softmax layer_norm rms_norm", "{x}, {a}"),
        *(
            f"mean({REDUCE}) + {count}"
            for count in _calls("argmax argmin", REDUCE)
            + _calls("any all count_nonzero", "{x} > 0.3, axis={a}, keepdims={keep}")
        ),
    ],
    "order": [
        *_calls("cummax cummin sort", "{x}, {a}"),
        "topk({x}, {k}, {a})",
        f"median({REDUCE})",
        "take_along_axis({x} * 2, argsort({x}, {a}), {a})",
        "take_along_axis(sin({x}), argtopk({x}, {k}, {a}), {a})",
        "bincount((abs({x}) * 3).astype(i32) % 6, {x}, 6)",
        "{x} + searchsorted(linspace(-2, 2, 9), {x})",
        "interp({x}, arange(5) - 2.0, sin(ravel({y})[:5]))",
        "max(sliding_window_view(pad({x}, 1, 'edge'), 3, {a}), -1)",
        "complex({x}, {y})",
        "complex({x}, {y})",
        "{x} * (0.5 - 1j)",
    ],
}
FOR_COMPLEX_TOO = {
    "map": [
        *_calls("add subtract multiply", "{x}, {y}"),
        *_calls("negative positive abs absolute square sin cos tanh conj conjugate", "{x}"),
        *_calls("real imag angle stop_gradient", "{x}"),
        *_calls("exp exp2 expm1", "{x} / (1 + abs({x}))"),
        *_calls("log sqrt arctan arcsinh", "{x} * 0.1 + 2"),
        "{x} / ({y} * conj({y}) + 1)",
        "{x} ** 3 * 0.1 - {y}",
        "{x} + zeros_like({y}) - ones_like({y}) * full_like({y}, 0.5)",
        "{x} + zeros({x}.shape) - ones({x}.shape) * full({x}.shape, 0.5)",
    ],
    "reduction": [
        *_calls("sum mean var std nansum nanmean nanvar nanstd", REDUCE),
        "prod(1 + {x} / (1 + abs({x})) * 0.1, axis={a}, keepdims={keep})",
        "{x} - mean({x})",
    ],
    "view": [
        *_calls("flip expand_dims", "{x}, {a}"),
        *_calls("ravel transpose squeeze diagonal tril triu", "{x}"),
        *_calls("swapaxes moveaxis", "{x}, {a}, -1"),
        *_calls("repeat roll", "{x}, {k}, {a}"),
        *_calls("concatenate stack", "[{x}, {y}], {a}"),
        "tile({x}, 2)",
        "diff({x}, 1, {a})",
        "{x}[..., ::-2]",
        "{x}[1:] * {x}[:-1]",
        "{x}[-1] + getitem({x}, 0)",
        "reshape({x}, (-1, {n}))",
        "broadcast_to({x}[None], (2, {shape}))",
        "take({x}, {i}, {a})",
        "{x}[arange(7) % {x}.shape[0]]",
    ],
    "window": [
        "pad({x}, {k}, '{mode}')",
        "sliding_window_view({x}, {k}, {a})",
        "mean(sliding_window_view(pad({x}, 2, '{mode}'), 5, {a}), -1)",
        "einsum('...k,jk->...j', sliding_window_view({x}, 3, {a}), ravel({y})[:12].reshape(4, 3))",
        "sliding_window_view(pad({x}, 1, '{mode}'), 3, {a})[::2] @ ravel({y})[:3]",
    ],
    "product": [
        "{x} @ swapaxes({y}, -1, -2) / {x}.shape[-1]",
        "matmul(swapaxes({x}, -1, -2), {y}) / {x}.shape[-2]",
        "vecdot({x}, {y})",
        "dot({x}, ravel({y})[:{last}])",
        "outer(ravel({x})[:20], ravel({y})[:33])",
        "tensordot({x}, {y}, ([{a}], [{a}]))",
        "einsum('...ij,...kj,...kl->...il', {x}, {y}, {y}) * 0.01",
        "{x} @ (eye({last}) - 0.25)",
    ],
    "scan": [
        "cumsum({x}, {a})",
        "cumprod(1 + {x} / (1 + abs({x})) * 0.1, {a})",
        "linear_scan(tanh(real({y})), {x}, {a})",
        "linear_scan({y} / (1 + abs({y})), {x}, {a})",
        *_calls("scatter scatter_add", "{x}, {i}, sin(take({x}, {i} // 2, {a})), {a}"),
    ],
}
GROUPS = [
    (forms, table is FOR_COMPLEX_TOO)
    for table in (FOR_REAL, FOR_COMPLEX_TOO)
    for forms in table.values()
]


def _most_results(expression, x, y):
    """A bound that is known before NumPy allocates them."""
    if any(product in expression for product in ("@ swapaxes", "matmul", "tensordot", "kj")):
        return x.size * y.size / min(x.shape) ** 2
    if "tri" in expression or "eye" in expression:
        return x.shape[-1] ** 2
    return math.prod(map(max, itertools.zip_longest(x.shape[::-1], y.shape[::-1], fillvalue=1)))


@dataclass
class Variable:
    value: np.ndarray
    noisy: tuple
    tolerance: float = 0
    statements: frozenset = frozenset()  # The positions of those that it needs.


class Program:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.is_single = self.one_in(3)
        self.noise = 3e-5 if self.is_single else 1e-10
        self.statements = []
        self.variables = {}
        self.inputs = self._make_inputs()
        wanted = self.random.integers(2, 9)
        while len(self.statements) < wanted:
            self._propose()
        self.result = list(self.variables)[-1]

    def one_in(self, count):
        return self.random.integers(count) == 0

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def text_of(self, *names):
        needed = frozenset().union(*(self.variables[name].statements for name in names))
        return "".join(self.statements[at] + "\n" for at in sorted(needed))

    def evaluate(self, **changed):
        """The last variable, from inputs of which some are changed."""
        scope = {name: self.variables[name].value for name in self.inputs} | changed
        exec(self.text_of(self.result), dict(NAMES), scope)
        return scope[self.result]

    def _make_inputs(self):
        most = 300_000 if self.one_in(40) else self.pick([100, 800, 800, 12_000])
        shape = []
        for _ in range(self.random.integers(1, 6)):
            length = self.pick([2, 3, 5, 8, 13, 16, 33, 40, 70, 130, 600, most // 9])
            if np.prod(shape) * length <= most or not shape:
                shape.append(length)
        self.most = 6 * most
        inputs = {}
        for at in range(self.random.integers(1, 4)):
            own = [1 if inputs and self.one_in(4) else length for length in shape]
            x = self.random.normal(size=own)
            if self.one_in(5):
                x = x + 1j * self.random.normal(size=own)
            stored = x.astype({"f": "f4", "c": "c8"}[x.dtype.kind]) if self.is_single else x
            inputs[f"x{at}"] = stored
            value = stored.astype(x.dtype)
            self.variables[f"x{at}"] = Variable(value, self._with_noise(value, value))
        return inputs

    def _with_noise(self, first, second):
        def unit():
            return self.random.uniform(0.5, 1, first.shape) * self.random.choice(
                [-1, 1], first.shape
            )

        noise = self.noise * (np.abs(first) + 0.01 * np.abs(first).max() + 1e-3)
        noise = noise * (unit() + 1j * unit() if np.iscomplexobj(first) else unit())
        return first + noise, second - noise

    def _operand(self):
        """Recent variables are likelier, which makes programs deep."""
        return list(self.variables)[self.random.integers(len(self.variables), size=2).max()]

    def _expression(self, x, y):
        forms, takes_complex = self.pick(GROUPS)
        shape = self.variables[x].value.shape
        if not takes_complex:
            x, y = (
                f"{self.pick(['real', 'imag', 'abs'])}({name})"
                if np.iscomplexobj(self.variables[name].value)
                else name
                for name in (x, y)
            )
        axis = int(self.random.integers(len(shape)))
        return self.pick(forms).format(
            x=x,
            y=y,
            a=axis,
            n=shape[axis],
            last=shape[-1],
            shape=", ".join(map(str, shape)),
            i=f"(arange({self.pick([3, 19, 200])}) * 7 % {shape[axis]})",
            k=min(self.random.integers(1, 5), shape[axis]),
            keep=self.one_in(2),
            mode=self.pick(["constant", "edge", "reflect", "symmetric", "wrap"]),
        )

    def _propose(self):
        x, y = self._operand(), self._operand()
        first, second = self.variables[x], self.variables[y]
        if first.value.ndim == 0:
            return
        expression = self._expression(x, y)
        operands = {x: first} | ({y: second} if y in expression else {})
        if _most_results(expression, first.value, second.value) > 10 * self.most:
            return
        try:
            with np.errstate(all="raise", under="ignore"):
                value, *noisy = (
                    np.asarray(
                        eval(expression, dict(NAMES), dict(zip(operands, values, strict=True)))
                    )
                    for values in zip(
                        *((v.value, *v.noisy) for v in operands.values()), strict=True
                    )
                )
        except (ValueError, IndexError, FloatingPointError):
            return
        if not (0 < value.size <= self.most and value.ndim <= 5 and np.abs(value).max() < 1e4):
            return
        needs = {len(self.statements)}.union(*(each.statements for each in operands.values()))
        own_noise = self.noise * (np.abs(value).max() + 1e-2)
        tolerance = own_noise + max(np.abs(each - value).max() for each in noisy)
        if tolerance > 100 * own_noise:
            return
        name = f"t{len(self.statements)}"
        self.statements.append(f"{name} = {expression}")
        self.variables[name] = Variable(
            value, self._with_noise(*noisy), tolerance, frozenset(needs)
        )
