"""Environments. A file or folder here that has `PRESETS` adds its tasks to `es-train`."""
