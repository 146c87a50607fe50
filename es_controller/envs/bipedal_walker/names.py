"""Facts about the task that both the preset and the kernels need. Importing them compiles nothing."""

ENV_ID = "BipedalWalker-v3"
TIME_LIMIT = 1600  # steps
UNSIMULATED_FEATURES = (8, 13, *range(14, 24))  # the feet's contacts and the lidar

# Gymnasium's rewards.
PAY_A_METRE, TILT_COST, EFFORT_COST, FALL_COST = 130 / 30, 5.0, 0.028, 100.0
