"""Maps and reductions from inference, training, imaging and finance, whose text any peer runs."""

import numpy as np
from numpy.typing import DTypeLike

from workload import Draw, Workload, bf16, f16, f32, f64, integers, normal, uniform


def just_x(*shape: int, dtype: DTypeLike = f32) -> dict[str, Draw]:
    return {"x": normal(*shape, dtype=dtype, std=2)}


ADAM = """
m1 = 0.9 * m + 0.1 * g
v1 = 0.999 * v + 0.001 * g * g
p - 0.001 * m1 / (sqrt(v1) + 1e-8), m1, v1"""

BLACK_SCHOLES = """
spread = 0.3 * sqrt(t)
d = (log(s / k) + 0.065 * t) / spread
n1 = 0.5 + 0.5 * erf(d * 0.7071067811865476)
n2 = 0.5 + 0.5 * erf((d - spread) * 0.7071067811865476)
s * n1 - k * exp(-0.02 * t) * n2"""

HAVERSINE = """
h = sin((lat - 0.9) / 2) ** 2 + 0.62 * cos(lat) * sin((lon - 0.1) / 2) ** 2
12742 * arcsin(sqrt(h))"""

ROTARY_EMBEDDING = """
a = x[..., :64]
b = x[..., 64:]
concatenate([a * c - b * s, a * s + b * c], axis=-1)"""

BLOCK_QUANTISATION = """
b = x.reshape(-1, 32)
d = max(abs(b), axis=-1, keepdims=True) / 127
d.astype(f16), round(b * where(d != 0, 1 / d, 0)).astype(i8)"""

LAYER_NORM_BACKWARD = """
h = (x - mu) * r
g = dy * w
dx = r * (g - mean(g, axis=-1, keepdims=True) - h * mean(g * h, axis=-1, keepdims=True))
dx, sum(dy * h, axis=0), sum(dy, axis=0)"""

