"""An environment as a controller on a world model sees it. Its episodes share each load of the model's weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from es_controller.core.environment import Conditions, Environment, Info
from es_controller.policies.actions import output_count
from es_controller.world_models.inference.perception import Perception, Vision
from es_controller.world_models.inference.pictures import Shrinker
from es_controller.world_models.model import WorldModel


class LatentView(Environment):
    """It shows z, and h if the controller reads that. `inner` shows z itself, or frames of its `frame_shape`."""

    def __init__(self, inner: Any, model: WorldModel, with_memory: bool) -> None:
        self._inner, self._perception = inner, Perception(model, with_memory)
        self._output_count = output_count(model.actions)
        self.episodes_at_once = rows = inner.episodes_at_once
        self.time_limit, self.tells_progress = inner.time_limit, inner.tells_progress
        self._seen, self._vision = np.zeros((rows, model.latent), np.float32), None
        if shape := getattr(inner, "frame_shape", None):
            self._seen, self._vision = np.zeros((rows, *shape), np.uint8), Vision(model)
            self._shrinker = Shrinker(model.observations | {"shape": shape}, model.side)
            self._pictures = np.zeros((rows, *self._shrinker.shape), np.float32)

    def start(self, episodes: Sequence[Conditions]) -> None:
        self._inner.start(episodes)
        self._perception.begin(len(episodes))
        self._last_outputs = np.zeros((len(episodes), self._output_count), np.float32)
        self._last_rewards = np.zeros(len(episodes))

    def observe(self, features: np.ndarray) -> None:
        self._inner.observe(seen := self._seen[: len(features)])
        if self._vision:
            self._shrinker.shrink_all(seen, pictures := self._pictures[: len(features)])
            seen = self._vision(pictures)
        features[:] = self._perception.features(seen, self._last_outputs, self._last_rewards)

    def advance(self, outputs: np.ndarray, results: np.ndarray) -> None:
        self._inner.advance(outputs, results)
        self._last_outputs[:], self._last_rewards[:] = outputs, results["reward"]

    def finish(self, row: int) -> Info:
        return self._inner.finish(row)

    def keep(self, rows: np.ndarray) -> None:
        self._inner.keep(rows)
        self._perception.keep(rows)
        self._last_outputs, self._last_rewards = self._last_outputs[rows], self._last_rewards[rows]
