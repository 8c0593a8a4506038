"""The back end of `torch.compile(model, backend="kiln")`, which PyTorch finds by its entry point.

AOTAutograd gives pure graphs of ATen's operations, forward and backward. `groups` finds runs of
those that have a rule, `fused` makes a kernel of each, and ATen keeps the rest.
"""

from collections.abc import Callable, Sequence
from typing import Any

from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

from . import elementwise, layers, reductions, shapes  # noqa: F401  # They fill the table of rules.
from .decompositions import DECOMPOSITIONS
from .rewrite import with_kernels


def _compile_pure(module: Any, _examples: Sequence[Any]) -> Any:
    return make_boxed_func(with_kernels(module).forward)


def backend(module: Any, examples: Sequence[Any]) -> Callable[..., Any]:
    compile_both_ways = aot_autograd(fw_compiler=_compile_pure, decompositions=DECOMPOSITIONS)
    compiled: Callable[..., Any] = compile_both_ways(module, examples)
    return compiled
