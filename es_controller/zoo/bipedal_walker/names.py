"""Facts about the task that the aids and the kernels share. Importing them compiles nothing."""

TIME_LIMIT, HARDCORE_TIME_LIMIT = 1600, 2000  # steps

POINTS, SPACING = 200, 14 / 30  # of the ground; metres
BASE_HEIGHT, FLAT_POINTS = 10 / 3, 20
START, FINISH = 10 * SPACING, (POINTS - 10) * SPACING

# Gymnasium's rewards.
PAY_A_METRE, TILT_COST, EFFORT_COST, FALL_COST = 130 / 30, 5.0, 0.028, 100.0
