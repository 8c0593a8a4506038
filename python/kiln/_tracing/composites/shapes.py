"""Composites that ask for a shape or a type, or rearrange elements."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..._errors import KilnValueError
from ..._expr import Expr, call, traced
from .table import composite

for _name in "shape", "ndim":
    composite(_name)(operator.attrgetter(_name))


@composite()
def size(x: Expr, axis: int | None = None) -> Any:
    return x.size if axis is None else x.shape[axis]


@composite(arrays=0)
def result_type(*operands: Any) -> Any:
    return np.result_type(*(x.dtype if isinstance(x, Expr) else x for x in operands))


@composite()
def can_cast(x: Expr, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(x.dtype, to, casting)


@composite()
def iscomplexobj(x: Expr) -> bool:
    return x.dtype.kind == "c"


@composite()
def reshape(x: Expr, shape: Any, order: str = "C", *, copy: bool | None = None) -> Expr:
    if order not in ("C", "F"):
        raise KilnValueError(
            f'a traced array has no layout, so the order must be "C" or "F", not {order!r}'
        )
    if order == "F":
        return call("reshape", x.T, shape[::-1] if isinstance(shape, tuple | list) else shape).T
    result = call("reshape", x, shape)
    return result.copy() if copy else result


@composite()
def ravel(x: Expr, order: str = "C") -> Any:
    return call("ravel", x) if order == "C" else reshape(x, -1, order)


@composite()
def delete(x: Expr, positions: Any, axis: int | None = None) -> Expr:
    return x.take(traced(np.delete(np.arange(size(x, axis)), positions)), axis)


@composite(arrays=0)
def broadcast_arrays(*arrays: Any) -> tuple[Expr, ...]:
    shape = np.broadcast_shapes(*(traced(x).shape for x in arrays))
    return tuple(call("broadcast_to", traced(x), shape) for x in arrays)


@composite()
def atleast_1d(x: Expr) -> Expr:
    return x if x.ndim else x[None]


@composite()
def atleast_2d(x: Expr) -> Expr:
    return x[(None,) * (2 - x.ndim)] if x.ndim < 2 else x


@composite()
def atleast_3d(x: Expr) -> Any:
    return atleast_2d(x)[..., None] if x.ndim < 3 else x


@composite(arrays=0)
def hstack(arrays: Sequence[Any]) -> Expr:
    parts = [*map(atleast_1d, arrays)]
    return call("concatenate", parts, min(parts[0].ndim - 1, 1))


@composite(arrays=0)
def vstack(arrays: Sequence[Any]) -> Expr:
    return call("concatenate", [*map(atleast_2d, arrays)], 0)


@composite(arrays=0)
def dstack(arrays: Sequence[Any]) -> Expr:
    return call("concatenate", [*map(atleast_3d, arrays)], 2)


@composite(arrays=0)
def column_stack(arrays: Sequence[Any]) -> Expr:
    columns = [x if x.ndim > 1 else x.reshape(-1, 1) for x in map(traced, arrays)]
    return call("concatenate", columns, 1)


@composite(arrays=2)
def append(x: Expr, values: Expr, axis: int | None = None) -> Expr:
    return call("concatenate", [x, values], axis)


@composite()
def array_split(x: Expr, indices_or_sections: Any, axis: int = 0) -> list[Expr]:
    axis = normalize_axis_index(axis, x.ndim)
    if np.ndim(indices_or_sections):
        cuts = [0, *indices_or_sections, x.shape[axis]]
    else:
        length, longer = divmod(x.shape[axis], indices_or_sections)
        cuts = [part * length + min(part, longer) for part in range(indices_or_sections + 1)]
    return [x[(*[slice(None)] * axis, slice(*ends))] for ends in itertools.pairwise(cuts)]


@composite()
def split(x: Expr, indices_or_sections: Any, axis: int = 0) -> Any:
    if not np.ndim(indices_or_sections) and x.shape[axis] % indices_or_sections:
        raise KilnValueError(
            f"split cannot cut {x.shape[axis]} into {indices_or_sections} equal parts"
        )
    return array_split(x, indices_or_sections, axis)


@composite()
def hsplit(x: Expr, indices_or_sections: Any) -> Any:
    return split(x, indices_or_sections, min(x.ndim - 1, 1))


@composite()
def vsplit(x: Expr, indices_or_sections: Any) -> Any:
    return split(x, indices_or_sections, 0)


@composite()
def unstack(x: Expr, *, axis: int = 0) -> tuple[Expr, ...]:
    return tuple(call("moveaxis", x, axis, 0))


@composite("matrix_transpose", "linalg.matrix_transpose")
def matrix_transpose(x: Expr) -> Expr:
    return x.mT


@composite()
def fliplr(x: Expr) -> Expr:
    return x[:, ::-1]


@composite()
def flipud(x: Expr) -> Expr:
    return x[::-1]


@composite()
def rot90(x: Expr, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Expr:
    for _ in range(k % 4):
        x = call("flip", x, axes[1]).swapaxes(*axes)
    return x


@composite(arrays=0)
def meshgrid(*axes: Any, indexing: str = "xy", sparse: bool = False) -> Any:
    order = [*range(len(axes))]
    if indexing == "xy" and len(axes) > 1:
        order[:2] = 1, 0
    grids = [
        traced(x).reshape([-1 if axis == own else 1 for axis in range(len(axes))])
        for x, own in zip(axes, order, strict=True)
    ]
    return tuple(x.copy() for x in (grids if sparse else broadcast_arrays(*grids)))


@composite()
def diag(x: Expr, k: int = 0) -> Expr:
    if x.ndim != 1:
        return x.diagonal(k)
    columns = call("pad", x, (max(k, 0), max(-k, 0)))
    is_on_diagonal = call("eye", len(columns), None, k, dtype=bool)
    return call("where", is_on_diagonal, columns, call("zeros_like", columns))


@composite("linalg.diagonal")
def last_diagonal(x: Expr, *, offset: int = 0) -> Expr:
    return x.diagonal(offset, -2, -1)
