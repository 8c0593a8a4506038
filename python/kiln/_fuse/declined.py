"""How any part of `fuse` steps aside."""

from .._errors import Error


class Declined(Exception):
    """The code must run as it was written. The message says why, for `explain`."""


# What faulty code may meet while a site looks at it, and will meet again when it runs as written.
# Anything else, such as a signal handler's exception, is not a site's to swallow.
FAULTS = (
    *(Declined, Error, ArithmeticError, AttributeError, LookupError, MemoryError),
    *(RecursionError, TypeError, ValueError),
)


def reason_for(fault: BaseException) -> str:
    message = str(fault).partition("\n")[0]
    return message if isinstance(fault, Declined | Error) else f"{type(fault).__name__}: {message}"
