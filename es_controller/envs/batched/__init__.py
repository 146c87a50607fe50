"""A `gymnasium.vector.VectorEnv` as the task: one call advances the episodes of many candidates."""
