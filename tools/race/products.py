"""Layers, attention, quantised weights and distances, against BLAS, oneDNN and ggml.

No contender packs its weights before it is timed. oneDNN is reached through PyTorch.
"""

from typing import Any

import numpy as np

from ways import faiss, ggml, in_all_three, numpy, simsimd, torch, xla
from workload import Draw, Way, Workload, bf16, f16, f32, f64, integers, normal


def onednn_linear(t: Any, x: Any, w: Any, b: Any = None, then: str = "none") -> Any:
    return t.ops.mkldnn._linear_pointwise.default(x, w, b, then, [], "none")


def layer(rows: int, depth: int, columns: int, order: str) -> Workload:
    """`order` is that of the weights' axes: k is summed, and n gives the columns."""

    def by_depth(w: Any) -> Any:
        return w if order == "kn" else w.T

    weights = normal(*((depth, columns) if order == "kn" else (columns, depth)), std=depth**-0.5)
    return Workload(
        f"linear-{rows}x{depth}x{columns}-{order}",
        f"gelu(x @ {'w' if order == 'kn' else 'w.T'} + b)",
        dict(x=normal(rows, depth), w=weights, b=normal(columns)),
        ways=[
            torch(lambda t, x, w, b: t.nn.functional.gelu(t.addmm(b, x, by_depth(w)))),
            torch(lambda t, x, w, b: onednn_linear(t, x, by_depth(w).T, b, "gelu")),
            xla(lambda jax, x, w, b: jax.nn.gelu(x @ by_depth(w) + b, approximate=False)),
        ],
    )


def matmul(name: str, factor: Draw, *more: Way) -> Workload:
    ways = [*in_all_three(lambda a, b: a @ b), *more]
    return Workload(name, "a @ b", dict(a=factor, b=factor), ways=ways)


def causal_attention(heads: int, length: int) -> Workload:
    def masked(jax: Any, q: Any, k: Any, v: Any) -> Any:
        seen = jax.numpy.tri(length, dtype=bool)
        return jax.nn.softmax(jax.numpy.where(seen, q @ k.mT / 8, -np.inf)) @ v

    def fused(t: Any, *qkv: Any) -> Any:
        return t.nn.functional.scaled_dot_product_attention(*(x[None] for x in qkv), is_causal=True)

    seen = f"arange({length}) <= arange({length})[:, None]"
    return Workload(
        f"prefill-{heads}x{length}x64",
        f"softmax(where({seen}, q @ swapaxes(k, 1, 2) * 0.125, -inf)) @ v",
        dict.fromkeys("qkv", normal(heads, length, 64)),
        ways=[torch(fused), xla(masked)],
    )


DECODE_SCALE = 128**-0.5


def ggml_attention(g: Any, q: np.ndarray, k: np.ndarray, v: np.ndarray) -> Any:
    """For this way, llama.cpp stores the values transposed."""
    weights = g.soft_max_ext(g.mul_mat(g.input(k), g.input(q)), None, DECODE_SCALE, 0.0)
    return g.mul_mat(g.input(v.mT), weights)


def ggml_flash_attention(g: Any, q: np.ndarray, k: np.ndarray, v: np.ndarray) -> Any:
    one_query_a_head = g.input(q.reshape(-1, 1, q.shape[-1]))
    return g.flash_attn_ext(one_query_a_head, g.input(k), g.input(v), None, DECODE_SCALE, 0.0, 0.0)


def ggml_linear(g: Any, x: np.ndarray, w: np.ndarray) -> Any:
    return g.mul_mat(g.input(w), g.input(x))


def with_scales(codes: np.ndarray, scales: Any) -> np.ndarray:
    """Each block of codes after its `f16` scale, as bytes."""
    scale_bytes = np.full((*codes.shape[:-1], 1), scales, f16).view(np.uint8)
    return np.concatenate([scale_bytes, codes.view(np.uint8)], axis=-1)


