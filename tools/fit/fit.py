"""Prints ir/math/coefficients.hpp. Needs mpmath and NumPy, and takes a minute:

python tools/fit/fit.py | clang-format-19 > ir/math/coefficients.hpp
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import mpmath as mp

from remez import Function, fit, round_to_bits

BITS = {"fast": 24, "f32": 24, "unfused": 24, "f64": 53}
HALF_LN2 = 0.3467  # With a margin for a reduction that rounds the wrong way.
ROOT2 = mp.sqrt(2)


@dataclass(frozen=True)
class Fit:
    """A polynomial near `function`, with errors that count in proportion to `weight`."""

    name: str
    meaning: str
    function: Function
    weight: Function
    interval: tuple[Any, Any]
    terms: dict[str, int]  # for each variant, the fixed ones included
    fixed: list[float] = field(default_factory=list)  # the lowest coefficients

    def coefficients(self, variant: str) -> tuple[list[float], float]:
        """The polynomial, and its own error in ULPs."""
        skip, bits = len(self.fixed), BITS[variant]
        free, error = fit(
            lambda x: (self.function(x) - mp.polyval(self.fixed[::-1], x)) / x**skip,
            lambda x: self.weight(x) * x**skip,
            *self.interval,
            self.terms[variant] - skip,
            bits,
        )
        return [*self.fixed, *free], error * 2**bits


def of_root(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def relative(function: Function) -> Function:
    return lambda x: 1 / function(x)


def per_ulp(value: Any) -> Any:
    return mp.ldexp(1, -mp.frexp(value)[1])


def exponentials() -> Iterator[Fit]:
    half = (-HALF_LN2, HALF_LN2)
    yield Fit("Exp", "e^r", mp.exp, lambda r: per_ulp(mp.exp(r)), half,
              {"fast": 5, "f32": 6, "unfused": 7, "f64": 12}, [1])  # fmt: skip
    yield Fit("Exp2", "2^r", lambda r: 2**r, lambda r: per_ulp(2**r), (-0.5, 0.5),
              {"fast": 5, "f32": 7, "f64": 12}, [1])  # fmt: skip
    yield Fit("Expm1", "(e^r - 1 - r) / r^2", lambda r: (mp.expm1(r) - r) / r**2,
              lambda r: r * r / mp.expm1(r), half, {"fast": 4, "f32": 5, "f64": 11})  # fmt: skip
    terms = {"fast": 2, "f32": 3, "f64": 6}
    yield Fit("Coth", "r coth(r), in r^2", of_root(lambda r: r * mp.coth(r)), lambda z: 1,
              (0, HALF_LN2**2 / 4), terms, [1])  # fmt: skip
    yield Fit("HalfCoth", "r coth(r / 2), in r^2", of_root(lambda r: r * mp.coth(r / 2)),
              of_root(lambda r: r / 2), (0, HALF_LN2**2), terms, [2])  # fmt: skip


def logarithms() -> Iterator[Fit]:
    def tail(f: Any) -> Any:
        return (mp.log1p(f) - f) / f**2

    def weight(f: Any) -> Any:
        return f * f / mp.log1p(f)

    meaning = "(log(1 + f) - f) / f^2"
    yield Fit("Log", meaning, tail, weight, (1 / ROOT2 - 1, ROOT2 - 1), {"fast": 5})
    yield Fit("MantissaLog", meaning, tail, weight, (-0.25, 0.5), {"fast": 6, "f32": 9})
    atanh = of_root(lambda s: 2 * (mp.atanh(s) - s) / s**3)
    meaning, reach = "2 (atanh(s) - s) / s^3, in s^2", ((ROOT2 - 1) / (ROOT2 + 1)) ** 2
    yield Fit("Atanh", meaning, atanh, lambda z: z / 2, (0, reach), {"f32": 3, "f64": 7})
    yield Fit("WideAtanh", meaning, atanh, lambda z: z / 2, (0, 1 / 9),
              {"fast": 2, "f32": 4, "f64": 10})  # fmt: skip
    yield Fit("PowerLog", "(2 atanh(s / 2) - s - s^3 / 12) / s^5, in s^2",
              of_root(lambda s: (2 * mp.atanh(s / 2) - s - s**3 / 12) / s**5),
              lambda z: z * z, (0, 4 * reach), {"f32": 3, "f64": 7})  # fmt: skip


def trigonometry() -> Iterator[Fit]:
    def odd(name: str, f: Function, reach: Any, terms: dict[str, int]) -> Fit:
        return Fit(name, f"({name.lower()}(r) - r) / r^3, in r^2",
                   of_root(lambda r: (f(r) - r) / r**3), of_root(lambda r: r**3 / f(r)),
                   (0, reach**2), terms)  # fmt: skip

    def lifted_sin(r: Any) -> Any:
        """An f64's last place too high at pi / 2, so that clamping makes the peak exactly 1."""
        return mp.sin(r) + mp.ldexp((2 * r / mp.pi) ** 9, -53)

    yield odd("Sin", lifted_sin, 1.002 * mp.pi / 2, {"f32": 4, "f64": 7})
    yield odd("Arcsin", mp.asin, 0.5, {"fast": 3, "f32": 5, "f64": 12})
    yield odd("Arctan", mp.atan, 1, {"fast": 6, "f32": 8, "f64": 20})
    cot = of_root(lambda r: r * mp.cot(r))
    yield Fit("Cot", "r cot(r), in r^2", cot, relative(cot), (0, (1.004 * mp.pi / 4) ** 2),
              {"f32": 5, "f64": 10}, [1])  # fmt: skip


