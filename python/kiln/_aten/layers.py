"""Rules for the norms, losses and pooling that ATen has as single operations."""

import math
from collections.abc import Sequence
from typing import Any

from .. import _functions as kiln
from .._expr import Expr
from .rules import rule
from .shapes import no_negatives

Axes = tuple[int, ...]
_NONE, _MEAN = 0, 1  # ATen's codes for how a loss is reduced.


def _affine(x: Expr, weight: Expr | None, bias: Expr | None) -> Expr:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _moments(x: Expr, axes: Axes) -> tuple[Expr, Expr]:
    mean = kiln.mean(x, axes, True)
    return mean, kiln.mean(kiln.square(x - mean), axes, True)


def _through_norm(dy: Expr, normal: Expr, scale: Expr, axes: Axes) -> Expr:
    """The gradient of x, where `normal = (x - mean(x)) * scale` has the gradient dy."""
    return scale * (dy - kiln.mean(dy, axes, True) - normal * kiln.mean(dy * normal, axes, True))


@rule("native_layer_norm")
def _layer_norm(x: Expr, shape: Sequence[int], weight: Any, bias: Any, eps: float) -> Any:
    mean, variance = _moments(x, tuple(range(-len(shape), 0)))
    scale = 1 / kiln.sqrt(variance + eps)
    return _affine((x - mean) * scale, weight, bias), mean, scale


@rule("native_layer_norm_backward")
def _layer_norm_backward(
    dy: Expr, x: Expr, shape: Sequence[int], mean: Expr, scale: Expr, weight: Any, _b: Any, _m: Any
) -> Any:
    axes, normal = tuple(range(x.ndim)), (x - mean) * scale
    rows, features = axes[: -len(shape)], axes[-len(shape) :]
    dx = _through_norm(_affine(dy, weight, None), normal, scale, features)
    return dx, kiln.sum(dy * normal, rows), kiln.sum(dy, rows)


def _by_channel(x: Expr, *vectors: Any) -> list[Any]:
    return [v if v is None else v.reshape((-1,) + (1,) * (x.ndim - 2)) for v in vectors]


@rule("native_group_norm", when=lambda x, *_: bool(x.numel()))
def _group_norm(
    x: Expr, weight: Any, bias: Any, batch: int, _channels: int, _area: int, groups: int, eps: float
) -> Any:
    rows = x.reshape((batch, groups, -1, *x.shape[2:]))
    mean, variance = _moments(rows, tuple(range(2, rows.ndim)))
    scale = 1 / kiln.sqrt(variance + eps)
    y = _affine(((rows - mean) * scale).reshape(x.shape), *_by_channel(x, weight, bias))
    return y, mean.reshape((batch, groups)), scale.reshape((batch, groups))


def _normalised_by_channel(x: Expr, weight: Any, bias: Any, eps: float) -> tuple[Expr, ...]:
    """The result, and each channel's mean, scale and variance."""
    mean, variance = _moments(x, (0, *range(2, x.ndim)))
    scale = 1 / kiln.sqrt(variance + eps)
    y = _affine((x - mean) * scale, *_by_channel(x, weight, bias))
    return y, mean.ravel(), scale.ravel(), variance.ravel()


rule("_native_batch_norm_legit.no_stats", when=lambda *arguments: bool(arguments[3]))(
    lambda x, weight, bias, _training, _rate, eps: _normalised_by_channel(x, weight, bias, eps)[:3]
)


@rule("_native_batch_norm_legit_functional", when=lambda *arguments: bool(arguments[5]))
def _batch_norm(
    x: Expr, weight: Any, bias: Any, means: Expr, variances: Expr, _: bool, rate: float, eps: float
) -> Any:
    y, mean, scale, variance = _normalised_by_channel(x, weight, bias, eps)
    count = x.size // x.shape[1]
    variances = (1 - rate) * variances + rate * count / max(count - 1, 1) * variance
    return y, mean, scale, (1 - rate) * means + rate * mean, variances


@rule("_native_batch_norm_legit_no_training", when=lambda x, *_: bool(x.is_cpu))
def _frozen_batch_norm(
    x: Expr, weight: Any, bias: Any, means: Expr, variances: Expr, _: float, eps: float
) -> Any:
    scales = _affine(1 / kiln.sqrt(variances + eps), weight, None)
    mean, scale, shift = _by_channel(x, means, scales, bias)
    return _affine(x - mean, scale, shift), means[:0], means[:0]


