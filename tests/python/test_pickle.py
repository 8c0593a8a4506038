import copy
import pickle
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kiln

X = np.arange(6, dtype=np.float32)


def plain(x, step=1):
    return x + step


decorated_elsewhere = kiln.jit(plain)


@kiln.jit(threads=1)
def decorated(x):
    return x + 1


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("kernel", [kiln.compile("x + 1"), decorated, decorated_elsewhere])
def test_round_trips(kernel, protocol):
    for _ in range(2):
        kernel = pickle.loads(pickle.dumps(kernel, protocol))
        assert_array_equal(kernel(X), X + 1)
    assert_array_equal(copy.deepcopy(kernel)(X), X + 1)


def test_cloudpickle_carries_closures_and_scripts_to_another_process(python, tmp_path):
    step = 5
    (tmp_path / "closure").write_bytes(cloudpickle.dumps(kiln.jit(lambda x: kiln.relu(x) + step)))
    write = """if True:
        import cloudpickle, kiln, sys
        @kiln.jit
        def inner(x): return x * 2
        @kiln.jit
        def outer(x): return inner(x) + 1
        with open(sys.argv[1], "wb") as file: cloudpickle.dump(outer, file)"""
    python("-c", write, tmp_path / "script")
    read = "import pickle, sys; print(*(pickle.load(open(p, 'rb'))(3) for p in sys.argv[1:]))"
    assert python("-c", read, tmp_path / "closure", tmp_path / "script") == "8 7\n"


def test_the_default_target_is_that_of_the_process_that_opens_it(python):
    stored = pickle.dumps(kiln.compile("x + 1"))
    script = f"import pickle; print(pickle.loads({stored!r}).target)"
    assert python("-c", script, KILN_TARGET="fallback") == "fallback\n"


def test_errors_cross_processes():
    with pytest.raises(kiln.Error) as caught:
        kiln.compile("x +")
    again = pickle.loads(pickle.dumps(caught.value))
    assert type(again) is caught.type and str(again) == str(caught.value)


def test_version_1_still_opens(compiles):
    """Never rewrite this file: it stands for what users have stored. It names `plain` above."""
    text, traced = pickle.loads(Path(__file__).with_name("version-1.pickle").read_bytes())
    assert text.target == "fallback"
    with compiles(1):
        assert_array_equal(text(X, 2.0), X * 2 + 1)
        assert_array_equal(text(X[:4], 3.0), X[:4] * 3 + 1)
    assert_array_equal(traced(X, step=2), X + 2)


def test_a_later_version_asks_for_an_upgrade(refused):
    stored = pickle.dumps(kiln.compile("x"), 0)
    with refused(ValueError, "format 99", "upgrade"):
        pickle.loads(stored.replace(b"\nI1\n", b"\nI99\n"))
