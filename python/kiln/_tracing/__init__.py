"""What `kiln.jit` accepts beyond a pure function of arrays.

composites   NumPy's functions that the language lacks, written with those that it has
reductions   their `where=` and `initial=`
writes       `x[index] = y`, as the value that x has afterwards
effects      the constant arrays and the writes that one trace meets
stand_in     a NumPy whose `asarray` and `zeros` give traced values
templates    a call's arguments, as inputs and what is fixed round them
staging      turns a function that needs any of those into a pure one
"""
