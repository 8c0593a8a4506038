"""Scans, order, scatters, random and complex numbers, against numba's loops and the specialists."""

from collections.abc import Callable
from typing import Any

import numpy as np

import loops
from images import GREY_1080P
from ways import bottleneck, faiss, in_all_three, numba, numpy, opencv, scipy, torch, xla
from workload import Workload, f32, f64, integers, normal, uniform

PATHS = 2**20
SEED = integers(0, 100, 1, dtype=np.int64)


def running_sums(name: str, loop: Callable[..., Any], axis: int, *shape: int) -> Workload:
    ways = [*in_all_three(lambda x: x.cumsum(axis)), numba(loop)]
    return Workload(name, f"cumsum(x, {axis})", dict(x=normal(*shape)), ways=ways)


def xla_selective_scan(jax: Any, x: Any, dt: Any, a: Any, b: Any, c: Any) -> Any:
    def advance(state: Any, inputs: Any) -> tuple[Any, Any]:
        x_t, dt_t, b_t, c_t = inputs
        state = jax.numpy.exp(dt_t[:, None] * a) * state + jax.numpy.outer(dt_t * x_t, b_t)
        return state, state @ c_t

    return jax.vmap(lambda *one: jax.lax.scan(advance, 0 * a, one)[1])(x, dt, b, c)


