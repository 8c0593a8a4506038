"""Arrays on the stand-in's device that behave as those of PyTorch, CuPy and JAX are documented to.

The real libraries cannot run on the stand-in. These have only what kiln uses of them.
"""

import contextlib
import ctypes as c
import os
from types import SimpleNamespace

import numpy as np

driver = c.CDLL(os.environ["KILN_STANDIN_FILE"])
Pointer = c.c_void_p
CUDA = 2
CODES = {"i": 0, "u": 1, "f": 2, "b": 6}


def cu(name, *arguments):
    """Calls the driver, and leaves the thread without a context."""
    context = Pointer()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(c.byref(context), 0) == 0
    driver.cuCtxPushCurrent_v2(context)
    result = getattr(driver, name)(*(Pointer(a) if isinstance(a, int) else a for a in arguments))
    driver.cuCtxPopCurrent_v2(None)
    assert result == 0, f"{name} gave {result}"


def new_stream():
    """One that no other stream orders."""
    stream = Pointer()
    cu("cuStreamCreate", c.byref(stream), 1)
    return stream.value


def launches_run():
    """Since this was last asked. The stand-in runs none until something waits for it."""
    return driver.cuStandinTakeCounters(c.create_string_buffer(512 * 4096), c.c_size_t(4096))


def bytes_in_use():
    free, total = c.c_size_t(), c.c_size_t()
    cu("cuCtxSynchronize")
    cu("cuMemGetInfo_v2", c.byref(free), c.byref(total))
    return total.value - free.value


class Tensor(c.Structure):
    _fields_ = (
        *(("data", Pointer), ("device_type", c.c_int32), ("device", c.c_int32)),
        *(("ndim", c.c_int32), ("code", c.c_uint8), ("bits", c.c_uint8), ("lanes", c.c_uint16)),
        *(("shape", c.POINTER(c.c_int64)), ("strides", c.POINTER(c.c_int64))),
        ("byte_offset", c.c_uint64),
    )


class Managed(c.Structure):
    _fields_ = (("tensor", Tensor), ("manager", Pointer), ("deleter", Pointer))


class Versioned(c.Structure):
    _fields_ = (
        *(("major", c.c_uint32), ("minor", c.c_uint32), ("manager", Pointer)),
        *(("deleter", Pointer), ("flags", c.c_uint64), ("tensor", Tensor)),
    )


new_capsule = c.PYFUNCTYPE(c.py_object, Pointer, c.c_char_p, Pointer)(
    ("PyCapsule_New", c.pythonapi)
)
open_capsule = c.PYFUNCTYPE(Pointer, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))
KEPT = []  # What C points to.


class DeviceArray:
    """Laid out as `elements`, a view of `mirror`, is. Its work goes to its class's stream."""

    stream = 0

    def __init__(self, values, address=None):
        self.mirror = self.elements = np.array(values, order="C")
        self.start = address
        if address is None:
            start = Pointer()
            cu("cuMemAlloc_v2", c.byref(start), max(self.mirror.nbytes, 1))
            self.start = start.value
            host = self.mirror.ctypes.data
            cu("cuMemcpyHtoDAsync_v2", self.start, host, self.mirror.nbytes, self.stream)

    def viewed(self, function):
        view = type(self)(self.mirror, self.start)
        view.mirror, view.elements = self.mirror, function(self.elements)
        return view

    def get(self):
        host = self.mirror.ctypes.data
        cu("cuMemcpyDtoHAsync_v2", host, self.start, self.mirror.nbytes, self.stream)
        cu("cuStreamSynchronize", self.stream)
        return self.elements.copy(order="K")

    def describe(self):
        elements, size = self.elements, self.elements.itemsize
        shape = (c.c_int64 * elements.ndim)(*elements.shape)
        strides = (c.c_int64 * elements.ndim)(*(self.in_elements(s) for s in elements.strides))
        data = self.start + elements.ctypes.data - self.mirror.ctypes.data
        code = CODES[elements.dtype.kind]
        return Tensor(data, CUDA, 0, elements.ndim, code, 8 * size, 1, shape, strides, 0)

    def in_elements(self, stride):
        return stride // self.elements.itemsize

    def capsule(self):
        KEPT.append(Managed(self.describe()))
        return new_capsule(c.addressof(KEPT[-1]), b"dltensor", None)

    def __dlpack_device__(self):
        return CUDA, 0


def make_cupy():
    class ndarray(DeviceArray):
        stream = new_stream()
        device = SimpleNamespace(id=0)
        itemsize = property(lambda self: self.elements.itemsize)
        strides = property(lambda self: self.elements.strides)

        def in_elements(self, stride):
            return stride % 2**64 // self.itemsize  # CuPy divides by a size_t.

        def transpose(self, axes):
            return self.viewed(lambda x: x.transpose(axes))

        def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
            assert stream == -1
            return self.capsule()

    return SimpleNamespace(
        ndarray=ndarray,
        empty=lambda shape, dtype: ndarray(np.zeros(shape, dtype)),
        cuda=SimpleNamespace(
            get_current_stream=lambda device_id=-1: SimpleNamespace(ptr=ndarray.stream),
            Device=contextlib.nullcontext,
        ),
    )


