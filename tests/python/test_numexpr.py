"""`kiln.numexpr`. Values are checked against NumPy, and types against numexpr's rules."""

import builtins
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kiln.numexpr as ne

VARIABLES = {
    "b": np.array([True, False, True]),
    "s": np.array([3, 1, 2], np.int8),
    "i": np.array([-7, 2, 5], np.int32),
    "u": np.array([7, 2, 2**32 - 1], np.uint32),
    "f": np.array([0.25, 0.5, 0.75], np.float32),
    "d": np.array([1.5, 2.5, 4.0]),
    "w": np.array([1.5, 2.5, 4.0], ">f8"),
    "n": 2,
}
WIDE = {
    name: np.asarray(x, "f8" if name in "fdw" else bool if name == "b" else "i8")
    for name, x in VARIABLES.items()
}


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        *[
            ("b + b * ~b", "?"),
            ("b * 2", "i4"),
            ("s * 100", "i4"),
            ("u + 1", "i8"),
            ("i * n", "i8"),
        ],
        *[
            ("i / s", "f8"),
            ("i // 2 + i % -3", "i4"),
            ("(s << 9 ^ i) >> 1", "i4"),
            ("i + 2**40", "i8"),
        ],
        *[("f * u", "f4"), ("f * 2", "f4"), ("f * 2.0", "f8"), ("w - d / 3", "f8"), ("-f", "f4")],
        *[("f**2.5", "f4"), ("f**2.3", "f8"), ("s**-2.0", "f8"), ("i**3", "i4"), ("2**d", "f8")],
        *[("sin(f)", "f4"), ("sin(i)", "f8"), ("hypot(f, f)", "f8"), ("round(i)", "i4")],
        *[
            ("abs(i)", "f8"),
            ("i.imag", "f8"),
            ("d * 1j", "c16"),
            ("where(b, i, f)", "f4"),
            ("isnan(i) | (f < 0.5)", "?"),
        ],
        *[("sum(i * s)", "i4"), ("max(f, axis=0)", "f4"), ("sqrt(4) + 1", "f8"), ("7 // 2", "i4")],
        *[("fmod(i, 3) + arccosh(d)", "f8"), ("ones_like(f) + copy(s)", "f4"), ("d**0", "f8")],
    ],
)
def test_values_and_types(text, dtype):
    result = ne.evaluate(text, VARIABLES)
    assert type(result) is np.ndarray and result.dtype == dtype
    assert_allclose(result, eval(text, vars(np) | WIDE), rtol=1e-6 if "f" in text else 1e-14)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        *[("2 +", SyntaxError), ("missing", KeyError), ("d[0]", ValueError), ("d; d", ValueError)],
        *[("d.sum()", ValueError), ("__import__('os')", ValueError), ("lambda: 1", ValueError)],
        *[
            ("b and b", TypeError),
            ("0 < d < 1", TypeError),
            ("d, d", TypeError),
            ("f(d)", TypeError),
        ],
        *[("sin(d, d)", TypeError), ("b - b", NotImplementedError), ("d & d", NotImplementedError)],
        *[("where(d, 1, 2)", NotImplementedError), ("d == 'x'", NotImplementedError)],
        *[("sum(d) + 1", RuntimeError), ("sum(d, -1)", ValueError), ("sum(d, 1)", ValueError)],
        *[("i ** -1", ValueError), ("9 ** 9 ** 9", OverflowError), (3, ValueError)],
    ],
)
def test_errors(text, error):
    with pytest.raises(error):
        ne.evaluate(text, VARIABLES, {})


def test_text_is_never_run(monkeypatch):
    for name in "eval", "exec":
        monkeypatch.setattr(builtins, name, None)
    assert ne.evaluate("cos(0) + 41 * x", {"x": 1}, sanitize=False) == 42


OUTER = np.arange(3.0)


def test_variables_come_from_the_caller_and_are_let_go():
    inner = np.ones(3)
    assert ne.evaluate("inner + OUTER").tolist() == [1, 2, 3]
    inner = np.zeros(3)
    assert ne.re_evaluate().tolist() == [0, 1, 2]
    assert ne.validate("inner - OUTER") is None and ne.re_evaluate().tolist() == [0, -1, -2]
    assert isinstance(ne.validate("nothing"), KeyError)
    alive = weakref.ref(inner)
    del inner
    gc.collect()
    assert alive() is None


def test_each_thread_has_its_own_latest_expression():
    ne.evaluate("1")
    with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError):
        pool.submit(ne.re_evaluate).result()


def test_out_order_and_casting():
    x = np.arange(6.0).reshape(2, 3)
    for out in np.empty((2, 3)), np.empty((2, 3), "f4"), np.empty((4, 2, 3), ">f8"), x.copy():
        assert ne.evaluate("x + 1", out=out) is out
        assert_array_equal(out, np.broadcast_to(x + 1, out.shape))
    assert ne.evaluate("x / 2", out=np.empty((2, 3), int), casting="unsafe")[1, 2] == 2
    assert ne.evaluate("sum(x)", out=np.empty(1)).tolist() == [15]
    for order in "KCFA":
        assert ne.evaluate("y + 1", {"y": x.T}, order=order).flags.f_contiguous == (order != "C")
    for error, options in [
        (TypeError, {"out": np.empty((2, 3), int)}),
        (ValueError, {"out": np.empty(3)}),
        (ValueError, {"out": [0]}),
        (ValueError, {"casting": "some"}),
        (ValueError, {"order": "X"}),
        (ValueError, {"optimization": "all"}),
        (ValueError, {"speed": 1}),
    ]:
        with pytest.raises(error):
            ne.evaluate("x + 1", **options)
    with pytest.raises(TypeError):
        ne.evaluate("s + 1", VARIABLES, casting="no")


def test_compiled_expressions():
    compiled = ne.NumExpr("out - a", [("out", float), ("a", np.int32)])
    assert (compiled.input_names, compiled.signature) == (("out", "a"), b"fi")
    assert_array_equal(compiled.run(np.float32([5]), np.int8(2)), np.float32([3]), strict=True)
    assert ne.NumExpr("b - a")(1, [3]).tolist() == [2]
    with pytest.raises(TypeError):
        compiled(np.ones(1), np.int8(2))
    with pytest.raises(ValueError):
        compiled(np.int8(2))


def test_threads():
    before = ne.set_num_threads(3)
    assert (ne.get_num_threads(), ne.set_num_threads(0), ne.set_num_threads(before)) == (3, -1, 3)