def quantised(bits: int, *shape: int) -> Draw:
    def draw(random: np.random.Generator) -> np.ndarray:
        blocks = (*shape[:-1], shape[-1] // 32)
        codes = random.integers(-127, 128, (*blocks, 4 * bits), np.int8)
        return with_scales(codes, random.uniform(0.01, 0.02, (*blocks, 1)))

    return draw


def quantised_matvec(bits: int, codes: str) -> Workload:
    scales = "(f32(w[..., :2].view(f16)) * x[:, :2].view(f16))[..., 0]"
    return Workload(
        f"q{bits}_0-matvec",
        f"sum(vecdot({codes}, x[:, 2:].view(i8)) * {scales}, axis=-1)",
        dict(x=quantised(8, 2048), w=quantised(bits, 4096, 2048)),
        ways=[ggml(ggml_linear)],
    )


def ggml_integer_scores(g: Any, *operands: np.ndarray) -> Any:
    return ggml_linear(g, *(with_scales(x.reshape(len(x), -1, 32), 1) for x in operands))


def channels_first(image: Any) -> Any:
    """The view that PyTorch wants of an image, whose channels stay last in memory."""
    return image[None].permute(0, 3, 1, 2)


def channels_last(batch: Any) -> Any:
    return batch[0].permute(1, 2, 0)


def convolutions(groups: int, name: str, bounds: tuple[int, int | None]) -> list[Way]:
    """A 3x3 convolution, clamped by an activation, on weights with their taps first."""

    def filters(w: Any) -> Any:
        return w.reshape(3, 3, -1, w.shape[-1]).permute(3, 2, 0, 1)

    def eager(t: Any, x: Any, w: Any, b: Any) -> Any:
        y = t.nn.functional.conv2d(channels_first(x), filters(w), b, padding=1, groups=groups)
        return channels_last(y.clamp_(*bounds))

    def onednn(t: Any, x: Any, w: Any, b: Any) -> Any:
        settings = [1, 1], [1, 1], [1, 1], groups, name, [*bounds] if bounds[1] else [], ""
        convolve = t.ops.mkldnn._convolution_pointwise
        return channels_last(convolve(channels_first(x), filters(w), b, *settings))

    return [torch(eager), torch(onednn)]


def xla_convolution(jax: Any, x: Any, w: Any, b: Any) -> Any:
    layouts = "NHWC", "HWIO", "NHWC"
    y = jax.lax.conv_general_dilated(x[None], w, (1, 1), "SAME", dimension_numbers=layouts)
    return jax.nn.relu(y + b)


NEIGHBOURHOODS = "sliding_window_view(pad(x, ((1, 1), (1, 1), (0, 0))), (3, 3), axis=(0, 1))"

# fmt: off
WORKLOADS = [
    layer(16, 64, 64, "kn"),
    layer(128, 768, 768, "nk"),
    layer(4, 2048, 2048, "nk"),
    layer(4, 2048, 2048, "kn"),
    matmul("matmul-1024", normal(1024, 1024), torch(lambda t, a, b: onednn_linear(t, a, b.T))),
    matmul("matmul-500-f64", normal(500, 500, dtype=f64)),
    matmul("batched-4x4", normal(10_000, 4, 4)),
    matmul("batched-16x16", normal(1000, 16, 16)),
    Workload("bf16-weights", "x @ w.T", dict(x=normal(8, 2048), w=normal(2048, 2048, dtype=bf16)),
             ways=[torch(lambda t, x, w: x @ w.float().T), xla(lambda jax, x, w: x @ w.T),
                   torch(lambda t, x, w: t.nn.functional.linear(x.bfloat16(), w).float()),
                   ggml(ggml_linear)],
             tolerance=1e-2),  # The last two round x to bf16.
    causal_attention(12, 512),
    causal_attention(8, 2048),
    Workload("grouped-decode-f16", f"softmax(q @ swapaxes(k, 1, 2) * {DECODE_SCALE}) @ v",
             dict(q=normal(8, 4, 128), k=normal(8, 2048, 128, dtype=f16),
                  v=normal(8, 2048, 128, dtype=f16)),
             ways=[xla(lambda jax, q, k, v: jax.nn.softmax(q @ k.mT * DECODE_SCALE) @ v),
                   torch(lambda t, q, k, v: t.nn.functional.scaled_dot_product_attention(
                       q.half()[None], k[None], v[None])),
                   ggml(ggml_attention), ggml(ggml_flash_attention)],
             tolerance=3e-2),  # All but XLA round the queries and the weights to f16.
    quantised_matvec(8, "w[..., 2:].view(i8)"),
    quantised_matvec(4, "i8(concatenate([w[..., 2:] & 15, w[..., 2:] >> 4], axis=-1)) - 8"),
    Workload("i8-scores", "q @ x.T",
             dict(q=integers(-127, 128, 64, 384, dtype=np.int8),
                  x=integers(-127, 128, 10_000, 384, dtype=np.int8)),
             ways=[numpy(lambda np, q, x: (q.astype(f32) @ x.astype(f32).T).astype(np.int32)),
                   torch(lambda t, q, x: t._int_mm(q, x.T)),
                   xla(lambda jax, q, x: jax.numpy.matmul(q, x.T, preferred_element_type="int32")),
                   simsimd(lambda s, q, x, threads: s.cdist(q, x, "dot", threads=threads)),
                   ggml(ggml_integer_scores)]),
    Workload("nearest-centre", "argmin(vecdot(c, c) - 2 * (x @ c.T), axis=1)",
             dict(x=integers(0, 256, 8192, 128), c=integers(0, 256, 256, 128)),
             ways=[*in_all_three(lambda x, c: ((c * c).sum(1) + x @ (-2 * c).T).argmin(1)),
                   faiss(lambda f, x, c: f.knn(x, c, 1)[1])]),
    Workload("convolution-3x3", f'relu(einsum("hwcij,ijco->hwo", {NEIGHBOURHOODS}, w) + b)',
             dict(x=normal(56, 56, 64), w=normal(3, 3, 64, 64), b=normal(64)),
             ways=[*convolutions(1, "relu", (0, None)), xla(xla_convolution)]),
]
# fmt: on