def gaussians() -> Iterator[Fit]:
    """A root of a Gaussian tail needs far fewer terms than the tail itself. Its weight is the
    slope of the power, taken a little above the tail so that it holds for errors of that size."""

    def erf(name: str, reach: float, terms: dict[str, int], slack: float) -> Fit:
        return Fit(name, "8 (1 - erfc(a)^(1/8)) / a - 1",
                   lambda a: 8 * (1 - mp.erfc(a) ** 0.125) / a - 1,
                   lambda a: a * (mp.erfc(a) + slack) ** 0.875 / mp.erf(a), (0, reach),
                   terms)  # fmt: skip

    def gate(name: str, f: Function, reach: float, terms: dict[str, int], slack: float) -> Fit:
        return Fit(name, f"({name} gate at -a)^(1/4)", lambda a: f(-a) ** 0.25,
                   lambda a: 4 * (f(-a) + slack) ** 0.75, (0, reach), terms)  # fmt: skip

    def tanh_gate(x: Any) -> Any:
        return (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))) / 2

    def erfc(name: str, pole: int, reach: float, terms: dict[str, int]) -> Fit:
        def scaled(u: Any) -> Any:
            a = pole * (u + 0.5) / (0.5 - u)
            return (1 + 2 * a) * mp.exp(a * a) * mp.erfc(a)

        meaning = f"((1 + 2a) e^(a^2) erfc(a) - 1) / t, in t - 1/2, where t = a / (a + {pole})"
        return Fit(name, meaning, lambda u: (scaled(u) - 1) / (u + 0.5),
                   lambda u: (u + 0.5) / scaled(u), (-0.5, reach / (reach + pole) - 0.5),
                   terms)  # fmt: skip

    yield erf("Erf", 4, {"fast": 6}, 1e-5)
    yield erf("Erf", 4, {"f32": 8}, 1e-6)
    yield erf("Erf", 6, {"f64": 24}, 4e-16)
    yield gate("Gelu", mp.ncdf, 4.25, {"fast": 7}, 1e-5)
    yield gate("Gelu", mp.ncdf, 5.25, {"f32": 9}, 1e-7)
    yield gate("GeluTanh", tanh_gate, 4.25, {"fast": 7}, 1e-5)
    yield gate("GeluTanh", tanh_gate, 4.875, {"f32": 10}, 1e-7)
    yield erfc("Erfc", 2, 10.25, {"fast": 7, "f32": 10})
    yield erfc("Erfc", 4, 27.5, {"f64": 22})


def specials() -> Iterator[Fit]:
    def about(centre: float, name: str, meaning: str, f: Function, low: Any, high: Any,
              terms: dict[str, int]) -> Fit:  # fmt: skip
        """To a relative error. A variable that is 0 in the middle keeps the terms small."""
        moved = functools.cache(lambda v: f(v + centre))
        return Fit(name, meaning, moved, relative(moved), (low - centre, high - centre), terms)

    def erfinv(w: Any) -> Any:
        x = mp.sqrt(-mp.expm1(-w))
        return mp.erfinv(x) / x

    def lgamma(log: Any) -> Any:
        a = mp.exp(log)
        return mp.loggamma(a) / ((a - 1) * (a - 2))

    def stirling(r: Any) -> Any:
        a = 1 / r
        return a * (mp.loggamma(a) - (a - 0.5) * mp.log(a) + a - mp.log(2 * mp.pi) / 2)

    yield Fit("Cbrt", "cbrt(t), roughly", mp.cbrt, relative(mp.cbrt), (0.35, 2.83), {"fast": 5})
    meaning = "erfinv(x) / x, in {}, where w = -log(1 - x^2)"
    yield about(3, "Erfinv", meaning.format("w - 3"), erfinv, 0, 6.25,
                {"fast": 8, "f32": 11, "f64": 24})  # fmt: skip
    yield about(3, "ErfinvTail", meaning.format("sqrt(w) - 3"), lambda s: erfinv(s * s), 2.5, 4,
                {"f32": 8})  # fmt: skip
    yield about(4, "ErfinvTail", meaning.format("sqrt(w) - 4"), lambda s: erfinv(s * s), 2.5, 6.01,
                {"f64": 28})  # fmt: skip
    yield about(0.75, "Lgamma", "lgamma(a) / ((a - 1) (a - 2)), in log(a) - 3/4", lgamma,
                -0.7, 2.08, {"f32": 10, "f64": 22})  # fmt: skip
    yield Fit("SmallLgamma", "lgamma(1 + a) / a", lambda a: mp.loggamma(1 + a) / a, lambda a: 2 * a,
              (0, 0.5), {"f32": 7, "f64": 16})  # fmt: skip
    yield Fit("Stirling", "a (lgamma(a) - (a - 1/2) log(a) + a - log(2 pi) / 2), in 1 / a^2",
              of_root(stirling), of_root(lambda r: r / 8), (0, 1 / 64),
              {"f32": 2, "f64": 5})  # fmt: skip
    yield about(0, "Sinc", "sin(pi r) / (pi r), in r^2", of_root(mp.sincpi), 0, 0.25,
                {"f32": 5, "f64": 8})  # fmt: skip


