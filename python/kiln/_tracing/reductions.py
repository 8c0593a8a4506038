"""NumPy's `where=` and `initial=`, on top of the language's reductions."""

from typing import Any

from .._errors import KilnTypeError, KilnValueError
from .._numpy import Call

_IDENTITIES = {"sum": False, "prod": True, "any": False, "all": True}
_COMBINERS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}


def reduce(
    call: Call,
    name: str,
    x: Any,
    axis: Any,
    *,
    where: Any = True,
    initial: Any = None,
    **options: Any,
) -> Any:
    if options.pop("out", None) is not None:
        raise KilnTypeError(f"a traced {name} cannot take out=: assign its result")
    if "correction" in options:
        options["ddof"] = options.pop("correction")
    if initial is not None and name not in _COMBINERS:
        raise KilnTypeError(f"{name} takes no initial")
    if where is not True and name in ("mean", "var", "std"):
        return _moment(call, name, x, axis, call("broadcast_to", where, x.shape), **options)
    if where is not True:
        if name not in _IDENTITIES and initial is None:
            raise KilnValueError(f"{name} has no identity, so where= needs initial=")
        x = call("where", where, x, call("astype", _IDENTITIES.get(name, initial), dtype=x.dtype))
    result = call(name, x, axis, **options)
    if initial is None:
        return result
    return call(_COMBINERS[name], result, call("astype", initial, dtype=result.dtype))


def _moment(
    call: Call, name: str, x: Any, axis: Any, where: Any, keepdims: bool = False, ddof: Any = 0
) -> Any:
    x = x / 1
    if name != "mean":
        x = abs(x - _moment(call, "mean", x, axis, where, keepdims=True)) ** 2
    total = call("sum", call("where", where, x, 0), axis, keepdims)
    count = call("sum", where, axis, keepdims).astype(abs(total).dtype)
    moment = total / call("maximum", count - ddof, 0)
    return call("sqrt", moment) if name == "std" else moment
