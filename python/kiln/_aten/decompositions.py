"""The operations that are rewritten as others before any are grouped."""

from typing import Any

import torch
from torch._decomp import get_decompositions

from .layouts import CONVOLUTIONS

# Whole, each would cut a kernel in two. PyTorch defines them by operations that have rules.
_COMPOSITES = """celu frac hardshrink softshrink threshold lerp logaddexp logit nan_to_num glu
    log_sigmoid_forward _prelu_kernel
    elu_backward glu_backward hardsigmoid_backward hardswish_backward log_sigmoid_backward
    logit_backward softplus_backward softshrink_backward _prelu_kernel_backward
    mse_loss huber_loss smooth_l1_loss binary_cross_entropy_with_logits
    mse_loss_backward huber_loss_backward smooth_l1_loss_backward
    native_group_norm_backward _fused_rms_norm_backward std_mean
    fill new_full new_ones new_zeros unsafe_split pixel_shuffle pixel_unshuffle"""

DECOMPOSITIONS: dict[Any, Any] = CONVOLUTIONS | get_decompositions(
    [getattr(torch.ops.aten, name) for name in _COMPOSITES.split()]
)
