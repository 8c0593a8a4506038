"""Work on bytes, and windows, mostly against OpenCV."""

from typing import Any

import numpy as np

from products import NEIGHBOURHOODS, channels_first, channels_last, convolutions
from ways import faiss, in_all_three, numpy, opencv, simsimd, torch, xla
from workload import Draw, Workload, f32, integers, normal


def pixels(*shape: int) -> Draw:
    return integers(0, 256, *shape, dtype=np.uint8)


GREY_1080P, COLOUR_1080P, COLOUR_720P = (
    pixels(*shape) for shape in ((1080, 1920), (1080, 1920, 3), (720, 1280, 3))
)


def gaussian_taps(_: np.random.Generator) -> np.ndarray:
    bell = np.exp(-(np.arange(-7, 8) ** 2) / (2 * 3**2))
    return np.asarray(bell / bell.sum(), f32)


def two_sobels(cv: Any, x: np.ndarray, out: Any) -> tuple[np.ndarray, ...]:
    orders = zip(((1, 0), (0, 1)), out or (None, None), strict=True)
    return tuple(cv.Sobel(x, cv.CV_16S, *order, slope) for order, slope in orders)


def faiss_hamming(f: Any, q: np.ndarray, x: np.ndarray, out: Any) -> Any:
    counts = np.empty((len(q), len(x)), np.int32) if out is None else out
    f.hammings(f.swig_ptr(q), f.swig_ptr(x), len(q), len(x), x.shape[1], f.swig_ptr(counts))
    return counts


def xla_shifted_taps(jax: Any, x: Any, w: Any, b: Any) -> Any:
    """XLA's grouped convolution is much slower than this."""
    padded = jax.numpy.pad(x, ((1, 1), (1, 1), (0, 0)))
    for i, j in np.ndindex(3, 3):
        b = b + padded[i : i + x.shape[0], j : j + x.shape[1]] * w[i, j]
    return b.clip(0, 6)


NV12_TO_RGB = """
luma = 1.164 * (x[:1080] - 16.0)
chroma = repeat(repeat(x[1080:].reshape(540, 960, 2), 2, axis=0), 2, axis=1) - 128.0
cb = chroma[..., 0]
cr = chroma[..., 1]
u8(round(stack([luma + 1.596 * cr, luma - 0.813 * cr - 0.391 * cb, luma + 2.018 * cb], axis=-1)))"""

MAX_POOL = """
padded = pad(x, ((1, 1), (1, 1), (0, 0)), constant_values=-inf)
max(sliding_window_view(padded, (3, 3), axis=(0, 1))[::2, ::2], axis=(3, 4))"""

SOBEL = """
p = i16(pad(x, 1, mode="reflect"))
blurred = p[:-2] + 2 * p[1:-1] + p[2:]
rise = p[2:] - p[:-2]
blurred[:, 2:] - blurred[:, :-2], rise[:, :-2] + 2 * rise[:, 1:-1] + rise[:, 2:]"""

GAUSSIAN = """
across = sliding_window_view(pad(x, ((7, 7), (7, 7), (0, 0)), mode="reflect"), 15, axis=1) @ w
u8(round(sliding_window_view(across, 15, axis=0) @ w))"""

BILINEAR = """
row = (arange(448)[:, None] + 0.5) * (1080 / 448) - 0.5
column = (arange(800) + 0.5) * (1920 / 800) - 0.5
i = i32(row)
j = i32(column)
right = (column - j)[:, None]
upper = x[i, j] * (1 - right) + x[i, j + 1] * right
lower = x[i + 1, j] * (1 - right) + x[i + 1, j + 1] * right
u8(round(upper + (lower - upper) * (row - i)[..., None]))"""

