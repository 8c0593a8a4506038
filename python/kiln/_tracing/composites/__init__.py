"""NumPy's functions that the language lacks, or spells with other parameters.

Each is written in NumPy's own terms, with NumPy's parameters. Its operands are traced values.
"""

from . import elementwise, products, reductions, shapes, updates  # noqa: F401  # They fill a table.
