"""Python's operators: the function of each node of syntax, and the ufunc that it is on arrays."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

_ELEMENTWISE: list[tuple[type, Callable[..., Any], np.ufunc]] = [
    (ast.Add, operator.add, np.add),
    (ast.Sub, operator.sub, np.subtract),
    (ast.Mult, operator.mul, np.multiply),
    (ast.Div, operator.truediv, np.divide),
    (ast.FloorDiv, operator.floordiv, np.floor_divide),
    (ast.Mod, operator.mod, np.remainder),
    (ast.Pow, operator.pow, np.power),
    (ast.BitAnd, operator.and_, np.bitwise_and),
    (ast.BitOr, operator.or_, np.bitwise_or),
    (ast.BitXor, operator.xor, np.bitwise_xor),
    (ast.LShift, operator.lshift, np.left_shift),
    (ast.RShift, operator.rshift, np.right_shift),
    (ast.USub, operator.neg, np.negative),
    (ast.UAdd, operator.pos, np.positive),
    (ast.Invert, operator.invert, np.invert),
    (ast.Lt, operator.lt, np.less),
    (ast.LtE, operator.le, np.less_equal),
    (ast.Gt, operator.gt, np.greater),
    (ast.GtE, operator.ge, np.greater_equal),
    (ast.Eq, operator.eq, np.equal),
    (ast.NotEq, operator.ne, np.not_equal),
]

OPERATORS = {node: function for node, function, _ in _ELEMENTWISE}
OPERATORS[ast.MatMult] = operator.matmul

UFUNCS = {function: ufunc for _, function, ufunc in _ELEMENTWISE}
UFUNCS[abs] = np.absolute
