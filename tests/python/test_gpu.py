"""The cuda target, on the stand-in for the driver and with stand-ins for the array libraries."""

import os
import pickle
import sys

import numpy as np
import pytest

import kiln

if "KILN_STANDIN_FILE" not in os.environ:
    pytest.skip("there is no stand-in for the CUDA driver", allow_module_level=True)

import fake_libraries as fake

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture
def cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", module := fake.make_cupy())
    return module


@pytest.fixture(params=["torch", "old torch", "cupy"])
def kind(request, monkeypatch):
    """The class of a library that has a current stream."""
    if request.param == "cupy":
        return request.getfixturevalue("cupy").ndarray
    monkeypatch.setitem(sys.modules, "torch", torch := fake.make_torch(request.param == "torch"))
    monkeypatch.delitem(sys.modules, "torch._dynamo", raising=False)
    return torch.Tensor


def test_host_arrays_go_there_and_back():
    kernel = kiln.jit(lambda x, a: (x * a, x.sum(0)), target="cuda")
    fake.launches_run()
    scaled, sums = kernel(X[:, ::-1, ::2], 3)
    assert fake.launches_run() > 0
    assert np.array_equal(scaled, X[:, ::-1, ::2] * 3)
    assert np.array_equal(sums, X[:, ::-1, ::2].sum(0))
    assert ".entry" in kernel.dump("ptx", X, 3)
    assert len(kiln.devices()) == 1 and "cuda" not in kiln.targets()


def test_a_call_runs_on_the_current_stream_and_gives_the_same_kind(kind):
    kernel = kiln.compile("x * a, argmax(x, -1)")
    for _ in range(2):
        kind.stream = fake.new_stream()
        x = kind(X).viewed(lambda x: x.transpose(1, 2, 0)[::-1])
        fake.launches_run()
        scaled, places = kernel(x, 2.0)
        assert fake.launches_run() == 0
        assert type(scaled) is type(places) is kind
        assert np.array_equal(scaled.get(), 2 * x.get())
        assert scaled.get().strides == (16, 4, 48)
        assert np.array_equal(places.get(), np.ones((3, 4)))
    assert getattr(kind, "lent", 0) == 0


def test_out_may_overlap(kind):
    x = kind(X.ravel())
    out = x.viewed(lambda x: x[1:])
    assert kiln.evaluate("x + 100", x=x.viewed(lambda x: x[:-1]), out=out) is out
    assert np.array_equal(x.get(), [0, *range(100, 123)])
    assert getattr(out, "written", 1) == 1


def test_what_is_refused(kind, refused):
    add = kiln.compile("x + y")
    with refused(ValueError, "input x is on device 0", "input y is in the host's memory"):
        add(kind(X), X)
    with refused(ValueError, "output 0 is in the host's memory"):
        add(kind(X), 1, out=X.copy())
    with refused(IndexError, "out of range"):
        kiln.compile("x[i]")(kind(X), kind(np.array([2])))


def test_a_field_of_cupy_records_is_refused(cupy, refused):
    field = cupy.ndarray(np.zeros(3, "u1,f4")).viewed(lambda x: x["f1"])
    with refused(TypeError, "whole elements"):
        kiln.compile("x")(field)


def test_a_library_without_a_current_stream_is_waited_for(refused):
    array = fake.make_jax_array()
    x = array(X).viewed(np.transpose)
    before = fake.bytes_in_use()
    doubled, total = kiln.compile("x * 2, sum(x)")(x)
    assert type(doubled) is type(total) is array
    assert np.array_equal(doubled.get(), X.T * 2) and total.get() == X.sum()
    del doubled, total
    assert fake.bytes_in_use() == before
    with refused(ValueError, "read-only"):
        kiln.compile("x * 2")(x, out=x)


def test_libraries_on_different_streams_may_be_mixed(cupy, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", torch := fake.make_torch(True))
    monkeypatch.delitem(sys.modules, "torch._dynamo", raising=False)
    kernel = kiln.compile("a + b + c")
    result = kernel(cupy.ndarray(X), torch.Tensor(X), fake.make_jax_array()(X))
    assert type(result) is torch.Tensor
    assert np.array_equal(result.get(), 3 * X)


def test_offload_survives_a_pickle(refused):
    x = np.arange(1500, dtype=np.float32)
    for offload in (False, True):
        text = "sum(x[:, None] > x, 1)"
        kernel = kiln.compile(text, target="fallback", threads=1, offload=offload)
        fake.launches_run()
        assert np.array_equal(pickle.loads(pickle.dumps(kernel))(x), x)
        assert (fake.launches_run() > 0) == offload
    with refused(TypeError, "offload"):
        kiln.compile("x", offload="no")


def test_nothing_else_loads_the_driver(python):
    script = """
import numpy as np, kiln
def is_loaded(): return "libcuda" in open("/proc/self/maps").read()
x = np.ones(9)
for target in kiln.targets():
    kiln.compile("x + 1", target=target, offload=True)(x)
kiln.compile("x + 1", target="cuda").dump("ptx", x)
print(is_loaded(), len(kiln.devices()), is_loaded())
"""
    folder = os.path.dirname(os.environ["KILN_STANDIN_FILE"])
    assert python("-c", script, LD_LIBRARY_PATH=folder) == "False 1 True\n"
