"""PyTorch's tensors. Autograd and its transforms get a kernel as a step of their own; whatever else
records PyTorch's operations would silently miss one, and is refused.

This module does not import torch: whoever has a tensor has done so. The others here do.
"""

import ctypes
import sys
import weakref
from collections.abc import Callable, Iterable, Sequence
from types import FrameType
from typing import Any, NamedTuple

from .._dtypes import NUMPY_NAMES
from .._errors import Detour, KilnTypeError
from .._subclasses import check_subclass

KERNELS: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
"""Every kernel by its token, since a graph of `torch.compile` can hold only text."""


class Parts(NamedTuple):
    """What the extension needs to take plain tensors by itself."""

    tensor: type
    parameter: type
    watchers: Sequence[Callable[[], object]]
    """Each gives something true if plain tensors may not be treated as plain memory."""
    forward_ad: object
    is_grad_enabled: Callable[[], bool]
    empty_like: Callable[..., object]
    empty_strided: Callable[..., object]
    dtypes: dict[str, object]
    increment_version: Callable[[Sequence[Any]], None]
    thread_count: Callable[[], int]
    parallel: int
    """The address of the function that starts OpenMP's threads, or 0."""


def parts() -> Parts:
    torch = sys.modules["torch"]
    parallel = getattr(ctypes.CDLL(None), "GOMP_parallel", None)
    address = ctypes.cast(parallel, ctypes.c_void_p).value if parallel else None
    return Parts(
        torch.Tensor,
        torch.nn.Parameter,
        (
            torch._C._is_tracing,
            torch._C._len_torch_dispatch_stack,
            torch._C._is_torch_function_mode_enabled,
            torch._C._are_functorch_transforms_active,
        ),
        torch.autograd.forward_ad,
        torch.is_grad_enabled,
        torch.empty_like,
        torch.empty_strided,
        {ours: getattr(torch, theirs, None) for ours, theirs in NUMPY_NAMES.items()},
        torch._C._increment_version if torch.__version__ >= (2, 5) else _increment_each,
        torch.get_num_threads,
        address if address and torch.backends.openmp.is_available() else 0,
    )


def _increment_each(tensors: Sequence[Any]) -> None:
    for tensor in tensors:
        sys.modules["torch"].autograd.graph.increment_version(tensor)


def torch_type(name: str) -> Any:
    return getattr(sys.modules["torch"], NUMPY_NAMES[name])


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_compiled(frame: FrameType) -> bool:
    """Whether `torch.compile` has rewritten its code, after which its variables may be stale."""
    return frame.f_code in getattr(sys.modules.get("torch._dynamo.utils"), "orig_code_map", ())


def is_being_compiled() -> bool:
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def needs_autograd(values: Iterable[object]) -> bool:
    """Whether a call with these inputs and no outputs must be a step of autograd."""
    tensors = [value for value in values if is_tensor(value)]
    if not tensors:
        return False
    torch = sys.modules["torch"]
    return torch._C._are_functorch_transforms_active() or any(map(is_followed, tensors))


def is_followed(tensor: Any) -> bool:
    """Whether autograd, in either mode, or one of its transforms follows the tensor."""
    torch = sys.modules["torch"]
    return bool(
        (tensor.requires_grad and torch.is_grad_enabled())
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        or torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    )


def check_not_followed(values: Iterable[tuple[str, object]]) -> None:
    """Refuses a call with `out=` if autograd follows any of these named operands."""
    for name, value in values:
        if is_tensor(value) and is_followed(value):
            raise KilnTypeError(
                f"{name} requires grad, has a tangent or is under torch.func, and autograd cannot "
                f"follow a write to out: leave that out, pass {name}.detach(), or call under "
                "torch.no_grad()"
            )


def placeholder(value: Any) -> Any:
    """For a dump: in place of a tensor that autograd follows, a plain one with its layout."""
    if isinstance(value, tuple):
        return tuple(map(placeholder, value))
    if not is_tensor(value) or not is_followed(value):
        return value
    torch = sys.modules["torch"]
    with torch._C._DisableFuncTorch():
        return torch.empty_strided(
            value.shape, value.stride(), dtype=value.dtype, device=value.device
        )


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
    if is_followed(tensor):
        raise Detour(f"{name} must go through autograd")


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
    # A default device only places new tensors. The other watches a compiled graph's first call.
    harmless = ("DeviceContext", "_AnalyzeCustomOpInputOutputMode")
    names = [name for mode in modes if (name := type(mode).__name__) not in harmless]
    return f"a tracer or mode ({', '.join(names)})" if names else None


def _flaw(torch: Any, name: str, tensor: Any) -> str | None:
    """Why the tensor's memory does not say all that it means."""
    if torch._is_functional_tensor(tensor):
        return "is under functionalize, which cannot see into a kernel: call the kernel outside it"
    if torch._C._functorch.is_legacy_batchedtensor(tensor):
        return "is batched by is_grads_batched or vectorize: use torch.func.vmap"
    if not tensor.is_cpu and not (tensor.is_cuda and torch.version.hip is None):
        return f"is on the device {tensor.device}, where kiln cannot run: pass {name}.cpu()"
    if tensor.is_nested:
        return f"is a nested tensor: pass each of {name}.unbind()"
    if tensor.is_quantized:
        return f"is quantized: pass {name}.dequantize() or {name}.int_repr()"
    if tensor.layout != torch.strided:
        return f"has the layout {tensor.layout}: pass {name}.to_dense()"
    if tensor.is_neg():
        return f"is a lazily negated view: pass {name}.resolve_neg()"
    if tensor.is_conj():
        return f"is a lazily conjugated view: pass {name}.resolve_conj(), or use conj in the kernel"
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return None
    if tensor._is_zerotensor() or (tensor.untyped_storage().nbytes() == 0 and tensor.numel()):
        return "has no storage for its elements"
    return None


def new_tensor(type_name: str, shape: list[int], byte_strides: list[int], device: int) -> object:
    """`device` is the number of a card, or -1 for the host."""
    torch = sys.modules["torch"]
    dtype = torch_type(type_name)
    strides = [stride // dtype.itemsize for stride in byte_strides]
    place = "cpu" if device < 0 else torch.device("cuda", device)
    tensor = torch.empty_strided(shape, strides, dtype=dtype, device=place)
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise Detour("a new result must go through autograd")
    return tensor
