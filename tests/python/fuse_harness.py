"""Runs a function as written and under `kiln.fuse`, and compares all that a caller could see."""

import itertools
import linecache
import textwrap
import traceback
import warnings

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import kiln

_numbers = itertools.count()


def define(source, **scope):
    """The function `f` of a text, whose source is kept as a notebook keeps a cell's."""
    filename = f"<cell {next(_numbers)}>"
    linecache.cache[filename] = len(source), None, source.splitlines(True), filename
    scope = {"np": np, "__name__": "cell", **scope}
    exec(compile(source, filename, "exec"), scope)
    return scope["f"]


def function_of(parameters, body, **scope):
    return define(f"def f({parameters}):\n{textwrap.indent(body, '    ')}\n", **scope)


def outcome(function, arguments):
    """The result or the exception, the arguments afterwards, and the warnings with their lines."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.filters[:] = [entry for entry in warnings.filters if entry[2] is RuntimeWarning]
        warnings.simplefilter("always", append=True)
        try:
            result = function(*arguments)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [(frame.filename, frame.lineno) for frame in frames]
            result = type(error), str(error), lines, type(error.__context__)
    return result, arguments, [(w.category, str(w.message), w.filename, w.lineno) for w in warned]


def leaves(tree):
    if isinstance(tree, dict):
        tree = [*tree.items()]
    if isinstance(tree, tuple | list):
        yield type(tree), len(tree)
        for item in tree:
            yield from leaves(item)
    elif hasattr(tree, "__dict__") and not isinstance(tree, np.ndarray | type):
        yield from leaves(vars(tree))
    else:
        yield tree


def assert_same(got, want, slack=1):
    for a, b in zip(leaves(got), leaves(want), strict=True):
        assert type(a) is type(b), (a, b)
        if not isinstance(b, np.ndarray | np.generic | float):
            assert a == b
            continue
        a, b = np.asarray(a), np.asarray(b)
        assert (a.dtype, a.shape, a.flags.writeable) == (b.dtype, b.shape, b.flags.writeable)
        assert _long_strides(a) == _long_strides(b)
        if b.dtype.kind in "fc":
            tolerance = 100 * slack * float(np.finfo(b.dtype).eps)
            scale = float(np.abs(b[np.isfinite(b)]).max(initial=0))
            with np.errstate(all="ignore"):
                assert_allclose(a, b, rtol=tolerance, atol=tolerance * min(scale, 1e3))
        else:
            assert_array_equal(a, b)
    assert _sharing(got) == _sharing(want)


def _long_strides(array):
    return [stride for stride, n in zip(array.strides, array.shape, strict=True) if n > 1]


def _sharing(tree):
    arrays = [leaf for leaf in leaves(tree) if isinstance(leaf, np.ndarray)]
    return [(a is b, np.shares_memory(a, b)) for a, b in itertools.combinations(arrays, 2)]


def check(function, make_arguments, calls=2, slack=1, **options):
    """Gives the explanation."""
    fused = kiln.fuse(function, **options)
    want = outcome(function, make_arguments())
    for _ in range(calls):
        assert_same(outcome(fused, make_arguments()), want, slack)
    return fused.explain()


def was_fused(explanation):
    return "^ fused" in explanation
