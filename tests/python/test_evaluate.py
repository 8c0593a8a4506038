import gc
import math
import weakref

import numpy as np
import pytest

import kiln

X = np.array([5.0, 7.0])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("x - inf", "inf"),
        ("x * pi  # pi = 3", "pi"),
        ("where(nan == x, 0, x)", "nan"),
        ("y = x + pi\n(y)", "pi"),
        ("pi = pi * 2; x * pi", "pi"),
        ("clip(x,\n max=inf)", "inf"),
        ("x.astype(f32)", "f32"),
        ("x.astype(\\\n float16)", "float16"),
    ],
)
@pytest.mark.parametrize("value", [np.array([1.0, 2.0]), 3.14, np.int8, None])
def test_a_variable_named_like_a_constant_is_not_ignored(text, name, value, refused):
    variables = {"x": X, name: value}
    with refused(ValueError, f"variable named {name}"):
        kiln.evaluate(text, variables)
    with refused(ValueError, f"variable named {name}"):
        kiln.evaluate(text, {}, variables)
    with refused(ValueError, f"variable named {name}"):
        eval("kiln.evaluate(text)", {"kiln": kiln, "text": text}, variables)
    with refused(TypeError, f"no input named {name}"):
        kiln.evaluate(text, **variables)
    with refused(TypeError, f"no input named {name}"):
        kiln.compile(text)(**variables)


def test_a_variable_may_agree_with_its_constant_or_go_unread():
    agreeing = {"x": X, "pi": np.pi, "inf": math.inf, "nan": np.nan, "f32": np.dtype("f4")}
    agreeing |= {"float32": np.float32, "bool": bool, "f64": "float64"}
    text = "where(x.astype(bool) & (x < inf), x.astype(f64) * pi, nan).astype(float32).astype(f32)"
    assert kiln.evaluate(text, agreeing).tolist() == np.float32(X * np.pi).tolist()

    others = {"x": X, "pi": 1, "f32": 2, "e": 3.0, "inf": 4}
    assert kiln.evaluate("pi = 2; f32(x) * pi + e  # inf", others).tolist() == [13, 17]
    assert kiln.evaluate("minimum(x * np.pi, np.inf)", others).tolist() == (X * np.pi).tolist()
    assert kiln.evaluate("minimum(x, inf)", {"inf": np.inf}, others).tolist() == [5, 7]


def test_no_variable_is_kept_alive():
    used, other, captured = np.ones(2), np.ones(2), np.ones(2)
    watches = [weakref.ref(array) for array in (used, other, captured)]
    assert (lambda: captured.size)() == 2
    result = kiln.evaluate("used * 2")
    used = other = captured = None
    gc.collect()
    assert result.tolist() == [2, 2] and [watch() for watch in watches] == [None] * 3


def test_the_callers_own_snapshot_of_its_variables_is_left_whole():
    x = X
    snapshot = locals()
    kiln.evaluate("x * 2")
    assert snapshot["x"] is x


def test_a_kept_kernel_does_not_outlast_its_options(monkeypatch, refused):
    kiln.evaluate("X + 1", threads=1)
    with refused(TypeError, "threads"):
        kiln.evaluate("X + 1", threads=1.0)
    monkeypatch.setenv("KILN_TARGET", "abacus")
    with refused(ValueError, "KILN_TARGET"):
        kiln.evaluate("X + 1", threads=1)
