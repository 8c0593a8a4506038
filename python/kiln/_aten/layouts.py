"""ATen's convolutions on a CPU are quickest with the channels last.

So each is put between two changes of layout. Those join the kernels on either side, where they
cost nothing, and the rest of the graph keeps the strides that eager PyTorch gives.
"""

from typing import Any

import torch
from torch._prims_common import suggest_memory_format

aten = torch.ops.aten


def _channels_last(x: Any) -> Any:
    return x.contiguous(memory_format=torch.channels_last)


def _would_gain(x: Any, weight: Any) -> bool:
    if x.dim() != 4 or not x.is_cpu or x.is_contiguous(memory_format=torch.channels_last):
        return False
    return all(suggest_memory_format(each) == torch.contiguous_format for each in (x, weight))


def _convolution(x: Any, weight: Any, *rest: Any) -> Any:
    if not _would_gain(x, weight):
        return NotImplemented
    return aten.convolution(_channels_last(x), _channels_last(weight), *rest).contiguous()


def _convolution_backward(dy: Any, x: Any, weight: Any, *rest: Any) -> Any:
    if not _would_gain(x, weight):
        return NotImplemented
    gradients = aten.convolution_backward(*map(_channels_last, (dy, x, weight)), *rest)
    return tuple(each if each is None else each.contiguous() for each in gradients)


CONVOLUTIONS = {
    aten.convolution.default: _convolution,
    aten.convolution_backward.default: _convolution_backward,
}