def make_jax_array():
    class Array(DeviceArray):
        stream = new_stream()

        def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
            assert stream is not None and stream > 0
            event = Pointer()
            cu("cuEventCreate", c.byref(event), 0)
            cu("cuEventRecord", event, self.stream)
            cu("cuStreamWaitEvent", stream, event, 0)
            return self.capsule()

        def __array_namespace__(self):
            return SimpleNamespace(from_dlpack=from_dlpack)

    def from_dlpack(other):
        assert other.__dlpack_device__() == (CUDA, 0)
        capsule = other.__dlpack__(stream=Array.stream)
        tensor = Tensor.from_address(open_capsule(capsule, b"dltensor"))
        kind = next(kind for kind, code in CODES.items() if code == tensor.code)
        like = np.zeros(tensor.shape[: tensor.ndim], f"{kind}{tensor.bits // 8}")
        assert tensor.strides[: tensor.ndim] == [s // like.itemsize for s in like.strides]
        array = Array(like, tensor.data + tensor.byte_offset)
        array.owner = capsule
        return array

    return Array


def never(*_):
    return False


def exchange_table(kind):
    @c.PYFUNCTYPE(None, Pointer)
    def release(_):
        kind.lent -= 1

    @c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(Pointer))
    def share(tensor, shared):
        kind.lent += 1
        KEPT.append(Versioned(1, 3, None, c.cast(release, Pointer), 0, tensor.describe()))
        shared[0] = c.addressof(KEPT[-1])
        return 0

    @c.PYFUNCTYPE(c.c_int, c.c_int32, c.c_int32, c.POINTER(Pointer))
    def current_stream(device_type, device, stream):
        stream[0] = kind.stream
        return 0

    @c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(Tensor))
    def view(tensor, description):
        KEPT.append(tensor.describe())
        description[0] = KEPT[-1]
        return 0

    functions = [None, share, None, view, current_stream]
    table = (Pointer * 7)(1 | 3 << 32, None, *(c.cast(f, Pointer) for f in functions))
    KEPT.extend([table, release, *functions])
    return new_capsule(c.addressof(table), b"dlpack_exchange_api", None)


def make_torch(has_table):
    class Tensor(DeviceArray):
        stream = new_stream()
        lent = written = 0
        device, is_cuda, layout = "cuda:0", True, "strided"
        is_cpu = requires_grad = is_nested = is_quantized = False
        is_neg = is_conj = _is_zerotensor = storage_offset = never
        __dlpack__ = None  # It would order streams, and spoil a capture.

        def untyped_storage(self):
            return SimpleNamespace(nbytes=lambda: self.mirror.nbytes)

    def empty_strided(shape, strides, dtype, device):
        assert device == Tensor.device
        byte_strides = [stride * dtype.itemsize for stride in strides]
        flat = Tensor(np.zeros(int(np.prod(shape)), dtype))
        return flat.viewed(lambda x: np.ndarray(shape, dtype, x, strides=byte_strides))

    def increment_version(*tensors):
        for tensor in tensors:
            tensor.written += 1

    if has_table:
        Tensor.__dlpack_c_exchange_api__ = exchange_table(Tensor)
    names = SimpleNamespace
    slow_way = {
        "utils": names(dlpack=names(to_dlpack=Tensor.capsule)),
        "cuda": names(current_stream=lambda device: names(cuda_stream=Tensor.stream)),
    }
    return names(
        __version__=(2, 10) if has_table else (2, 4),
        Tensor=Tensor,
        nn=names(Parameter=type("Parameter", (Tensor,), {})),
        backends=names(openmp=names(is_available=never)),
        get_num_threads=lambda: 1,
        is_grad_enabled=never,
        strided="strided",
        version=names(hip=None),
        device="{}:{}".format,
        empty_like=lambda tensor: Tensor(np.zeros_like(tensor.elements)),
        empty_strided=empty_strided,
        _is_functional_tensor=never,
        _C=names(
            _increment_version=lambda tensors: increment_version(*tensors),
            _are_functorch_transforms_active=never,
            _is_tracing=never,
            _len_torch_dispatch_stack=never,
            _is_torch_function_mode_enabled=never,
            _functorch=names(is_functorch_wrapped_tensor=never, is_legacy_batchedtensor=never),
        ),
        autograd=names(
            forward_ad=names(_current_level=-1, unpack_dual=lambda tensor: names(tangent=None)),
            graph=names(increment_version=increment_version),
        ),
        **{name: np.dtype(name) for name in ("float32", "int64", "bool")},
        **({} if has_table else slow_way),
    )
