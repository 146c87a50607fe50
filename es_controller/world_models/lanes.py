"""Lane environments as a controller on a world model sees them. The lanes share each load of the model's weights."""

from collections.abc import Sequence

import numpy as np

from es_controller.core.environment import EpisodeStart, Info, LaneEnvironment
from es_controller.core.simulator import FrameEnvironment
from es_controller.policies.actions import output_count
from es_controller.world_models.inference.perception import Perception, Vision
from es_controller.world_models.inference.pictures import Shrinker
from es_controller.world_models.model import WorldModel


class _Wrapper(LaneEnvironment):
    def __init__(self, inner: LaneEnvironment) -> None:
        self._inner, self.lanes, self.step_limit = inner, inner.lanes, inner.step_limit

    def start(self, episodes: Sequence[EpisodeStart]) -> None:
        self._inner.start(episodes)

    def advance(self, outputs: np.ndarray, results: np.ndarray) -> None:
        self._inner.advance(outputs, results)

    def finish(self, lane: int) -> Info:
        return self._inner.finish(lane)

    def keep(self, lanes: np.ndarray) -> None:
        self._inner.keep(lanes)


class Encoded(_Wrapper):
    """Shows z in place of each frame."""

    def __init__(self, inner: FrameEnvironment, model: WorldModel) -> None:
        super().__init__(inner)
        self._shrinker = Shrinker(model.observations | {"shape": inner.frame_shape}, model.side)
        self._frames = np.zeros((inner.lanes, *inner.frame_shape), np.uint8)
        self._pictures = np.zeros((inner.lanes, *self._shrinker.shape), np.float32)
        self._vision = Vision(model)

    def observe(self, features: np.ndarray) -> None:
        frames, pictures = self._frames[: len(features)], self._pictures[: len(features)]
        self._inner.observe(frames)
        self._shrinker.shrink_all(frames, pictures)
        features[:] = self._vision(pictures)


class Remembered(_Wrapper):
    """Around an environment that shows z: it adds h, if the controller reads that."""

    def __init__(self, inner: LaneEnvironment, model: WorldModel, with_memory: bool) -> None:
        super().__init__(inner)
        self._perception = Perception(model, with_memory)
        self._latents = np.zeros((inner.lanes, model.latent), np.float32)
        self._output_count = output_count(model.actions)

    def start(self, episodes: Sequence[EpisodeStart]) -> None:
        super().start(episodes)
        self._perception.begin(len(episodes))
        self._last_outputs = np.zeros((len(episodes), self._output_count), np.float32)
        self._last_rewards = np.zeros(len(episodes))

    def observe(self, features: np.ndarray) -> None:
        latents = self._latents[: len(features)]
        self._inner.observe(latents)
        features[:] = self._perception.features(latents, self._last_outputs, self._last_rewards)

    def advance(self, outputs: np.ndarray, results: np.ndarray) -> None:
        super().advance(outputs, results)
        self._last_outputs[:], self._last_rewards[:] = outputs, results["reward"]

    def keep(self, lanes: np.ndarray) -> None:
        super().keep(lanes)
        self._perception.keep(lanes)
        self._last_outputs, self._last_rewards = self._last_outputs[lanes], self._last_rewards[lanes]
