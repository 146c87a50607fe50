"""Helpers for numba and LLVM."""
