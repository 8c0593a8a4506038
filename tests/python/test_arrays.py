"""Every kind of operand: those that work without a copy, and the advice for those that do not."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kiln

NUMBERS = [*"bhilqBHILQefd", ml_dtypes.bfloat16]
double = kiln.compile("x + x")


class Foreign:
    """An array of some other library, known only through DLPack."""

    def __init__(self, array, device=1):
        self.array, self.device = array, device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("dtype", [bool, *NUMBERS])
def test_every_element_type(dtype):
    x = np.arange(37).astype(dtype)
    assert_array_equal(double(x), x + x, strict=True)
    assert_array_equal(double(x[3]), np.asarray(x[3] + x[3]), strict=True)


def test_numpy_scalars_have_types_and_plain_numbers_do_not(compiles):
    x, times = np.arange(5, dtype=np.float32), kiln.compile("x * s")
    assert times(x, np.float64(2)).dtype == np.float64
    assert times(x.astype(np.uint8), 3).dtype == np.uint8
    assert times(np.uint64(1), 2**64 - 1) == 2**64 - 1
    assert_array_equal(times(x, True), x, strict=True)
    with compiles(1):
        for scale in (0.1, 2.0, -7.5):
            assert_array_equal(times(x, scale), x * scale, strict=True)


def test_views_of_every_kind(normal):
    x = normal(6, 10)
    frozen = np.frombuffer(x.tobytes(), x.dtype)
    for view in (x.T, x[::-2, 1::3], np.broadcast_to(x[0], (3, 10)), frozen, x.view(np.recarray)):
        assert_array_equal(double(view), view + view, strict=True)


def test_fields_of_packed_records():
    records = np.zeros(33, [("flag", "u1"), ("x", "f4"), ("y", "f4")])
    records["flag"], records["x"] = 7, np.arange(33)
    double(records["x"], out=records["y"])
    assert records.tolist() == [(7, i, 2 * i) for i in range(33)]


def test_memory_maps(tmp_path, normal):
    x = normal(50, 3)
    np.save(tmp_path / "x.npy", x)
    out = np.lib.format.open_memmap(tmp_path / "y.npy", "w+", x.dtype, x.shape)
    assert double(np.load(tmp_path / "x.npy", mmap_mode="r"), out=out) is out
    out.flush()
    assert_array_equal(np.load(tmp_path / "y.npy"), x + x)


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_no_input_is_copied(wrap):
    x, total = wrap(np.ones((1000, 1000), np.float32)[:, ::2]), kiln.compile("sum(x)")
    tracemalloc.start()  # NumPy reports its allocations to it.
    try:
        assert total(x) == 500_000
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", [Foreign, OldForeign])
def test_dlpack_inputs_give_numpy_results(kind, normal):
    x = normal(4, 6)[1:, ::-2]
    result = double(kind(x))
    assert type(result) is np.ndarray
    assert_array_equal(result, x + x, strict=True)


def test_dlpack_outputs_must_be_writable(normal, refused):
    x, y = normal(6), normal(6)
    x.flags.writeable = False
    double(Foreign(x), out=Foreign(y))
    assert_array_equal(y, x + x)
    with refused(ValueError, "read-only"):
        double(y, out=Foreign(x))


@pytest.mark.parametrize(
    ("value", "built_in", "words"),
    [
        (np.ones(3, np.complex64), TypeError, ["complex64", "x.real"]),
        (1j, TypeError, ["complex", "x.real"]),
        (Foreign(np.ones(3, np.complex64)), TypeError, ["x has elements"]),
        (np.ones(3, object), TypeError, ["object", "convert"]),
        (np.array(["a"]), TypeError, ["U1"]),
        (np.array(["a"], np.dtypes.StringDType()), TypeError, ["StringDType"]),
        (np.ones(3, ml_dtypes.float8_e5m2), TypeError, ["float8_e5m2"]),
        (np.ones(3, np.longdouble), TypeError, ["64 bits"]),
        (np.ones(3, "datetime64[s]"), TypeError, ["view('int64')"]),
        (np.ones(3, [("price", "f4")]), TypeError, ["x['price']"]),
        (np.ones(3, np.dtype("f4").newbyteorder()), TypeError, ["byte-swapped", "newbyteorder"]),
        (np.ma.array([1.0], mask=[True]), TypeError, ["masked", "x.filled"]),
        (Foreign(np.ones(3), device=2), TypeError, ["GPU", "host"]),
        (Foreign(np.ones(3, object)), TypeError, ["DLPack"]),
        ([1.0, 2.0], TypeError, ["list", "numpy.asarray(x)"]),
        (None, TypeError, ["x is None"]),
        ("1", TypeError, ["str"]),
        (2**64, ValueError, ["64 bits", "float(x)"]),
        (np.ones((1,) * 9), ValueError, ["x has 9 axes"]),
    ],
)
def test_unusable_inputs_get_advice(value, built_in, words, refused):
    with refused(built_in, *words):
        double(value)


def test_bfloat16_results_need_ml_dtypes(python):
    script = """if True:
        import sys; sys.modules["ml_dtypes"] = None
        import kiln, numpy
        try: kiln.evaluate("x.astype(bf16)", x=numpy.ones(3))
        except kiln.Error as error: print(error)"""
    assert "install ml_dtypes" in python("-c", script)