def array(name: str, values: Iterable[str], element: str = "double") -> str:
    items = list(values)
    return f"inline constexpr std::array<{element}, {len(items)}> k{name} = {{{', '.join(items)}}};"


def floats(name: str, values: Iterable[float]) -> str:
    digits = (float(value).hex().partition("p") for value in values)
    return array(name, (f"{head.rstrip('0').rstrip('.')}p{power}" for head, _, power in digits))


def pieces(value: Any, lengths: list[int]) -> Iterator[float]:
    """Numbers of so many bits whose sum is near `value`."""
    for bits in lengths:
        piece = round_to_bits(value, bits)
        yield piece
        value -= piece


def ln2_factors(bits: int) -> tuple[int, float]:
    """A 16-bit integer and a float whose product is far nearer to ln(2) than any one float is."""
    pairs = ((k, round_to_bits(mp.ln2 / k, bits)) for k in range(1, 1 << 16, 2))
    return min(pairs, key=lambda pair: abs(mp.fmul(*pair) - mp.ln2))


def inverse_pi_words() -> Iterator[str]:
    """Each entry is 64 bits of 1 / pi, and starts 32 bits after the one before."""
    leading_zeros, count = 96, 40
    with mp.workprec(32 * count + 128):
        for k in range(count):
            bits = int(mp.floor(mp.ldexp(1 / mp.pi, 32 * k + 64 - leading_zeros)))
            yield f"{bits % 2**64:#018x}"


def lines() -> Iterator[str]:
    yield "// Written by tools/fit/fit.py. Polynomials start with their constant term."
    yield "#pragma once\n\n#include <array>\n#include <cstdint>\n"
    yield "namespace kiln::ir::math {\n"
    for group in (exponentials, logarithms, trigonometry, gaussians, specials):
        for each in group():
            low, high = (f"{float(end):.4g}" for end in each.interval)
            yield f"// {each.meaning}, on [{low}, {high}]."
            for variant in each.terms:
                coefficients, error = each.coefficients(variant)
                yield f"/// Weighted error: {error:.2g} ULP."
                yield floats(each.name + variant.capitalize(), coefficients)
            yield ""
    yield "// Sums. A short piece has an exact product with a small integer."
    yield floats("Ln2F32", pieces(mp.ln2, [15, 24]))
    yield floats("Ln2F64", pieces(mp.ln2, [41, 53]))
    yield floats("PiF32", pieces(mp.pi, [24] * 3))
    yield floats("PiF64", pieces(mp.pi, [53] * 3))
    yield floats("ShortPiF32", pieces(mp.pi, [12, 12, 12, 24]))
    yield floats("ShortPiF64", pieces(mp.pi, [33, 33, 33, 53]))
    for name, value in [("Log2E", 1 / mp.ln2), ("Log10E", 1 / mp.ln10)]:
        yield floats(name + "F32", pieces(value, [12, 24]))
        yield floats(name + "F64", pieces(value, [26, 53]))
    yield floats("TwelfthF32", pieces(mp.mpf(1) / 12, [24] * 2))
    yield floats("TwelfthF64", pieces(mp.mpf(1) / 12, [53] * 2))
    yield "\n// Products."
    yield floats("Ln2FactorsF32", ln2_factors(24))
    yield floats("Ln2FactorsF64", ln2_factors(53))
    yield "\n/// Entry k is the 64 bits of 1 / pi whose last has the weight 2^(32 - 32 k)."
    yield array("InversePi", inverse_pi_words(), "std::uint64_t")
    yield "\n}  // namespace kiln::ir::math"


if __name__ == "__main__":
    print("\n".join(lines()))