def partitioned_top(x: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    unordered = np.argpartition(x, -k)[..., -k:]
    order = np.argsort(-np.take_along_axis(x, unordered, -1))
    positions = np.take_along_axis(unordered, order, -1)
    return np.take_along_axis(x, positions, -1), positions


def option_moments(exp: Callable[[Any], Any], shocks: Any) -> tuple[Any, Any]:
    gain = (100 * exp(0.03 + 0.2 * shocks) - 100).clip(0)
    return gain.mean(), gain @ gain / PATHS


def complex_signal(random: np.random.Generator) -> np.ndarray:
    return normal(2**19)(random).view(np.complex64)


def readings_with_gaps(random: np.random.Generator) -> np.ndarray:
    return np.where(random.random((2000, 300)) < 0.1, np.nan, random.normal(50, 1, (2000, 300)))


STATE_SPACE = """
state = linear_scan(exp(dt[..., None] * a), (dt * x)[..., None] * b[:, :, None], axis=1)
vecdot(state, c[:, :, None])"""

MONTE_CARLO = f"""
gain = relu(100 * exp(0.03 + 0.2 * random_normal(seed[0], ({PATHS},))) - 100)
mean(gain), mean(gain * gain)"""

# fmt: off
WORKLOADS = [
    running_sums("cumsum-long", loops.running_sums_of_rows, 0, 2**20),
    running_sums("cumsum-rows", loops.running_sums_of_rows, 1, 1000, 1000),
    running_sums("cumsum-columns", loops.running_sums_of_columns, 0, 1000, 1000),
    Workload("moving-average-f64", "linear_scan(0.99, 0.01 * x)",
             dict(x=normal(500_000, dtype=f64)),
             ways=[scipy(lambda sp, x: sp.signal.lfilter([0.01], [1, -0.99], x)),
                   numba(loops.exponential_average)]),
    Workload("state-space", STATE_SPACE,
             dict(x=normal(4, 256, 256), dt=uniform(0.001, 0.1, 4, 256, 256),
                  a=uniform(-16, -1, 256, 16), b=normal(4, 256, 16), c=normal(4, 256, 16)),
             ways=[xla(xla_selective_scan), numba(loops.selective_scan)]),
    Workload("rolling-mean-f64", "s = cumsum(pad(x, (1, 0))); (s[1000:] - s[:-1000]) / 1000",
             dict(x=normal(500_000, dtype=f64)),
             ways=[scipy(lambda sp, x: sp.ndimage.uniform_filter1d(x, 1000)[500:-499]),
                   bottleneck(lambda bn, x: bn.move_mean(x, 1000)[999:]),
                   numba(loops.rolling_mean)]),
    Workload("top-40", "topk(x, 40), argtopk(x, 40)", dict(x=normal(128_256, std=3)),
             ways=[numpy(lambda np, x: partitioned_top(x, 40)), torch(lambda t, x: x.topk(40)),
                   xla(lambda jax, x: jax.lax.top_k(x, 40)), numba(loops.best_40)]),
    Workload("top-10-of-scores", "argtopk(q @ x.T, 10)",
             dict(q=normal(64, 128), x=normal(20_000, 128)),
             ways=[numpy(lambda np, q, x: partitioned_top(q @ x.T, 10)[1]),
                   torch(lambda t, q, x: (q @ x.T).topk(10).indices),
                   xla(lambda jax, q, x: jax.lax.top_k(q @ x.T, 10)[1]),
                   faiss(lambda f, q, x: f.knn(q, x, 10, f.METRIC_INNER_PRODUCT)[1])]),
    Workload("sort-short-rows", "sort(x)", dict(x=normal(30_000, 16)),
             ways=[numpy(lambda np, x: np.sort(x)), torch(lambda t, x: x.sort().values),
                   opencv(lambda cv, x, out: cv.sort(x, cv.SORT_EVERY_ROW, out))]),
    Workload("median-of-9", 'median(sliding_window_view(pad(x, 1, mode="edge"), (3, 3)), (2, 3))',
             dict(x=normal(600, 800)),
             ways=[scipy(lambda sp, x: sp.ndimage.median_filter(x, 3, mode="nearest")),
                   opencv(lambda cv, x, out: cv.medianBlur(x, 3, out))]),
    Workload("group-sums-f64", "bincount(keys, values, length=1000)",
             dict(keys=integers(0, 1000, 500_000, dtype=np.int64),
                  values=normal(500_000, dtype=f64)),
             ways=[numpy(lambda np, keys, values: np.bincount(keys, values, 1000)),
                   torch(lambda t, k, v: v.new_zeros(1000).scatter_add_(0, k, v)),
                   numba(loops.group_sums)]),
    Workload("histogram-u8", "bincount(x, length=256)", dict(x=GREY_1080P),
             ways=[numpy(lambda np, x: np.bincount(x.ravel(), minlength=256)),
                   opencv(lambda cv, x: cv.calcHist([x], [0], None, [256], [0, 256])),
                   numba(loops.histogram)]),
    Workload("embedding-gradient", "scatter_add(table, tokens, dy)",
             dict(table=normal(16_000, 256), tokens=integers(0, 16_000, 4096, dtype=np.int64),
                  dy=normal(4096, 256)),
             ways=[torch(lambda t, table, tokens, dy: table.index_add_(0, tokens, dy)),
                   numba(loops.add_rows)],
             overwrites="table"),
    Workload("searchsorted", "searchsorted(edges, x)",
             dict(edges=lambda random: np.sort(normal(1000)(random)), x=normal(200_000)),
             ways=[numpy(lambda np, edges, x: np.searchsorted(edges, x)),
                   torch(lambda t, edges, x: t.searchsorted(edges, x)),
                   xla(lambda jax, e, x: jax.numpy.searchsorted(e, x, method="scan_unrolled")),
                   numba(loops.bisect_together)]),
    Workload("dropout", "where(random_uniform(seed[0], x.shape) >= 0.1, x / 0.9, 0)",
             dict(x=normal(1024, 768), seed=SEED),
             ways=[numpy(lambda np, x, seed:
                       x * (np.random.default_rng(seed).random(x.shape, f32) >= 0.1) / f32(0.9)),
                   torch(lambda t, x, seed: t.nn.functional.dropout(x, 0.1)),
                   xla(lambda jax, x, seed: x / 0.9 * (
                       jax.random.uniform(jax.random.key(seed[0]), x.shape, f32) >= 0.1))],
             statistic=lambda y: [np.mean(y == 0), np.mean(y * y)], tolerance=0.01),
    Workload("monte-carlo", MONTE_CARLO, dict(seed=SEED),
             ways=[numpy(lambda np, seed: option_moments(
                       np.exp, np.random.default_rng(seed).standard_normal(PATHS, f32))),
                   torch(lambda t, seed: option_moments(t.exp, t.randn(PATHS))),
                   xla(lambda jax, seed: option_moments(
                       jax.numpy.exp, jax.random.normal(jax.random.key(seed[0]), (PATHS,), f32)))],
             tolerance=0.02),
    Workload("complex-multiply-abs", "z = a * b; z, abs(z)", dict.fromkeys("ab", complex_signal),
             ways=in_all_three(lambda a, b: (z := a * b, abs(z)))),
    Workload("nanstd-f64", "nanstd(x, axis=0)", dict(x=readings_with_gaps),
             ways=[numpy(lambda np, x: np.nanstd(x, 0)), bottleneck(lambda bn, x: bn.nanstd(x, 0)),
                   numba(loops.deviations_past_gaps)]),
]
# fmt: on
