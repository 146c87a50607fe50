"""One policy that plays several agents, each with a memory of its own."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.core.controller import Controller
from es_controller.core.environment import Environment
from es_controller.core.model import Model
from es_controller.core.problem import Episode
from es_controller.policies.architecture import Architecture, Part


@dataclass(frozen=True, eq=False)
class Player:
    """A policy that is not being trained."""

    architecture: Architecture
    params: np.ndarray
    normaliser: np.ndarray
    is_random: bool = False  # its policy then stands in, and is overruled at every move


class Seats:
    def __init__(self, architecture: Architecture) -> None:
        self._architecture, self._models = architecture, dict[str, tuple[Model, Part, bool]]()

    def start(self, params: np.ndarray, normaliser: np.ndarray, sums: np.ndarray | None = None) -> None:
        """An episode. Each agent's model is reset at its first turn."""
        self._params, self._normaliser, self._sums = params, normaliser, sums
        self._taken: dict[str, tuple[Model, np.ndarray, bool]] = {}

    def act(self, agent: str, observation: Any, mask: Any) -> Any:
        model, params, takes_a_mask = self._taken.get(agent) or self._take(agent)
        if takes_a_mask:
            model.note_mask(mask)
        return model.act(params, observation)

    def _take(self, agent: str) -> tuple[Model, np.ndarray, bool]:
        if agent not in self._models:
            part = self._architecture.part_for(agent)
            self._models[agent] = part.architecture.build(), part, part.architecture.takes_a_mask
        model, (_, params, features), takes_a_mask = self._models[agent]
        model.use_normaliser(self._normaliser[:, features], None if self._sums is None else self._sums[:, features])
        model.reset()
        self._taken[agent] = model, self._params[params], takes_a_mask
        return self._taken[agent]


class SeatsController(Controller):
    """Like a `ModelController`, for an environment that says whose turn it is."""

    def __init__(self, architecture: Architecture, environment: Environment) -> None:
        assert environment.whose_turn
        architecture.compile()
        self._architecture, self._seats, self._whose_turn = architecture, Seats(architecture), environment.whose_turn
        self.observations, self.actions = [None], [None]

    def start(self, episodes: Sequence[Episode], normaliser: np.ndarray) -> None:
        self._sums = np.zeros(normaliser.shape) if episodes[0].observed else None
        self._seats.start(episodes[0].params, normaliser, self._sums)
        self._turns, self._steps = collections.Counter[str](), 0

    def act(self, observations: Any, actions: Any, results: Any) -> None:
        agent, mask = self._whose_turn()
        actions[0] = self._seats.act(agent, observations[0], mask)
        if self._sums is not None:
            self._turns[agent] += 1
            self._steps += results[1]

    def finish(self, row: int) -> np.ndarray | None:
        return None if self._sums is None else self._architecture.sums_by_step(self._sums, self._turns, self._steps)