@rule("native_batch_norm_backward", when=lambda *arguments: bool(arguments[7]))
def _batch_norm_backward(
    dy: Expr,
    x: Expr,
    weight: Any,
    _running_mean: Any,
    _running_variance: Any,
    means: Expr,
    scales: Expr,
    _training: bool,
    _eps: float,
    _wanted: Any,
) -> Any:
    mean, scale, gain = _by_channel(x, means, scales, weight)
    axes, normal = (0, *range(2, x.ndim)), (x - mean) * scale
    dx = _through_norm(dy, normal, _affine(scale, gain, None), axes)
    return dx, kiln.sum(dy * normal, axes), kiln.sum(dy, axes)


@rule("nll_loss_forward", when=lambda x, _, weight, *__: x.dim() == 2 and weight is None)
def _nll_loss(x: Expr, target: Expr, _: None, reduction: int, ignored: int) -> Any:
    counts = target != ignored
    labels = no_negatives(kiln.where(counts, target, 0), x.shape[1])
    losses = kiln.where(counts, -kiln.take_along_axis(x, labels[:, None], 1)[:, 0], 0)
    total = kiln.sum(counts).astype(x.dtype)
    if reduction == _NONE:
        return losses, 0 * total
    return kiln.sum(losses) / (total if reduction == _MEAN else 1), total


@rule("nll_loss_backward", when=lambda _, x, __, weight, *___: x.dim() == 2 and weight is None)
def _nll_loss_backward(
    dy: Expr, x: Expr, target: Expr, _: None, reduction: int, ignored: int, total: Expr
) -> Expr:
    each = dy[:, None] if reduction == _NONE else dy / total if reduction == _MEAN else dy
    is_label = (kiln.arange(x.shape[1]) == target[:, None]) & (target != ignored)[:, None]
    return kiln.where(is_label, -each, 0)


def _pair(numbers: Sequence[int]) -> tuple[int, int]:
    return numbers[0], numbers[-1]


@rule("max_pool2d_with_indices", when=lambda x, *_: bool(x.dtype.is_floating_point))
def _max_pool(x: Expr, window: Sequence[int], stride: Sequence[int], padding: Any) -> Any:
    window, stride, padding = _pair(window), _pair(stride or window), _pair(padding)
    widths = ((0, 0),) * (x.ndim - 2) + tuple((width, width) for width in padding)
    windows = kiln.sliding_window_view(kiln.pad(x, widths, "constant", -math.inf), window, (-2, -1))
    windows = windows[..., :: stride[0], :: stride[1], :, :]
    top = kiln.arange(windows.shape[-4])[:, None] * stride[0] - padding[0]
    left = kiln.arange(windows.shape[-3]) * stride[1] - padding[1]
    # As in ATen: the first of the greatest, or the last NaN, or the first that is no padding.
    best: Any = -math.inf
    place = kiln.maximum(top, 0) * x.shape[-1] + kiln.maximum(left, 0)
    for down in range(window[0]):
        for across in range(window[1]):
            tap = windows[..., down, across]
            wins = (tap > best) | (tap != tap)
            best = kiln.where(wins, tap, best)
            place = kiln.where(wins, (top + down) * x.shape[-1] + left + across, place)
    return best, place


def _tiles_the_image(
    _: Any, x: Any, window: Sequence[int], stride: Sequence[int], *rest: Any
) -> bool:
    padding, dilation = rest[:2]
    fits = all(n % side == 0 for n, side in zip(x.shape[-2:], _pair(window), strict=True))
    is_plain = _pair(padding) == (0, 0) and _pair(dilation) == (1, 1)
    return fits and is_plain and _pair(stride or window) == _pair(window)


@rule("max_pool2d_with_indices_backward", when=_tiles_the_image)
def _max_pool_backward(
    dy: Expr, x: Expr, window: Any, _s: Any, _p: Any, _d: Any, _ceil: bool, indices: Expr
) -> Expr:
    def spread(each: Expr) -> Expr:
        return kiln.repeat(kiln.repeat(each, window[0], -2), window[-1], -1)

    places = kiln.arange(x.shape[-2])[:, None] * x.shape[-1] + kiln.arange(x.shape[-1])
    return kiln.where(spread(indices.astype("i32")) == places, spread(dy), 0)
