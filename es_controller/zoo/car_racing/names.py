"""Facts about the task. Importing them compiles nothing."""

ENV_ID = "CarRacing-v3"
FAST_ENV_ID = "es_controller/FastCarRacing-v0"
TIME_LIMIT = 1000  # steps
LAP_SHARE = 0.95  # Gymnasium's default lap_complete_percent

STEER, BRAKE = 0, 2  # their places in the action
SCORE_BLOCKS = (224, 225, 240, 241)  # they hold the score's digits, which the simulator's picture leaves out
