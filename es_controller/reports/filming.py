"""Playing one episode, and handing each picture to whoever watches."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from PIL import Image, ImageDraw

from es_controller.core.environment import NEVER
from es_controller.errors import RunError, UsageError
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.architecture import Viewer
from es_controller.problems.loop import play_watched
from es_controller.support.boundary import describe_exception
from es_controller.tasks import drawing
from es_controller.tasks.agents.turns import turns_in
from es_controller.tasks.task import Task, open_for_inspection
from es_controller.ui.pictures import as_image

Watch = Callable[[Image.Image], None]
_USUAL_RATE = 30.0


class Film:
    """Making one checks that the environment can be drawn."""

    def __init__(self, policy: SavedPolicy, task: Task | None = None, max_steps: int | None = None) -> None:
        plain, _ = policy.fitted_to(task or policy.task, max_steps=max_steps)
        self._policy = policy.with_model(None)
        with contextlib.chdir("."), contextlib.closing(open_for_inspection(plain)) as env:
            if obstacle := drawing.obstacle(env):
                raise UsageError(f"{plain.id} cannot be shown: {obstacle}.")
            self.steps_per_second = float(env.metadata.get("render_fps") or _USUAL_RATE)
            drawing.prepare(env)
        self._task = dataclasses.replace(plain, arguments={**plain.arguments, "render_mode": "rgb_array"}, copies=False)

    def play(self, seed: int, watch: Watch, every: int = 1, max_steps: int | None = None) -> float:
        """The return, from the very loop that scores. `watch` gets the picture of each `every`th step."""
        camera: Any = functools.partial(_Camera, viewer=self._policy.architecture.viewer(), watch=watch, every=every)
        camera = functools.partial(_on_every_move, watch=watch, every=every) if self._task.agents else camera
        task = dataclasses.replace(self._task, step_limit=min(max_steps or NEVER, self._task.step_limit or NEVER))
        try:
            return play_watched(task, camera, self._policy.player, seed)
        except (UsageError, RunError):
            raise
        except (Exception, SystemExit) as error:
            raise RunError(f"Drawing {self._task.id} failed: {describe_exception(error)}") from None


def _side_by_side(scene: Image.Image, seen: np.ndarray) -> Image.Image:
    side = scene.height
    both = Image.new("RGB", (scene.width + side, side))
    both.paste(scene)
    both.paste(as_image(seen, side), (scene.width, 0))
    corner, size = (scene.width + side // 40, side // 60), max(side // 16, 9)
    ImageDraw.Draw(both).text(corner, "what the policy sees", "white", font_size=size, stroke_width=2, stroke_fill=0)
    return both


def _on_every_move(env: gymnasium.Env, watch: Watch, every: int) -> gymnasium.Env:
    """With several agents, the moves of the game are not the steps of our policy."""
    turns: Any = turns_in(env)
    moves = itertools.count()
    turns.after_a_move = lambda: None if next(moves) % every else watch(_picture_of(env))
    return env


def _picture_of(env: gymnasium.Env) -> Image.Image:
    return Image.fromarray(np.asarray(env.render(), np.uint8)).convert("RGB")


class _Camera(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env, viewer: Viewer | None, watch: Watch, every: int) -> None:
        super().__init__(env)
        self._viewer, self._watch, self._every, self._steps = viewer, watch, every, 0

    def reset(self, **arguments: Any) -> Any:
        result = self.env.reset(**arguments)
        self._shoot(result[0])
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._steps += 1
        if self._steps % self._every == 0 or result[2] or result[3]:
            self._shoot(result[0])
        return result

    def _shoot(self, observation: Any) -> None:
        scene = _picture_of(self.env)
        self._watch(_side_by_side(scene, self._viewer(observation)) if self._viewer else scene)
