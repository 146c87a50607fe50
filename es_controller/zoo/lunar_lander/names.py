"""Facts about the task. Importing them compiles nothing."""

TIME_LIMIT = 1000  # steps
TOUCH = ("touch_x", "touch_speed")  # our metrics

WIDTH, HEIGHT, PAD_HEIGHT = 20.0, 40 / 3, 10 / 3  # metres
POINTS = 11  # of the ground
SPACING = WIDTH / (POINTS - 1)
