"""Facts about the task that both the presets and the kernels need. Importing them compiles nothing."""

ENV_ID, CONTINUOUS_ENV_ID = "LunarLander-v3", "LunarLanderContinuous-v3"
TIME_LIMIT = 1000  # steps

WIDTH, HEIGHT, PAD_HEIGHT = 20.0, 40 / 3, 10 / 3  # metres
POINTS = 11  # of the ground
SPACING = WIDTH / (POINTS - 1)
