"""Recording episodes, as a problem: the "seed" of a job is the number of a shard, and its outcome that shard's file."""

import math
from typing import Any

import gymnasium
import numpy as np

from es_controller.core import seeds
from es_controller.core.aids import NO_AIDS
from es_controller.core.environment import Environment, Info
from es_controller.core.jit import compiling
from es_controller.core.model import Model, NotFiniteError
from es_controller.core.problem import FIRST_INFO, Job, Outcomes, Problem, Watcher
from es_controller.envs.gymnasium_environment import GymnasiumEnvironment
from es_controller.envs.registry import preset_for
from es_controller.errors import RunError
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.actions import decoder, output_table, outputs_from_sums
from es_controller.policies.nesting import Description
from es_controller.problems.python_loop import play_episode
from es_controller.store.container import Arrays
from es_controller.world_models.inference.pictures import Shrinker
from es_controller.world_models.making.recipe import Recipe
from es_controller.world_models.making.work_folder import WORK

_LONGEST_EPISODE = 1000  # steps
_REDRAW = 0.12  # the chance at each step; actions that change at every step average out and lead nowhere
_RESTING = 1.2  # deviations below its onset at which a brake is drawn: else a car hardly moves


class Recording(Problem):
    def __init__(self, recipe: Recipe, driver: SavedPolicy | None) -> None:
        """Without a `driver` the actions are random."""
        self._recipe, self._driver = recipe, driver

    def prepare(self) -> None:
        recipe, simulator = self._recipe, preset_for(self._recipe.task).simulator
        with compiling():
            if self._driver:
                self._driver.architecture.compile()
            if recipe.simulator == "fast" and simulator:
                env = simulator.for_exploring(recipe.env_arg)
                env.reset()
                self._environment = GymnasiumEnvironment(lambda: env, reuse=True)
            else:
                self._environment = GymnasiumEnvironment(recipe.gymnasium_task.maker(), reuse=False)

    def run(self, job: Job, watcher: Watcher) -> Outcomes:
        files = {each.number: bytes(WORK.encode({}, self.play_shard(each.seed, watcher))) for each in job}
        return Outcomes(np.zeros((len(files), FIRST_INFO)), files)

    def play_shard(self, shard: int, watcher: Watcher) -> Arrays:
        """The same whoever plays it. The last episode is cut off where the shard is full."""
        recipe, count = self._recipe, self._recipe.frames_in(shard)
        model, params = self._model_for(shard)
        recorder = _Recorder(self._environment, Shrinker(recipe.observations, recipe.layers.side))
        for seed in seeds.training_seeds(recipe.seed, shard, count, seeds.Stream.COLLECTION):
            if not (room := count - len(recorder.frames)):
                break
            limit = min(room, _LONGEST_EPISODE)
            if not math.isfinite(play_episode(recorder, model, params, seed, watcher, NO_AIDS, limit, True).earned):
                raise RunError(f"The episode with seed {seed} has an observation or a reward that is NaN or infinite.")
        return recorder.arrays()

    def _model_for(self, shard: int) -> tuple[Model, np.ndarray]:
        if not self._driver:
            rng = seeds.generator(self._recipe.seed, seeds.Stream.RANDOM_ACTIONS, shard)
            return _RandomActions(self._recipe.actions, rng), np.zeros(0)
        model = self._driver.architecture.build()
        model.use_normaliser(self._driver.normaliser)
        return model, self._driver.params


class _RandomActions(Model):
    size = 0

    def __init__(self, actions: Description, rng: np.random.Generator) -> None:
        self._rng, self._table = rng, output_table(actions)
        self._outputs, self._means = np.zeros(self._table.shape[1], np.float32), np.zeros(self._table.shape[1])
        self._means[actions.get("one_sided", [])] = -_RESTING
        self._action = decoder(actions, self._outputs)

    def reset(self) -> None:
        self._outputs[:] = outputs_from_sums(self._table, self._rng.normal(self._means))

    def act(self, params: np.ndarray, observation: Any) -> Any:
        if self._rng.random() < _REDRAW:
            self.reset()
        return self._action()


class _Recorder(Environment):
    def __init__(self, inner: GymnasiumEnvironment, shrink: Shrinker) -> None:
        self._inner, self._shrink = inner, shrink
        self.frames: list[np.ndarray] = []
        self._actions: list[Any] = []
        self._rewards: list[float] = []
        self._ends: list[bool] = []
        self._lengths: list[int] = []

    def start(self, seed: int) -> None:
        self._inner.start(seed)
        self._lengths.append(0)

    def observe(self) -> Any:
        return self._inner.observe()

    def advance(self, action: Any) -> tuple[float, bool]:
        picture = self._shrink(self.observe())
        if not np.isfinite(picture.sum()):
            raise NotFiniteError
        self.frames.append((picture.clip(0, 1) * 255 + 0.5).astype(np.uint8))
        self._actions.append(gymnasium.spaces.flatten(self._inner.action_space, action))  # a choice becomes one-hot
        reward, ended = self._inner.advance(action)
        self._rewards.append(reward)
        self._ends.append(self._inner.terminated)
        self._lengths[-1] += 1
        return reward, ended

    def finish(self) -> Info:
        return self._inner.finish()

    def arrays(self) -> Arrays:
        return {
            "frames": np.array(self.frames),
            "actions": np.array(self._actions, np.float32),
            "rewards": np.array(self._rewards, np.float32),
            "ends": np.array(self._ends, bool),
            "lengths": np.array(self._lengths),
        }
