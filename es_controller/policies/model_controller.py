"""Any `Model` as the episode loop plays it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from es_controller.core.controller import Controller
from es_controller.core.environment import Environment
from es_controller.core.model import Model
from es_controller.core.problem import Episode


class ModelController(Controller):
    """One episode at a time, on Gymnasium's own observations. It lets the model's `NotFiniteError` through."""

    def __init__(self, model: Model, environment: Environment, tells_reward: bool) -> None:
        self._model, self._action_mask, self._tells_reward = model, environment.action_mask, tells_reward
        self._act = model.act
        self.observations, self.actions = [None], [None]

    def start(self, episodes: Sequence[Episode], normaliser: np.ndarray) -> None:
        self._params, self._sums = episodes[0].params, np.zeros(normaliser.shape) if episodes[0].observed else None
        self._model.use_normaliser(normaliser, self._sums)
        self._model.reset()

    def act(self, observations: Any, actions: Any, results: Any) -> None:
        if self._tells_reward:
            self._model.note_reward(results[0][0])
        if self._action_mask:
            self._model.note_mask(self._action_mask())
        actions[0] = self._act(self._params, observations[0])

    def finish(self, row: int) -> np.ndarray | None:
        return self._sums
