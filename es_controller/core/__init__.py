"""The five interfaces, and what every part needs: seeds, numba helpers and the registries' discovery."""
