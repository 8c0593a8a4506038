"""What kiln raises. Catch `kiln.Error`, or the built-in class that an error also belongs to."""


class Error(Exception):
    """The base class of whatever kiln refuses."""

    __module__ = "kiln"


class KilnTypeError(Error, TypeError):
    """An argument is missing, or its type does not suit."""


class KilnValueError(Error, ValueError):
    """The text, a shape, a number or an option does not suit, or is past a limit."""


class KilnIndexError(Error, IndexError):
    """An index or an axis is out of range."""


class KilnMemoryError(Error, MemoryError):
    """An allocation failed."""


class Detour(KilnTypeError):
    """The extension cannot make this call by itself, and hands it to `Kernel._call_indirectly`."""
