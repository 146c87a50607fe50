"""Episodes inside a world model: its MDN-RNN makes up each next latent, the reward and the end."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from es_controller.core.environment import Conditions, Environment
from es_controller.kernels.jit import kernel
from es_controller.world_models.inference.layers import Layer
from es_controller.world_models.inference.perception import Memory
from es_controller.world_models.model import END, MIXTURES, REWARD, WorldModel

_DRAWN_AT_ONCE = 32  # steps


class Dream(Environment):
    """It shows z. All chance comes from the episode's seed."""

    episodes_at_once = 12

    def __init__(self, model: WorldModel, temperature: float, task: Any = None, aids: None = None) -> None:
        self._model, self._temperature = model, temperature
        self._memory, self._head = Memory(model), Layer(*model.layer("head"))

    def start(self, episodes: Sequence[Conditions]) -> None:
        self._generators = [np.random.default_rng(episode.seed) for episode in episodes]
        starts = [rng.choice(self._model.arrays["starts"]) for rng in self._generators]
        self._latents = np.array(
            [
                rng.normal(mean, np.exp(spread / 2))
                for rng, (mean, spread) in zip(self._generators, starts, strict=True)
            ],
            np.float32,
        )
        self._rewards = np.zeros(len(episodes))
        self._steps = 0
        self._memory.begin(len(episodes))

    def observe(self, features: np.ndarray) -> None:
        features[:] = self._latents

    def advance(self, outputs: np.ndarray, results: np.ndarray) -> None:
        model, place = self._model, self._steps % _DRAWN_AT_ONCE
        if not place:
            self._uniform = np.array([rng.random((_DRAWN_AT_ONCE, model.latent + 1)) for rng in self._generators])
            self._normal = np.array([rng.normal(size=(_DRAWN_AT_ONCE, model.latent)) for rng in self._generators])
        head = self._head(self._memory.advance(self._latents, outputs, self._rewards).copy())
        uniform, normal = self._uniform[:, place].copy(), self._normal[:, place].copy()
        _sample(head, model.arrays["carry"], self._temperature, uniform, normal, self._latents, results)
        rewards = head[:, len(model.arrays["head.bias"]) + REWARD]
        results["reward"] = self._rewards = (rewards > 0 if model.keras_order else rewards).astype(np.float64)
        self._steps += 1

    def keep(self, rows: np.ndarray) -> None:
        self._generators = [self._generators[row] for row in rows]
        self._latents, self._rewards = self._latents[rows], self._rewards[rows]
        self._uniform, self._normal = self._uniform[rows], self._normal[rows]
        self._memory.keep(rows)


@kernel
def _sample(
    head: np.ndarray,
    carry: np.ndarray,
    temperature: float,
    uniform: np.ndarray,
    normal: np.ndarray,
    latents: np.ndarray,
    results: np.ndarray,
) -> None:
    """The temperature divides the mixture's logits and multiplies its variances."""
    rows, size = latents.shape
    for row in range(rows):
        for dimension in range(size):
            first = dimension * 3 * MIXTURES
            top = head[row, first]
            for k in range(1, MIXTURES):
                top = max(top, head[row, first + k])
            total = 0.0
            for k in range(MIXTURES):
                total += math.exp((head[row, first + k] - top) / temperature)
                head[row, first + k] = total
            chosen = first
            for k in range(MIXTURES - 1):
                chosen += head[row, first + k] < uniform[row, dimension] * total
            mean = head[row, chosen + MIXTURES] + carry[dimension] * latents[row, dimension]
            deviation = math.exp(head[row, chosen + 2 * MIXTURES]) * math.sqrt(temperature)
            latents[row, dimension] = mean + deviation * normal[row, dimension]
        results[row].ended = uniform[row, size] * (1 + math.exp(-head[row, size * 3 * MIXTURES + 2 + END])) < 1
