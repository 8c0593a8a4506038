"""PyTorch's tensors. PyTorch cannot see into a kernel, so whatever records or transforms its
operations would silently miss one. Nothing here imports torch: whoever has a tensor has done so.
"""

import sys
from types import FrameType
from typing import Any

from ._errors import KilnTypeError
from ._subclasses import check_subclass

_WRAPPED = (
    "is wrapped by vmap, grad, functionalize or another transform of torch.func, which cannot see "
    "into a kernel: call the kernel outside it"
)


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_compiled(frame: FrameType) -> bool:
    """Whether `torch.compile` has rewritten its code, after which its variables may be stale."""
    return frame.f_code in getattr(sys.modules.get("torch._dynamo.utils"), "orig_code_map", ())


def check(name: str, tensor: Any) -> None:
    torch = sys.modules["torch"]
    if (watcher := _watcher(torch)) is not None:
        raise KilnTypeError(
            f"{name} is a tensor under {watcher}, which cannot see into a kernel: call the kernel "
            "outside it, or wrap the call with torch.library.custom_op"
        )
    if type(tensor) is not torch.Tensor:
        check_subclass(name, tensor, f"{name} as a plain torch.Tensor")
    if (flaw := _flaw(torch, name, tensor)) is not None:
        raise KilnTypeError(f"{name} {flaw}")


def share(tensor: Any) -> tuple[object, int | None]:
    """A capsule and the current stream, where PyTorch is too old to have DLPack's C functions."""
    torch = sys.modules["torch"]
    stream = torch.cuda.current_stream(tensor.device).cuda_stream if tensor.is_cuda else None
    return torch.utils.dlpack.to_dlpack(tensor), stream


def _watcher(torch: Any) -> str | None:
    if torch._C._is_tracing():
        return "torch.jit.trace"
    modes = []
    if torch._C._len_torch_dispatch_stack():
        modes += torch.utils._python_dispatch._get_current_dispatch_mode_stack()
    if torch._C._is_torch_function_mode_enabled():
        modes += torch.overrides._get_current_function_mode_stack()
    # A default device is a mode too, and changes only where new tensors go.
    names = [type(mode).__name__ for mode in modes if type(mode).__name__ != "DeviceContext"]
    return f"a tracer or mode ({', '.join(names)})" if names else None


def _flaw(torch: Any, name: str, tensor: Any) -> str | None:
    """Why the tensor's memory does not say all that it means."""
    functorch = torch._C._functorch
    if (
        functorch.is_functorch_wrapped_tensor(tensor)
        or functorch.is_legacy_batchedtensor(tensor)
        or torch._is_functional_tensor(tensor)
    ):
        return _WRAPPED
    if not tensor.is_cpu and not (tensor.is_cuda and torch.version.hip is None):
        return f"is on the device {tensor.device}, where kiln cannot run: pass {name}.cpu()"
    if tensor.requires_grad and torch.is_grad_enabled():
        return (
            f"requires grad, and autograd cannot see into a kernel: pass {name}.detach(), "
            "call under torch.no_grad(), or differentiate with kiln.grad"
        )
    if tensor.is_nested:
        return f"is a nested tensor: pass each of {name}.unbind()"
    if tensor.is_quantized:
        return f"is quantized: pass {name}.dequantize() or {name}.int_repr()"
    if tensor.layout != torch.strided:
        return f"has the layout {tensor.layout}: pass {name}.to_dense()"
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        return f"is a dual tensor, whose tangent kiln would drop: pass {name}.detach()"
    if tensor.is_neg():
        return f"is a lazily negated view: pass {name}.resolve_neg()"
    if tensor.is_conj():
        return f"is a lazily conjugated view: pass {name}.resolve_conj(), or use conj in the kernel"
    if tensor._is_zerotensor() or (tensor.untyped_storage().nbytes() == 0 and tensor.numel()):
        return "has no storage for its elements"
    return None


def announce_write(tensor: object) -> None:
    """So that autograd notices if it had saved the old contents."""
    sys.modules["torch"].autograd.graph.increment_version(tensor)


def new_tensor(dtype_name: str, shape: list[int], byte_strides: list[int], device: int) -> object:
    """On the card with that number, or in the host's memory for -1."""
    torch = sys.modules["torch"]
    dtype = getattr(torch, dtype_name)
    strides = [stride // dtype.itemsize for stride in byte_strides]
    place = "cpu" if device < 0 else torch.device("cuda", device)
    tensor = torch.empty_strided(shape, strides, dtype=dtype, device=place)
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise KilnTypeError(f"a new result {_WRAPPED}")
    return tensor
