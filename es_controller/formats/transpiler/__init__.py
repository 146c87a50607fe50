"""Translating plain numeric Python into readable C99, with Python's meaning."""
