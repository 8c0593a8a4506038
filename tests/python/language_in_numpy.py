"""The kernel language as NumPy functions, so that Python can evaluate a kernel's text."""

import math
import statistics

import numpy as np

erf, erfc, lgamma = (np.vectorize(f, otypes=[float]) for f in (math.erf, math.erfc, math.lgamma))
sliding_window_view = np.lib.stride_tricks.sliding_window_view


def erfinv(x):
    return np.vectorize(statistics.NormalDist().inv_cdf, otypes=[float])((x + 1) / 2) / 2**0.5


def rsqrt(x):
    return 1 / np.sqrt(x)


def fma(a, b, c):
    return a * b + c


def relu(x):
    return np.maximum(x, 0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def silu(x):
    return x * sigmoid(x)


def gelu(x):
    return x * erfc(-x / 2**0.5) / 2


def gelu_tanh(x):
    return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2


def softplus(x):
    return np.logaddexp(x, 0)


def leaky_relu(x):
    return np.where(x < 0, x * 0.01, x)


def elu(x):
    return np.where(x > 0, x, np.expm1(x))


def logsumexp(x, axis, keepdims):
    return np.logaddexp.reduce(x, axis, keepdims=keepdims)


def log_softmax(x, axis):
    return x - logsumexp(x, axis, True)


def softmax(x, axis):
    return np.exp(log_softmax(x, axis))


def rms_norm(x, axis):
    return x / np.sqrt(np.mean(x * x, axis, keepdims=True) + 1e-5)


def layer_norm(x, axis):
    return rms_norm(x - np.mean(x, axis, keepdims=True), axis)


def cummax(x, axis):
    return np.maximum.accumulate(x, axis)


def cummin(x, axis):
    return np.minimum.accumulate(x, axis)


def linear_scan(a, b, axis):
    a, b = (np.moveaxis(each, axis, 0) for each in np.broadcast_arrays(a, b))
    y = np.array(b, np.result_type(a, b))
    for i in range(1, len(y)):
        y[i] += a[i] * y[i - 1]
    return np.moveaxis(y, 0, axis)


def scatter(x, indices, updates, axis):
    y = np.array(x, np.result_type(x, updates))
    y[(slice(None),) * axis + (indices,)] = updates
    return y


def scatter_add(x, indices, updates, axis):
    y = np.array(x, np.result_type(x, updates))
    np.add.at(y, (slice(None),) * axis + (indices,), updates)
    return y


def bincount(x, weights, length):
    return np.bincount(x.ravel(), weights.ravel(), length)


def argtopk(x, k, axis):
    return np.take(np.argsort(-x, axis, kind="stable"), range(k), axis)


def topk(x, k, axis):
    return np.take_along_axis(x, argtopk(x, k, axis), axis)


def complex(re, im):
    return re + 1j * im


def bitcast(x, dtype):
    return x.view(dtype)


view = bitcast


def getitem(x, index):
    return x[index]


def stop_gradient(x):
    return x


def _stream(seed, count, kind):
    blocks = np.arange(count // 4 + 1, dtype=np.uint64)
    x = [blocks, 0 * blocks, 0 * blocks + kind, 0 * blocks]
    for turn in range(10):
        low, high = (seed + turn * 0x9E3779B9) % 2**32, turn * 0xBB67AE85 % 2**32
        a, b = x[0] * 0xD2511F53, x[2] * 0xCD9E8D57
        x = [b >> 32 ^ x[1] ^ low, b % 2**32, a >> 32 ^ x[3] ^ high, a % 2**32]
    return np.stack(x, -1).ravel()


def random_bits(seed, shape):
    return _stream(seed, math.prod(shape), 0)[: math.prod(shape)].reshape(shape).astype(np.uint32)


def random_uniform(seed, shape):
    return (random_bits(seed, shape) >> 8) / 2**24


def random_normal(seed, shape, dtype):
    assert dtype is np.float64
    words = _stream(seed, 2 * math.prod(shape) + 2, 1)
    top = ((words[::2] | words[1::2] << 32) >> 11).astype(float)
    radius = np.sqrt(-2 * np.log((top[::2] + 0.5) / 2**53))
    angle = 2 * np.pi * (top[1::2] / 2**53 - 0.5)
    pairs = np.stack([radius * np.cos(angle), radius * np.sin(angle)], -1)
    return pairs.ravel()[: math.prod(shape)].reshape(shape)


NAMES = (
    {name: getattr(np, name) for name in np.__all__ if not name.startswith("_")}
    | {"f64": np.float64, "i32": np.int32, "u32": np.uint32, "u8": np.uint8}
    | {name: value for name, value in list(globals().items()) if not name.startswith("_")}
)
