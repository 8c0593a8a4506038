"""`kiln.fuse`: unchanged NumPy code, with its runs of array arithmetic as kernels.

The function's arrays stay real and its own statements stay in place. Each run of arithmetic gains a
*site* in front of it, which either does the whole run or does nothing, and then the statements run
as written. So whatever is unusual needs no imitation: it is enough to notice it and decline.

    syntax/   once for a function: finds the runs, and rewrites its syntax tree round them
    run/      once for a site's types: splits the run into Python's part and a graph of array
              operations; on each call, checks the types and launches a kernel
    lower/    once for a graph's shapes: gives it NumPy's types, layouts and warnings as a kernel

Each imports only from those beneath it.
"""

from .fused import fuse as fuse
