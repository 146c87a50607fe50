"""The rules of David Ha's Slime Volleyball. Player 0 is on the right, and each sees the court as if it were."""

import math
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box

from es_controller.tasks.compiled_env import CompiledEnv

# Lengths are in the court's units, and times in seconds.
HALF_WIDTH, CEILING, GROUND = 24.0, 48.0, 1.5
NET_HEIGHT, NET_RADIUS, SLIME_RADIUS, BALL_RADIUS = 3.5, 0.5, 1.5, 0.5
STEP, GRAVITY = 1 / 30, 29.4
RUNNING, JUMPING, FASTEST_BALL = 17.5, 13.5, 22.5
NUDGE = 0.1  # a ball leaves what it has hit by whole multiples of this
CLEARANCE = NUDGE * STEP  # that it keeps from a wall
SERVE_HEIGHT, PAUSE_STEPS, POINTS_TO_WIN = 12.0, 30, 5

# The state has three bodies, then the counters, and then the bodies as the players last saw them.
X, Y, VX, VY = range(4)
RIGHT, LEFT, BALL, PAUSE, POINTS, SEEN = 0, 4, 8, 12, 13, 15
BODIES = 12  # numbers


def _serve(state: np.ndarray, rng: Any) -> None:
    state[BALL + X], state[BALL + Y], state[PAUSE] = 0.0, SERVE_HEIGHT, PAUSE_STEPS
    state[BALL + VX] = rng.uniform(-20, 20)
    state[BALL + VY] = rng.uniform(10, 25)


def _show(state: np.ndarray) -> None:
    for place in range(BODIES):
        state[SEEN + place] = state[place]


def _move_slime(state: np.ndarray, slime: int, outward: float, buttons: np.ndarray) -> None:
    """A button is pressed above zero: towards the net, away from it, and jump."""
    speed = (RUNNING if buttons[1] > 0 else 0.0) - (RUNNING if buttons[0] > 0 else 0.0)
    rise = state[slime + VY] - GRAVITY * STEP
    if state[slime + Y] <= GROUND + CLEARANCE:
        rise = JUMPING if buttons[2] > 0 else 0.0
    distance, height = state[slime + X] * outward + speed * STEP, state[slime + Y] + rise * STEP
    nearest, furthest = NET_RADIUS + SLIME_RADIUS, HALF_WIDTH - SLIME_RADIUS
    state[slime + X], state[slime + Y] = outward * min(max(distance, nearest), furthest), max(height, GROUND)
    state[slime + VX] = outward * speed if nearest < distance < furthest else 0.0
    state[slime + VY] = rise if height > GROUND else 0.0


def _fly(state: np.ndarray) -> None:
    vx, vy = state[BALL + VX], state[BALL + VY] - GRAVITY * STEP
    slowing = min(FASTEST_BALL / math.sqrt(max(vx * vx + vy * vy, 1.0)), 1.0)
    state[BALL + VX], state[BALL + VY] = vx * slowing, vy * slowing
    state[BALL + X] += state[BALL + VX] * STEP
    state[BALL + Y] += state[BALL + VY] * STEP


def _rebound(state: np.ndarray, x: float, y: float, vx: float, vy: float, radius: float) -> None:
    """From a round body that does not give way, if the ball touches it."""
    across, up, reach = state[BALL + X] - x, state[BALL + Y] - y, radius + BALL_RADIUS
    if across * across + up * up < reach * reach:
        distance = math.sqrt(across * across + up * up)
        across, up, push = across / distance, up / distance, NUDGE * np.ceil((reach - distance) / NUDGE)
        kick = 2 * ((state[BALL + VX] - vx) * across + (state[BALL + VY] - vy) * up)
        state[BALL + X] += push * across
        state[BALL + Y] += push * up
        state[BALL + VX] -= kick * across
        state[BALL + VY] -= kick * up


def _keep_in_court(state: np.ndarray, earlier_x: float) -> None:
    x, wall, net = state[BALL + X], HALF_WIDTH - BALL_RADIUS, NET_RADIUS + BALL_RADIUS
    if abs(x) >= wall:
        state[BALL + X], state[BALL + VX] = math.copysign(wall - CLEARANCE, x), -state[BALL + VX]
    if state[BALL + Y] >= CEILING - BALL_RADIUS:
        state[BALL + Y], state[BALL + VY] = CEILING - BALL_RADIUS - CLEARANCE, -state[BALL + VY]
    side = math.copysign(1.0, earlier_x)
    if GROUND + BALL_RADIUS < state[BALL + Y] <= NET_HEIGHT and side * x <= net < side * earlier_x:
        state[BALL + X], state[BALL + VX] = side * (net + CLEARANCE), -state[BALL + VX]


def _view(state: np.ndarray, body: int, mirror: float, view: np.ndarray, first: int) -> None:
    for part in range(4):
        view[first + part] = state[SEEN + body + part] * (mirror if part % 2 == 0 else 1.0) / 10


class SlimeVolley(CompiledEnv):
    players, state_size, max_episode_steps = 2, SEEN + BODIES, 3000
    observation_space, action_space = Box(-np.inf, np.inf, (BODIES,)), Box(-1, 1, (3,))
    observation_names = tuple(f"{who}{part}" for who in ("", "ball_", "other_") for part in ("x", "y", "vx", "vy"))
    action_names = ("forward", "backward", "jump")
    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 50}  # type: ignore[misc]
    step_seconds = STEP

    @staticmethod
    def start(state: np.ndarray, c: Any, rng: Any) -> None:
        state[RIGHT + X], state[LEFT + X] = HALF_WIDTH / 2, -HALF_WIDTH / 2
        state[RIGHT + Y] = state[LEFT + Y] = GROUND
        _serve(state, rng)
        _show(state)

    @staticmethod
    def observe(state: np.ndarray, c: Any, player: int, observation: np.ndarray) -> None:  # type: ignore[override]
        own, other, mirror = (RIGHT, LEFT, 1.0) if player == 0 else (LEFT, RIGHT, -1.0)
        _view(state, own, mirror, observation, 0)
        _view(state, BALL, mirror, observation, 4)
        _view(state, other, -mirror, observation, 8)

    @staticmethod
    def advance(state: np.ndarray, c: Any, actions: np.ndarray, rng: Any) -> tuple[float, bool]:
        _move_slime(state, RIGHT, 1.0, actions[0])
        _move_slime(state, LEFT, -1.0, actions[1])
        earlier_x = state[BALL + X]
        if state[PAUSE] > 0:
            state[PAUSE] -= 1
        else:
            _fly(state)
        _rebound(state, state[LEFT + X], state[LEFT + Y], state[LEFT + VX], state[LEFT + VY], SLIME_RADIUS)
        _rebound(state, state[RIGHT + X], state[RIGHT + Y], state[RIGHT + VX], state[RIGHT + VY], SLIME_RADIUS)
        _rebound(state, 0.0, NET_HEIGHT, 0.0, 0.0, NET_RADIUS)
        _keep_in_court(state, earlier_x)
        if state[BALL + Y] > GROUND + BALL_RADIUS:
            _show(state)
            return 0.0, False
        point = 1.0 if state[BALL + X] <= 0 else -1.0  # as in the original, the players see nothing of this step
        state[POINTS] += max(point, 0.0)
        state[POINTS + 1] += max(-point, 0.0)
        _serve(state, rng)
        return point, max(state[POINTS], state[POINTS + 1]) >= POINTS_TO_WIN

    def render(self) -> Any:
        from es_controller.zoo.slime_volley.picture import picture_of

        return picture_of(self.state)
