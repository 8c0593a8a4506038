"""What `torch.compile` puts in its graph for a call of a kernel."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import UnsupportedOperatorException

from .._errors import Error
from . import KERNELS, autograd, operation


def takes(values: tuple[Any, ...]) -> bool:
    are_plain = all(isinstance(x, (torch.Tensor, int, float)) for x in values)
    return are_plain and any(isinstance(x, torch.Tensor) for x in values)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call(token: str, keywords: tuple[str, ...], *values: Any) -> Any:
    kernel, count = KERNELS[token], len(values) - len(keywords)
    args, kwargs = values[:count], dict(zip(keywords, values[count:], strict=True))
    if not operation.is_traced(values):
        return kernel(*args, **kwargs)
    try:
        return autograd.apply(*kernel._as_pure(kernel._bind(args, kwargs)))
    except Error as error:
        # The graph then breaks at the call, which is made in full or refused in kiln's own words.
        raise UnsupportedOperatorException(torch.ops.kiln.call.default) from error
