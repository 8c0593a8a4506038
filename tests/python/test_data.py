"""Lists, byte-swapped arrays, pandas, Polars, xarray and Dask. Each library is its own oracle."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import kiln

blend = kiln.compile("a * 2 + b")
WEIGHTS = np.array([1.0, 2.0, 3.0])


def test_lists_and_byte_swapped_arrays(refused):
    swapped = np.arange(3, dtype=np.dtype("f4").newbyteorder())
    assert_array_equal(blend(swapped, 1), np.float32([1, 3, 5]), strict=True)
    assert_array_equal(blend([[1], [2]], b=range(2)), np.array([[2, 3], [4, 5]]), strict=True)
    assert "f64 2" in blend.dump("graph", (0.5, 1), 1)
    with refused(TypeError, "byte-swapped"):
        blend(np.ones(3, "f4"), 1, out=swapped)
    with refused(ValueError, "a cannot become an array"):
        blend([[1], [1, 2]], 1)
    with refused(TypeError, "U1"):
        blend(["x"], 1)
    with refused(TypeError, "MaskedConstant"):
        blend([1, np.ma.masked], 1)


def test_no_library_is_imported_unasked(python):
    script = "import sys, kiln; kiln.evaluate('x + 1', x=[1]); print(*sys.modules)"
    assert not {"pandas", "polars", "xarray", "dask"} & set(python("-c", script).split())


@pytest.fixture
def frame():
    return pd.DataFrame(np.arange(9.0).reshape(3, 3) ** 2, list("xyz"), list("abc"))


@pytest.mark.parametrize("rows", [3, 1, 0])
def test_pandas_keeps_its_labels(frame, rows):
    frame = frame[:rows]
    assert_series_equal(blend(frame.a, frame.b), frame.a * 2 + frame.b)
    assert_series_equal(blend(frame.a, 1), frame.a * 2 + 1)
    assert_series_equal(kiln.evaluate("a * b > c", frame), frame.a * frame.b > frame.c)
    assert_frame_equal(blend(frame, frame.sum()), frame * 2 + frame.sum())


def test_labels_follow_their_axes(frame):
    total, centred, turned = kiln.evaluate("sum(x, 0), x - mean(x, 1, True), x.T", x=frame)
    assert_series_equal(total, frame.sum())
    assert_frame_equal(centred, frame.sub(frame.mean(axis=1), axis=0))
    assert_frame_equal(turned, frame.T)
    assert_series_equal(kiln.evaluate("x @ w", x=frame, w=frame.sum()), frame @ frame.sum())
    for text in "x[::-1]", "roll(x, 1)", "x[1:] - x[:-1]", "sum(x)":
        assert type(kiln.evaluate(text, x=frame.a)) is np.ndarray


def test_complex_numbers_keep_their_labels(frame, field):
    z = frame + 1j
    assert_series_equal(blend(frame.a, 1j), frame.a * 2 + 1j)
    assert_frame_equal(blend(z, z.sum()), z * 2 + z.sum())
    total, real = kiln.evaluate("sum(z, 0), z.real")
    assert_series_equal(total, z.sum())
    assert_frame_equal(real, frame)
    xr.testing.assert_equal(blend(field * 1j, field.T), field * 2j + field.T)


def test_mismatched_labels_are_refused(frame, refused):
    for a, b in (
        (frame.a, frame.b[::-1]),
        (frame, frame.a),
        (frame.a, frame.a[:1]),
        (frame, frame.T),
    ):
        with refused(ValueError, "labels differ"):
            blend(a, b)
    for text in "sum(a * b)", "a[1:] + b[1:]":
        with refused(ValueError, "labels differ"):
            kiln.evaluate(text, a=frame.a, b=frame.b[::-1])
    with refused(ValueError, "axis 0 of x with axis 1 of x"):
        kiln.evaluate("x + x.T", x=frame)


def test_nulls_and_categories_are_refused(refused):
    assert blend(pd.Series([1, 2], dtype="Int32"), 1).tolist() == [3, 5]
    assert np.isnan(blend(pd.Series([np.nan]), 1)[0])
    nullable = pd.Series([1, None], dtype="Int64")
    for value in nullable, nullable.array, nullable.to_frame(), pl.Series([1.0, None]):
        with refused(ValueError, "a has nulls"):
            blend(value, 1)
    for value in pd.Series([1], dtype="category"), pd.Series(["1"]), pl.Series([1]).cast(pl.Date):
        with refused(TypeError, "convert them to numbers"):
            blend(value, 1)


def test_polars():
    frame = pl.DataFrame({"a": [1.0, 2.0], "b": [True, False]})
    assert blend(frame["a"], 1).equals(frame["a"] * 2 + 1, check_names=True)
    assert kiln.evaluate("where(b, a, WEIGHTS[2])", frame).to_list() == [1, 3]
    assert type(blend(frame["a"], 1j)) is np.ndarray  # Polars has no complex type.


@pytest.mark.parametrize("hold", [pd.Series, pl.Series, xr.DataArray])
def test_columns_are_not_copied(hold):
    column, total = hold(np.ones(1_000_000)), kiln.compile("sum(x)")
    total(column)
    tracemalloc.start()
    assert total(column) == 1_000_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


@pytest.fixture
def field():
    coords = {"y": [10, 20, 30], "x": list("abc"), "area": (("y", "x"), np.eye(3)), "day": 4}
    return xr.DataArray(np.arange(9.0).reshape(3, 3), coords, ("y", "x"), name="heat")


def test_xarray_broadcasts_by_name(field):
    for other in field.T, field.sum("x"), field.sum("y"), xr.DataArray([1, 2], dims="z"), 1:
        xr.testing.assert_equal(blend(field, other), field * 2 + other)
    xr.testing.assert_identical(kiln.evaluate("max(t, 0)", t=field), field.max("y"))
    assert kiln.evaluate("heat + 1", field.to_dataset()).name == "heat"


def test_xarray_mismatches_are_refused(field, refused):
    with refused(ValueError, "labels differ"):
        blend(field, field.assign_coords(y=[10, 20, 40]))
    with refused(ValueError, "dimensions"):
        kiln.evaluate("sum(a * b, 0)", a=field, b=field.T)
    with refused(ValueError, "lengths differ"):
        blend(xr.DataArray([1, 2], dims="z"), xr.DataArray([1], dims="z"))


def test_dask_is_lazy(field):
    def fail(block):
        raise AssertionError("computed")

    x = da.arange(12.0, chunks=5).reshape(4, 3)
    lazy = blend(x.map_blocks(fail, meta=x._meta), np.float32(1))
    assert (type(lazy), lazy.shape, lazy.dtype) == (da.Array, (4, 3), np.float64)
    for other in WEIGHTS, x.rechunk((3, 2)), x[:, :1], 0.5:
        assert_array_equal(blend(x, other).compute(), (x * 2 + other).compute(), strict=True)
    low, high = kiln.evaluate("x - 1, x > 3", x=x[x > 1])
    assert_array_equal(low.compute()[high.compute()], np.arange(3, 11))
    labelled = blend(field.chunk(2), field.T)
    assert isinstance(labelled.data, da.Array)
    xr.testing.assert_equal(labelled.compute(), field * 3)


def test_dask_takes_complex_numbers(refused):
    z = np.arange(12.0).reshape(4, 3) + 1j
    lazy = da.from_array(z, 2)
    for other in lazy, lazy.real, z[0], 2j:
        assert_array_equal(blend(lazy, other).compute(), z * 2 + np.asarray(other), strict=True)
    assert_array_equal(kiln.evaluate("lazy.imag").compute(), z.imag)
    for text in "lazy[::-1]", "lazy - sum(lazy, 0)", "lazy.view(f64)":
        with refused(TypeError, "not elementwise"):
            kiln.evaluate(text)


@pytest.mark.parametrize(
    "text",
    ["x - mean(x)", "x[::-1]", "x.T", "x / x.shape[0]", "x + arange(4)", "stack([x, -x], -1)"],
)
def test_dask_takes_only_elementwise_kernels(text, refused):
    with refused(TypeError, "not elementwise"):
        kiln.evaluate(text, x=da.ones((4, 4), chunks=2))


@kiln.jit(threads=1)
def wave(x, k):
    return np.sin(x) * k


def test_dask_on_a_cluster_of_processes():
    x = np.linspace(0, 1, 600).reshape(200, 3)
    staged = kiln.jit(lambda *xs: sum(xs), threads=1)
    lazy = staged(blend(wave(da.from_array(x, (64, 3)), 3), WEIGHTS), 1)
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster):
        assert_allclose(lazy.compute(), np.sin(x) * 6 + WEIGHTS + 1)
