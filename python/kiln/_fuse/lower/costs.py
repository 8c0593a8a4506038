"""What a kernel saves, in rough nanoseconds. The choice never rests on a clock, so it repeats."""

NUMPY_CALL = 600  # Of an operator or a ufunc. A reduction costs a few of these.
NUMPY_ELEMENT = 0.4  # Of one pass over one element.
LAUNCH, OPERAND, RESULT = 1800, 250, 300  # Of calling a kernel, and of each array that it takes.
KERNEL_COMPLEX = 0.5  # What a kernel loses on one element of complex arithmetic.
UNCACHED_COMPLEX_ELEMENTS = 65536  # On fewer, NumPy's complex products are as quick as a kernel's.
KERNEL_FUNCTION = 3  # Of `exp` or the like, for one element.
COMPILE = 2_000_000

# A site's first shapes are likely to come again, so they are compiled sooner.
FIRST_COMPILE = COMPILE / 10
FIRST_COMPILE_ELEMENTS = 4096

DIRECT_WRITE_ELEMENTS = 8192  # For fewer, a copy is quicker than a test for overlap.


def of_numpy(operations: int, elements: int) -> float:
    return operations * (NUMPY_CALL + NUMPY_ELEMENT * elements)


def is_worth_compiling(forgone: float, elements: int, is_settled: bool, is_early: bool) -> bool:
    """`forgone` is the time that NumPy has spent on these shapes so far.

    A site is settled while it has met few shapes, and early while it has compiled few.
    """
    if is_early and elements >= FIRST_COMPILE_ELEMENTS:
        return True
    return forgone >= (FIRST_COMPILE if is_settled else COMPILE)


def of_kernel(operands: int, result_sizes: list[int]) -> float:
    """Only its stores count: its arithmetic is assumed to overlap them."""
    return LAUNCH + OPERAND * operands + sum(RESULT + NUMPY_ELEMENT * n for n in result_sizes)
