"""NumPy is the judge: tracing must warn just when an augmented assignment makes it differ."""

import operator
import warnings

import numpy as np
import pytest

import kiln

LOST = [
    "x += 1; r = x",
    "v = x[1:]; v *= 2; r = v",
    "s += 1; r = x * s",
    "y = x + 1; r = y; y += 1",
    "y = x + 1; keep = [y]; y += 1; r = keep[0] + y",
    "r = x + 1; v = r[1:]; v *= 0",
    "y = x + 1; r = y.T; y -= 1",
    "y = x + 1; r = +y.reshape(-1)[::2]; v = y[0]; y /= 2; r = +v",
    "r = x + 1; v = np.flip(r)[0]; v **= 2",
    "y = x + 1; r = np.broadcast_to(y, (2, 2, 3)); y += 1",
    "r = x + 1; v = r.astype(r.dtype, copy=False); v += 1",
    "r = x + 1; v = r[0, 0, ...]; v += 1",
    "r = x + 1\nfor row in r: row *= 2",
    "y = x + 1; y += 1; r = y; y += 1",
]
KEPT = [
    "r = x * 0\nfor row in x: r += row",
    "r = 0\nfor row in x: r += row",
    "r = x + 1; r += r; r *= r[::-1]; r = r.T",
    "r = x + 1; before = r.sum(); r += 1; r -= before",
    "r = (x + 1)[1:]; r += 1",
    "r = +x; r += 1",
    "r = x.astype(x.dtype); r += 1",
    "r = x[i]; r += 1",
    "t = x[0, 0]; t += 1; r = x * t",
    "t = x.sum(); r = t; t += 1",
    "n += 1; k *= 2; r = x * n * k",
    "y = x + 1; unused = y; y += 1; r = y + unused.shape[0]",
]


@pytest.mark.parametrize("body", LOST + KEPT)
def test_a_warning_comes_just_when_an_update_is_lost(body):
    scope = {"np": np}
    exec(f"def f(x, s, i, n, k):\n {body.replace(chr(10), chr(10) + ' ')}\n return r", scope)

    def outcome(function):
        x, s = np.arange(6.0).reshape(2, 3), np.array(2.0)
        result = function(x, s, np.array([1, 0]), 3, np.float64(4))
        return result.tolist(), x.tolist(), s.tolist()

    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        differs = outcome(kiln.jit(scope["f"])) != outcome(scope["f"])
    assert differs == bool(warned) == (body in LOST)


@pytest.mark.filterwarnings("error")
def test_updating_a_complex_number_loses_nothing():
    kernel = kiln.jit(lambda x, k: x * operator.imul(k, 2))
    assert kernel(np.ones(2), 1j).tolist() == [2j, 2j]


@pytest.mark.parametrize(
    "name", "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()
)
def test_each_operator_warns_and_gives_the_plain_result(name):
    x, update = np.arange(1, 5), getattr(operator, f"__i{name}__")
    with pytest.warns(UserWarning, match="the caller's array x") as warned:
        result = kiln.jit(lambda x: update(x, 2))(x)
    assert warned[0].filename == __file__
    assert result.tolist() == getattr(operator, f"__{name}__")(np.arange(1, 5), 2).tolist()
    assert x.tolist() == [1, 2, 3, 4]
