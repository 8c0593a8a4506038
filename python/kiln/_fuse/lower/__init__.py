"""From a graph of NumPy's operations to a kernel that cannot be told from them."""
