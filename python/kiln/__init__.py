"""A JIT compiler for tensor kernels.

bias_gelu = kiln.compile("gelu(x + b)")
y = bias_gelu(x, b)

@kiln.jit
def bias_gelu(x, b):
    return kiln.gelu(x + b)
"""

import functools as _functools
import typing as _typing

# Before the extension, which would otherwise load the system's libstdc++ in place of the newer one
# that the rest of a conda environment needs.
import numpy as _numpy_first  # noqa: F401

from . import _expr, _native, _numpy
from ._errors import Error as Error
from ._evaluate import evaluate as evaluate
from ._expr import Expr as Expr
from ._functions import *  # noqa: F403
from ._fuse import fuse as fuse
from ._fuse.fused import _unpickle_fused as _unpickle_fused
from ._kernel import Kernel as Kernel
from ._kernel import _unpickle as _unpickle
from ._kernel import compile as compile
from ._kernel import jit as jit
from ._process import cache_statistics as cache_statistics
from ._process import devices as devices
from ._process import set_cache_budget as set_cache_budget
from ._process import targets as targets
from ._tracing import composites as _composites  # noqa: F401  # It fills a table.

__version__ = _native.version()

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """A function of the language that `_functions` gives no signature works all the same."""
        if name in _numpy.LANGUAGE:
            return _functools.partial(_expr.call, name)
        raise AttributeError(f"module 'kiln' has no attribute {name!r}")