# fmt: off
GROUPS = {
    "map": [
        Workload("relu-in-cache", "relu(x)", just_x(49152), ("relu", 0)),
        Workload("relu-from-memory", "relu(x)", just_x(2**24), ("relu", 0)),
        *(Workload(name, f"{name}(x)", just_x(2**18), (name, 0))
          for name in ("exp", "sigmoid", "tanh", "gelu")),
        Workload("bias-gelu", "gelu_tanh(x + b)", dict(x=normal(128, 3072), b=normal(3072))),
        Workload("swiglu", "silu(g) * u", dict(g=normal(32, 11008), u=normal(32, 11008))),
        Workload("adam", ADAM,
                 dict(p=normal(2**19), g=normal(2**19), m=normal(2**19), v=uniform(0, 1, 2**19))),
        Workload("black-scholes-f64", BLACK_SCHOLES,
                 dict(s=uniform(5, 30, 100_000, dtype=f64), k=uniform(1, 100, 100_000, dtype=f64),
                      t=uniform(0.25, 10, 100_000, dtype=f64))),
        Workload("haversine-f64", HAVERSINE,
                 dict(lat=uniform(-1.5, 1.5, 100_000, dtype=f64),
                      lon=uniform(-3, 3, 100_000, dtype=f64))),
        Workload("quantise-i8", "clip(round(x * 40), -127, 127).astype(i8)", just_x(2**20)),
    ],
    "layout": [
        Workload("normalise-rgb", "(x.astype(f32) - m) * s",
                 dict(x=integers(0, 256, 480, 640, 3, dtype=np.uint8), m=uniform(100, 130, 3),
                      s=uniform(0.01, 0.02, 3))),
        Workload("transposed-add", "x + y.T", dict(x=normal(1000, 1000), y=normal(1000, 1000)),
                 growing_axes=(0, 1)),
        Workload("broadcast-5d", "x * a + b",
                 dict(x=normal(4, 32, 12, 14, 14), a=normal(1, 32, 1, 1, 1),
                      b=normal(4, 1, 12, 1, 14))),
        Workload("stride-2", "sqrt(z[:, 0] ** 2 + z[:, 1] ** 2)", dict(z=normal(2**18, 2))),
        Workload("rope", ROTARY_EMBEDDING,
                 dict(x=normal(128, 32, 128), c=normal(128, 1, 64), s=normal(128, 1, 64))),
        Workload("stencil-f64", "0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])",
                 dict(u=normal(600, 600, dtype=f64))),
    ],
    "reduce": [
        Workload("sum", "sum(x)", just_x(100_000), ("sum", 0)),
        Workload("max", "max(x)", just_x(100_000), ("max", 0)),
        Workload("sum-f16", "sum(x)", just_x(2**20, dtype=f16)),
        Workload("max-f16", "max(x)", just_x(2**20, dtype=f16)),
        Workload("sum-columns", "sum(x, axis=0)", just_x(2048, 1000)),
        Workload("sum-short-rows", "sum(x * x, axis=1)", just_x(2**18, 3)),
        Workload("argmax-logits", "argmax(x, axis=-1)", just_x(32, 50257)),
        Workload("cosine", "sum(x * q, axis=-1) / sqrt(sum(x * x, axis=-1) * sum(q * q))",
                 dict(x=normal(5000, 384), q=normal(384))),
        Workload("k-means-assign", "argmin(sum((x[:, None] - c) ** 2, axis=-1), axis=1)",
                 dict(x=integers(0, 50, 4096, 16), c=integers(0, 50, 64, 16))),
        Workload("batch-statistics", "mean(x, axis=(0, 2, 3)), var(x, axis=(0, 2, 3))",
                 just_x(16, 64, 28, 28)),
        Workload("filtered-sum-f64", "sum(where((d >= 0.05) & (d <= 0.07) & (n < 24), p * d, 0))",
                 dict(d=uniform(0, 0.1, 2**19, dtype=f64), n=integers(1, 50, 2**19, dtype=np.int32),
                      p=uniform(900, 9000, 2**19, dtype=f64))),
    ],
    "map-reduce": [
        Workload("softmax-attention", "softmax(x, -1)", just_x(1536, 128), ("softmax", 1)),
        Workload("softmax-vocabulary", "softmax(x, -1)", just_x(32, 50257), ("softmax", 1)),
        Workload("softmax-short-rows", "softmax(x, -1)", just_x(65536, 10), ("softmax", 1)),
        Workload("softmax-f16", "softmax(x, -1)", just_x(512, 1000, dtype=f16)),
        Workload("softmax-causal",
                 "softmax(where(arange(256) <= arange(256)[:, None], x * 0.125, -inf), -1)",
                 just_x(12, 256, 256)),
        Workload("log-softmax-channels", "log_softmax(x, 1)", just_x(4, 21, 128, 128),
                 ("log_softmax", 1)),
        Workload("log-softmax-strided", "log_softmax(x[:, ::2], -1)", just_x(512, 2000)),
        Workload("layer-norm", "layer_norm(x)", just_x(512, 768), ("layer_norm", 1)),
        Workload("residual-layer-norm", "h = x + r; h, layer_norm(h) * w + b",
                 dict(x=normal(512, 768), r=normal(512, 768), w=normal(768), b=normal(768))),
        Workload("rms-norm-bf16", "rms_norm(x) * w",
                 dict(x=normal(128, 4096, dtype=bf16), w=normal(4096, dtype=bf16))),
        Workload("layer-norm-backward", LAYER_NORM_BACKWARD,
                 dict(x=normal(512, 768), dy=normal(512, 768), w=normal(768), mu=normal(512, 1),
                      r=uniform(0.5, 2, 512, 1))),
        Workload("quantise-blocks", BLOCK_QUANTISATION, just_x(2**19)),
    ],
}
# fmt: on