# fmt: off
WORKLOADS = [
    Workload("saturating-add", "u8(minimum(u16(a) + b, 255))", dict(a=COLOUR_720P, b=COLOUR_720P),
             ways=[numpy(lambda np, a, b, out: np.add(np.minimum(a, ~b, out=out), b, out=out)),
                   opencv(lambda cv, a, b, out: cv.add(a, b, out))]),
    Workload("threshold", "u8(where(x > 100, 255, 0))", dict(x=GREY_1080P),
             ways=[numpy(lambda np, x, out: np.negative((x > 100).view(np.uint8), out=out)),
                   opencv(lambda cv, x, out: cv.threshold(x, 100, 255, cv.THRESH_BINARY, out)[1])]),
    Workload("bgr-to-rgb", "x[..., ::-1]", dict(x=COLOUR_1080P),
             ways=[opencv(lambda cv, x, out: cv.cvtColor(x, cv.COLOR_BGR2RGB, out)),
                   torch(lambda t, x: x.flip(-1))]),
    Workload("grey",
             "c = u16(x); u8((77 * c[..., 0] + 150 * c[..., 1] + 29 * c[..., 2] + 128) >> 8)",
             dict(x=COLOUR_1080P),
             ways=[opencv(lambda cv, x, out: cv.cvtColor(x, cv.COLOR_RGB2GRAY, out))]),
    Workload("nv12-to-rgb", NV12_TO_RGB, dict(x=integers(16, 236, 1620, 1920, dtype=np.uint8)),
             ways=[opencv(lambda cv, x, out: cv.cvtColor(x, cv.COLOR_YUV2RGB_NV12, out))]),
    Workload("mean-2x2", "u8((sum(x.reshape(540, 2, 960, 2, 3), axis=(1, 3)) + 2) >> 2)",
             dict(x=COLOUR_1080P),
             ways=[opencv(lambda cv, x, out: cv.resize(x, (960, 540), out, 0, 0, cv.INTER_AREA))]),
    Workload("max-pool-3x3", MAX_POOL, dict(x=normal(112, 112, 64)),
             ways=[torch(lambda t, x: channels_last(t.max_pool2d(channels_first(x), 3, 2, 1))),
                   xla(lambda jax, x: jax.lax.reduce_window(
                       x, -np.inf, jax.lax.max, (3, 3, 1), (2, 2, 1), ((1, 1), (1, 1), (0, 0))))]),
    Workload("sobel", SOBEL, dict(x=GREY_1080P),
             ways=[opencv(two_sobels),
                   opencv(lambda cv, x, out: cv.spatialGradient(x, *out or ()))]),
    Workload("box-5x5",
             'u8((sum(sliding_window_view(pad(x, 2, mode="reflect"), (5, 5)), (2, 3)) + 12) // 25)',
             dict(x=GREY_1080P), ways=[opencv(lambda cv, x, out: cv.blur(x, (5, 5), out))]),
    Workload("gaussian-15x15", GAUSSIAN, dict(x=COLOUR_720P, w=gaussian_taps),
             ways=[opencv(lambda cv, x, w, out: cv.sepFilter2D(x, -1, w, w, out)),
                   opencv(lambda cv, x, w, out: cv.GaussianBlur(x, (15, 15), 3, out))]),
    Workload("erode-3x3", 'min(sliding_window_view(pad(x, 1, mode="edge"), (3, 3)), axis=(2, 3))',
             dict(x=GREY_1080P), ways=[opencv(lambda cv, x, out: cv.erode(x, None, out))]),
    Workload("bilinear-resize", BILINEAR, dict(x=COLOUR_1080P),
             ways=[opencv(lambda cv, x, out: cv.resize(x, (800, 448), out)),
                   torch(lambda t, x: channels_last(t.nn.functional.interpolate(
                       channels_first(x), (448, 800), mode="bilinear")))],
             tolerance=2 / 255),  # Each rounds its weights to a few bits.
    Workload("look-up", "table[x]", dict(table=pixels(256), x=COLOUR_720P),
             ways=[numpy(lambda np, table, x: table.take(x)),
                   opencv(lambda cv, table, x, out: cv.LUT(x, table, out))]),
    Workload("hamming", "i32(sum(bitwise_count(q[:, None] ^ x), axis=-1))",
             dict(q=pixels(16, 64), x=pixels(20_000, 64)),
             ways=[numpy(lambda np, q, x: np.bitwise_count(
                       q.view(np.uint64)[:, None] ^ x.view(np.uint64)).sum(-1, np.int32)),
                   simsimd(lambda s, q, x, threads: s.cdist(
                       q, x, "hamming", dtype="bin8", threads=threads)),
                   faiss(faiss_hamming)]),
    Workload("mask-logic", "(a & ~b) | c",
             dict.fromkeys("abc", integers(0, 2, 1080, 1920, dtype=bool)),
             ways=[*in_all_three(lambda a, b, c: (a & ~b) | c),
                   numpy(lambda np, a, b, c, out: np.logical_or(np.greater(a, b, out), c, out))]),
    Workload("depthwise-3x3", f'clip(einsum("hwcij,ijc->hwc", {NEIGHBOURHOODS}, w) + b, 0, 6)',
             dict(x=normal(56, 56, 144), w=normal(3, 3, 144), b=normal(144)),
             ways=[*convolutions(144, "hardtanh", (0, 6)), xla(xla_shifted_taps)]),
]
# fmt: on
