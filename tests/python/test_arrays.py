"""Every kind of operand: those that work without a copy, and the advice for those that do not."""

import enum
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kiln

EXPORTS_FLAGS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"  # Those of DLPack 1.0.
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
    x.flags.writeable = not EXPORTS_FLAGS
    double(Foreign(x), out=Foreign(y))
    assert_array_equal(y, x + x)
    x.flags.writeable = False
    with refused(ValueError, "read-only"):
        double(y, out=Foreign(x))


@pytest.mark.parametrize(
    ("value", "built_in", "words"),
    [
        (np.ones(3, np.clongdouble), TypeError, ["complex256", "convert"]),
        (np.ones(3, object), TypeError, ["object", "convert"]),
        (np.array(["a"]), TypeError, ["U1"]),
        (np.array(["a"], np.dtypes.StringDType()), TypeError, ["StringDType"]),
        (np.ones(3, ml_dtypes.float8_e5m2), TypeError, ["float8_e5m2"]),
        (np.ones(3, np.longdouble), TypeError, ["64 bits"]),
        (np.ones(3, "datetime64[s]"), TypeError, ["view('int64')"]),
        (np.ones(3, [("price", "f4")]), TypeError, ["x['price']"]),
        (np.ma.array([1.0], mask=[True]), TypeError, ["masked", "x.filled"]),
        (Foreign(np.ones(3), device=10), TypeError, ["GPU", "host"]),
        (Foreign(np.ones(3, object)), TypeError, ["DLPack"]),
        (memoryview(b"1"), TypeError, ["memoryview", "numpy.asarray(x)"]),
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


class Percent(np.ndarray):
    def __array_ufunc__(self, *args, **kwargs):
        raise AssertionError


class Dispatching(np.ndarray):
    def __array_function__(self, *args):
        raise AssertionError


class Grandchild(Percent):
    pass


class Modular(int):
    def __add__(self, other):
        return Modular((int(self) + other) % 7)


class Degrees(float):
    def __rmul__(self, other):
        return other * np.radians(float(self))


class Scaled(np.float32):
    __array_ufunc__ = None


class Quantity:
    """Wraps an array, as libraries of units do."""

    __array_ufunc__ = None

    def __getattr__(self, name):
        return getattr(np.ones(3), name)


@pytest.mark.parametrize(
    ("value", "word"),
    [
        (np.ones(3).view(Percent), "__array_ufunc__"),
        (np.ones(3).view(Grandchild), "__array_ufunc__"),
        (np.ones(3).view(Dispatching), "__array_function__"),
        (np.ones((2, 2)).view(np.matrix), "numpy.asarray(x)"),
        (Modular(3), "int(x)"),
        (Degrees(90), "float(x)"),
        (Scaled(1), "__array_ufunc__"),
        (Quantity(), "__array_ufunc__"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_meaning_of_its_own_is_refused(value, word, refused):
    with refused(TypeError, type(value).__name__, word):
        double(value)


def test_a_meaning_of_its_own_is_refused_in_outputs_and_captures(refused):
    with refused(TypeError, "out", "Percent"):
        double(np.ones(3), out=np.ones(3).view(Percent))
    for captured in Degrees(90), np.ones(()).view(Percent), np.ma.masked:
        with refused(TypeError, type(captured).__name__):
            kiln.jit(lambda x, c=(captured,): x * c[0])(np.ones(3))


def test_harmless_subclasses_work():
    class Tagged(np.ndarray):
        def __array_finalize__(self, base):
            self.tag = getattr(base, "tag", None)

    class Plain(float):
        def __repr__(self):
            return "plain"

    x = np.arange(3.0)
    for value in x.view(Tagged), x.view(np.recarray), np.rec.fromarrays([x], names="a").a:
        assert_array_equal(double(value), x + x, strict=True)
    for three in Plain(3), enum.IntEnum("A", {"a": 3}).a, enum.IntFlag("B", {"b": 3}).b:
        assert double(three) == 6
    assert double(ml_dtypes.bfloat16(3)) == 6


def test_a_dlpack_output_is_never_a_copy(refused):
    class Copying(Foreign):
        def __dlpack__(self, *, copy=None, **options):
            if copy is False:
                raise BufferError("only a copy can be exported")
            return self.array.copy().__dlpack__(**options)

    class OldCopying(Foreign):
        def __dlpack__(self, stream=None):
            return self.array.copy().__dlpack__()

    class Stubborn(Foreign):
        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options | {"copy": True})

    for kind in Copying, OldCopying, *([Stubborn] if EXPORTS_FLAGS else []):
        assert_array_equal(double(kind(np.ones(2))), [2, 2])
        with refused(Exception, "copy"):
            double(np.ones(2), out=kind(np.zeros(2)))


def test_outputs_that_predate_dlpack_1(refused):
    class Immutable(OldForeign):
        def __array__(self, dtype=None, copy=None):
            return np.broadcast_to(self.array, self.array.shape)

    y = np.zeros(2)
    with refused(ValueError, "read-only"):
        double(np.ones(2), out=Immutable(y))
    assert not y.any()
    double(np.ones(2), out=OldForeign(y))
    assert_array_equal(y, [2, 2])
