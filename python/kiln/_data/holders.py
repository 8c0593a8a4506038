"""Takes an object apart into an array and the labels of its axes."""

import sys
from typing import Any, NamedTuple

import numpy as np

from .._errors import KilnTypeError, KilnValueError

_CLASSES = {
    "pandas": ("Series", "DataFrame", "Index", "api.extensions.ExtensionArray"),
    "polars": ("Series", "DataFrame"),
    "xarray": ("DataArray",),
    "dask.array": ("Array",),
}


class Axis(NamedTuple):
    owner: Any
    """The series, frame or `DataArray`."""
    index: Any = None
    """A `pandas.Index`, if it has labels."""
    dim: Any = None
    """xarray's name for it."""


class Held(NamedTuple):
    array: Any
    axes: tuple[Axis | None, ...] = ()


def library_of(value: object) -> str | None:
    for library, paths in _CLASSES.items():
        for path in paths if library in sys.modules else ():
            kind: Any = sys.modules[library]
            for name in path.split("."):
                kind = getattr(kind, name, ())
            if isinstance(value, kind):
                return library
    return None


def is_held(value: object) -> bool:
    """Whether `take_apart` would change it."""
    if isinstance(value, np.ndarray):
        return _is_byte_swapped(value.dtype)
    return isinstance(value, list | tuple | range) or library_of(value) is not None


def take_apart(name: str, value: Any) -> Held:
    match library_of(value):
        case "pandas":
            array, axes = _from_pandas(name, value), getattr(value, "axes", ())
            return Held(_unswapped(array), tuple(Axis(value, index) for index in axes))
        case "polars":
            array = _from_polars(name, value)
            return Held(array, (Axis(value),) if array.ndim == 1 else ())
        case "xarray":
            axes = (Axis(value, value.indexes.get(dim), dim) for dim in value.dims)
            return Held(_unswapped(value.data), tuple(axes))
    if isinstance(value, list | tuple | range):
        return Held(_from_sequence(name, value))
    return Held(_unswapped(value))


def _is_byte_swapped(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and not dtype.isnative and dtype.kind in "biufc"


def _unswapped(array: Any) -> Any:
    is_swapped = _is_byte_swapped(getattr(array, "dtype", None))
    return array.astype(array.dtype.newbyteorder()) if is_swapped else array


def _from_sequence(name: str, items: Any) -> np.ndarray:
    for item in items if not isinstance(items, range) else ():
        if hasattr(item, "mask") or library_of(item):
            raise KilnTypeError(
                f"{name} holds a {type(item).__name__}, whose labels or nulls would be lost: "
                "join them with their own library, or pass each as an input"
            )
    try:
        return np.asarray(_unswapped(np.asarray(items)))
    except ValueError as error:
        raise KilnValueError(f"{name} cannot become an array: {error}") from None


def _from_pandas(name: str, value: Any) -> Any:
    dtypes = list(value.dtypes) if value.ndim == 2 else [value.dtype]
    plain = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    for dtype, own in zip(plain, dtypes, strict=True):
        if not isinstance(dtype, np.dtype) or dtype.kind not in "biufc":
            raise _not_numbers(name, own)
    if any(not isinstance(dtype, np.dtype) for dtype in dtypes):
        columns = [column for _, column in value.items()] if value.ndim == 2 else [value]
        if any(not isinstance(c.dtype, np.dtype) and c.isna().any() for c in columns):
            raise _has_nulls(name, "fillna")
    return value.to_numpy(dtype=np.result_type(*plain or [float]))


def _from_polars(name: str, value: Any) -> Any:
    for column in value.get_columns() if hasattr(value, "get_columns") else [value]:
        if not (
            column.dtype.is_integer() or column.dtype.is_float() or str(column.dtype) == "Boolean"
        ):
            raise _not_numbers(name, column.dtype)
        if column.null_count():
            raise _has_nulls(name, "fill_null")
    return value.to_numpy()


def _not_numbers(name: str, dtype: object) -> Exception:
    return KilnTypeError(f"{name} has elements of type {dtype}: convert them to numbers")


def _has_nulls(name: str, method: str) -> Exception:
    return KilnValueError(
        f"{name} has nulls, which kiln has no way to hold: pass {name}.{method}(value)"
    )
