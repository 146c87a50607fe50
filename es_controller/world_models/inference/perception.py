"""What a controller is given at each step: z, and h unless it goes by z alone. Every array has a row an episode."""

from typing import Any

import numpy as np

from es_controller.kernels.jit import inlined, kernel
from es_controller.kernels.lanes import WIDTH, Lanes, fused, higher, load, lower, store
from es_controller.policies.actions import action_vectors, output_count
from es_controller.policies.forward import tanh
from es_controller.policies.observations import FeatureSource
from es_controller.world_models.inference.layers import Layer
from es_controller.world_models.inference.pictures import Shrinker
from es_controller.world_models.model import WorldModel, side_after

HARD_GATE_SLOPE = 0.2  # Keras 2's hard sigmoid


class Vision:
    """The VAE's encoder. It gives the mean of z, so acting draws no random number."""

    def __init__(self, model: WorldModel) -> None:
        self._latent = model.latent
        convolutions = range(model.count("conv"))
        self._layers = [Layer(*model.layer(f"conv{k + 1}"), side_after(model.side, k)) for k in convolutions]
        self._layers.append(Layer(*model.layer("mean")))

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        values = pictures.reshape(len(pictures), -1)
        for layer in self._layers:
            values = layer(values)
        return values[:, : self._latent]


class Memory:
    """The LSTM."""

    def __init__(self, model: WorldModel) -> None:
        self._model, self._layer = model, Layer(*model.layer("lstm"))
        self._as_vectors = action_vectors(model.actions)
        self._latent, self._units = model.latent, model.units
        self._action_end = model.latent + output_count(model.actions)

    def begin(self, episodes: int) -> None:
        self._inputs = np.zeros((episodes, len(self._model.arrays["lstm.kernel"])), np.float32)  # h comes last
        self._cells = np.zeros((episodes, self._units), np.float32)

    def keep(self, rows: np.ndarray) -> None:
        self._inputs, self._cells = self._inputs[rows], self._cells[rows]

    def advance(self, latents: np.ndarray, outputs: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """The new h. `outputs` are the controller's."""
        inputs = self._inputs
        inputs[:, : self._latent] = latents
        inputs[:, self._latent : self._action_end] = self._as_vectors(outputs)
        if self._model.keras_order:
            inputs[:, self._action_end] = rewards > 0
        _open_gates(self._layer(inputs), self._model.hard_gates, self._cells, inputs)
        return inputs[:, -self._units :]


@inlined
def _gate(total: Lanes, hard: bool) -> Lanes:
    if hard:
        return higher(0.0, lower(1.0, fused(total, HARD_GATE_SLOPE, 0.5)))
    return fused(tanh(total * 0.5), 0.5, 0.5)


@kernel
def _open_gates(sums: np.ndarray, hard: bool, cells: np.ndarray, inputs: np.ndarray) -> None:
    """The sums of a row run input gate, forget gate, candidate, output gate."""
    rows, units = cells.shape
    for row in range(rows):
        for unit in range(0, units, WIDTH):
            at = row * 4 * units + unit
            fresh = _gate(load(sums, at), hard) * tanh(load(sums, at + 2 * units))
            cell = fused(_gate(load(sums, at + units), hard), load(cells, row * units + unit), fresh)
            store(cells, row * units + unit, cell)
            store(
                inputs, (row + 1) * inputs.shape[1] - units + unit, _gate(load(sums, at + 3 * units), hard) * tanh(cell)
            )


class Perception:
    def __init__(self, model: WorldModel, with_memory: bool) -> None:
        self._memory = Memory(model) if with_memory else None
        self._latent, self._keras_order = model.latent, model.keras_order
        self.size = model.feature_count(with_memory)

    def begin(self, episodes: int) -> None:
        self._features, self._first_step = np.zeros((episodes, self.size), np.float32), True
        if self._memory:
            self._memory.begin(episodes)

    def keep(self, rows: np.ndarray) -> None:
        self._features = self._features[rows]
        if self._memory:
            self._memory.keep(rows)

    def features(self, latents: np.ndarray, last_outputs: np.ndarray, last_rewards: np.ndarray) -> np.ndarray:
        features, latent = self._features, self._latent
        if self._memory and (self._keras_order or not self._first_step):
            # In the paper's order h knows the last frame and action, but not yet this frame.
            seen = latents if self._keras_order else features[:, :latent]
            features[:, latent:] = self._memory.advance(seen, last_outputs, last_rewards)
        features[:, :latent], self._first_step = latents, False
        return features


class LatentEncoder(FeatureSource):
    """For one episode at a time, from raw observations. `outputs` is where the controller leaves its own."""

    def __init__(self, model: WorldModel, with_memory: bool, outputs: np.ndarray) -> None:
        self._shrink, self._vision = Shrinker(model.observations, model.side), Vision(model)
        self._perception, self._outputs = Perception(model, with_memory), outputs[None]
        self.features = np.zeros(self._perception.size, np.float32)
        self.reset()

    def reset(self) -> None:
        self._perception.begin(1)
        self._outputs[:] = 0
        self._last_reward = np.zeros(1)

    def note_reward(self, reward: float) -> None:
        self._last_reward[0] = reward

    def encode(self, observation: Any) -> np.ndarray:
        latents = self._vision(self._shrink(observation)[None])
        self.features[:] = self._perception.features(latents, self._outputs, self._last_reward)[0]
        return self.features
