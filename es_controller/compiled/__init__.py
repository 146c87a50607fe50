"""What the numba kernels share: their decorators, their cache and a vector type."""
