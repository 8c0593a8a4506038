"""Subclasses of arrays and numbers. kiln sees only their storage, which must be all they mean."""

import numpy as np

from ._errors import KilnTypeError

_BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()
_SPECIAL = """array array_ufunc array_function array_wrap torch_function torch_dispatch getitem
    lt le gt ge eq ne neg pos abs invert float int index""".split()
_METHODS = """sum prod mean max min var std any all argmax argmin T transpose reshape astype clip
    round take shape""".split()
OPERATIONS = frozenset(
    [f"__{side}{name}__" for name in _BINARY for side in ("", "r")]
    + [f"__{name}__" for name in _SPECIAL]
    + _METHODS
)
# Classes whose operations mean what kiln's do, besides the built-in ones and NumPy's scalars.
PLAIN = frozenset(
    """numpy.ndarray numpy.memmap numpy.recarray numpy.rec.recarray
    torch.Tensor torch._C.TensorBase torch._C._TensorBase
    cupy.ndarray cupy._core.core._ndarray_base""".split()
)


def _is_plain(kind: type) -> bool:
    if kind in (object, int, bool, float, complex) or f"{kind.__module__}.{kind.__name__}" in PLAIN:
        return True
    return issubclass(kind, np.generic) and kind.__module__ in ("numpy", "ml_dtypes")


def _is_harmless(operation: object) -> bool:
    """An `IntFlag`'s operators, and the way in which `nn.Parameter` says that it has none."""
    return (
        getattr(operation, "__module__", "") == "enum"
        or getattr(operation, "__name__", "") == "_disabled_torch_function_impl"
    )


def own_operation(kind: type) -> str | None:
    """The name of an operation to which the class gives a meaning of its own."""
    for base in kind.__mro__:
        if _is_plain(base):
            continue
        members = vars(base)
        for name in sorted(OPERATIONS.intersection(members)):
            if not _is_harmless(members[name]):
                return name
    return None


def check_subclass(name: str, value: object, advice: str | None = None) -> None:
    operation = own_operation(type(value))
    if operation is None:
        return
    plain = next((kind.__name__ for kind in (int, float, complex) if isinstance(value, kind)), None)
    advice = advice or f"{plain or 'numpy.asarray'}({name})"
    raise KilnTypeError(
        f"{name} is of the subclass {type(value).__name__}, which has its own {operation}, and "
        f"kiln would ignore that: if its stored values are what you mean, pass {advice}"
    )
