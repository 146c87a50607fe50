"""Training on a `CompiledEnv` at compiled speed: the user's own, and those of our classic-control presets."""
