"""All that is particular to a task. A file or folder here that has `PRESETS` adds its tasks to `es-train`."""
