"""Recording episodes, as a problem: the "seed" of a job is the number of a shard, and its outcome that shard's file."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from es_controller.core.environment import Conditions
from es_controller.core.model import Model, NotFiniteError
from es_controller.core.problem import Job, Outcomes, Problem, Watcher
from es_controller.errors import RunError
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.actions import decoder, output_table, outputs_from_sums
from es_controller.policies.nesting import Description
from es_controller.problems.loop import play_one
from es_controller.store.container import Arrays
from es_controller.support import seeds
from es_controller.tasks.backends.plain import GymnasiumAdapter
from es_controller.world_models.inference.pictures import Shrinker
from es_controller.world_models.making.recipe import Recipe
from es_controller.world_models.making.work_folder import WORK
from es_controller.zoo.registry import preset_for

_LONGEST_EPISODE = 1000  # steps
_RECORDED = {"frames": np.uint8, "actions": np.float32, "rewards": np.float32, "ends": bool}  # of each step
_REDRAW = 0.12  # the chance at each step; actions that change at every step average out and lead nowhere
_RESTING = 1.2  # deviations below its onset at which a brake is drawn: else a car hardly moves


class Recording(Problem):
    def __init__(self, recipe: Recipe, driver: SavedPolicy | None) -> None:
        """Without a `driver` the actions are random."""
        self._recipe, self._driver = recipe, driver

    def prepare(self) -> None:
        recipe, simulator = self._recipe, preset_for(self._recipe.task).simulator
        if self._driver:
            self._driver.architecture.compile()
        if recipe.simulator == "fast" and simulator and simulator.explore:
            env = simulator.explore(continuous=recipe.env_arg.get("continuous", True))
            env.reset()
            self._make: Callable[[], gymnasium.Env] = lambda: env
        else:
            self._make = recipe.gymnasium_task.maker()

    def run(self, job: Job, watcher: Watcher) -> Outcomes:
        files = {each.number: bytes(WORK.encode({}, self.play_shard(each.seed, watcher))) for each in job}
        return Outcomes((), np.zeros((len(files), 0)), files)

    def play_shard(self, shard: int, watcher: Watcher) -> Arrays:
        """The same whoever plays it. The last episode is cut off where the shard is full."""
        recipe, count, lengths = self._recipe, self._recipe.frames_in(shard), list[int]()
        steps: list[tuple] = []
        policy, shrink = self._policy_for(shard), Shrinker(recipe.observations, recipe.layers.side)
        environment = GymnasiumAdapter(recipe.gymnasium_task, lambda: _Recorder(self._make(), shrink, steps))
        for seed in seeds.training_seeds(recipe.seed, shard, count, seeds.Stream.COLLECTION):
            if not (room := count - len(steps)):
                break
            if not math.isfinite(
                play_one(environment, *policy, Conditions(seed, min(room, _LONGEST_EPISODE)), watcher)
            ):
                raise RunError(f"The episode with seed {seed} has an observation or a reward that is NaN or infinite.")
            lengths.append(len(steps) - sum(lengths))
        columns = zip(_RECORDED.items(), zip(*steps, strict=True), strict=True)
        return {name: np.array(values, kind) for (name, kind), values in columns} | {"lengths": np.array(lengths)}

    def _policy_for(self, shard: int) -> tuple[Model, np.ndarray, np.ndarray]:
        if driver := self._driver:
            return driver.architecture.build(), driver.params, driver.normaliser
        rng = seeds.generator(self._recipe.seed, seeds.Stream.RANDOM_ACTIONS, shard)
        return _RandomActions(self._recipe.actions, rng), np.zeros(0), np.zeros((2, 0))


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


class _Recorder(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env, shrink: Shrinker, steps: list[tuple]) -> None:
        super().__init__(env)
        self._shrink, self._steps = shrink, steps

    def reset(self, **arguments: Any) -> Any:
        self._observation, info = self.env.reset(**arguments)
        return self._observation, info

    def step(self, action: Any) -> Any:
        picture = self._shrink(self._observation)
        if not np.isfinite(picture.sum()):
            raise NotFiniteError
        frame = (picture.clip(0, 1) * 255 + 0.5).astype(np.uint8)
        taken = gymnasium.spaces.flatten(self.action_space, action)  # a choice becomes one-hot
        self._observation, reward, terminated, *_ = result = self.env.step(action)
        self._steps.append((frame, taken, np.asarray(reward).item(), bool(terminated)))
        return result
