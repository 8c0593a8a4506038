"""What all the kernels of a process share."""

import operator
from dataclasses import dataclass

from . import _native
from ._errors import KilnValueError


@dataclass(frozen=True)
class CacheStatistics:
    """The state of the cache of compiled code."""

    budget_bytes: int
    bytes: int
    """Held now; never more than the budget."""
    kernels: int
    """Compiled signatures held now."""
    compiles: int
    """Since the process started."""
    evictions: int
    """Compiled signatures dropped to keep within the budget."""


def targets() -> list[str]:
    """The CPU's targets that this process can run, best first. For "cuda", see `devices`."""
    return _native.targets()


def devices() -> list[str]:
    """The names of the NVIDIA cards, in the order of their numbers. This loads their driver."""
    return _native.devices()


def cache_statistics() -> CacheStatistics:
    """The cache's `budget_bytes`, `bytes`, `kernels`, `compiles` and `evictions`."""
    return CacheStatistics(*_native.cache_statistics())


def set_cache_budget(size: int, /) -> None:
    """Bounds the cache of compiled code, in bytes, and evicts what no longer fits."""
    if not 0 <= operator.index(size) < 2**64:
        raise KilnValueError(f"the cache's budget must be from 0 to 2**64 - 1 bytes, not {size}")
    _native.set_cache_budget(size)
