"""The back end that every task with several agents has."""

import collections
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from es_controller.core.environment import Conditions, Info
from es_controller.policies.actions import decoder, describe_actions, rule_out
from es_controller.policies.seats import Seats
from es_controller.tasks.agents.opposition import Opposition, bounds_of_slips, slip
from es_controller.tasks.agents.turns import Opponent, Turns, sides_of, turns_in
from es_controller.tasks.backends.plain import GymnasiumAdapter
from es_controller.tasks.task import Task


class AgentsAdapter(GymnasiumAdapter):
    _turns: Turns

    def __init__(self, task: Task, around: Callable[[Any], Any] | None = None) -> None:
        super().__init__(task, around=around)
        self.whose_turn = lambda: (self._turns.agent, self._turns.mask)
        self._seats: dict[int, Seats] = {}  # by the identity of their architecture, which they hold
        self._random_movers: dict[int, _RandomMover] = {}  # by kind of agent

    def _before_the_reset(self, episode: Conditions) -> None:
        self._turns = cast(Turns, turns_in(self._env))
        if opposition := episode.opposition:
            ours, theirs = sides_of(self._turns.agents)[:: -1 if episode.seed % 2 else 1]
            self._turns.take_side(ours, self._opponent(opposition, episode.seed, theirs))

    def advance(self, actions: list[Any], results: list[Any]) -> None:
        super().advance(actions, results)
        results[1] = self._turns.completes_a_step

    def finish(self, row: int) -> Info:
        return self._turns.result() | dict(super().finish(row))

    def _opponent(self, opposition: Opposition, seed: int, agents: list[str]) -> Opponent:
        match, moves = opposition.matches([seed]), collections.Counter[str]()
        player, may_slip = opposition.lineup[match["opponent"].item()], match["slips"].item() > 0
        seats = self._seats.setdefault(id(player.architecture), Seats(player.architecture))
        seats.start(player.params, player.normaliser)

        def act(agent: str, observation: Any, mask: Any) -> Any:
            action = None if player.is_random else seats.act(agent, observation, mask)
            if not may_slip:
                return action
            if (kind := self._turns.agents[agent]) not in self._random_movers:
                self._random_movers[kind] = _RandomMover(self._turns.kinds[kind][1])
            mover = self._random_movers[kind]
            moves[agent] += 1
            is_random = slip(match, 0, agents.index(agent), moves[agent] - 1, mover.outputs, mover.bounds)
            return mover.action(mask) if is_random else action

        return act


class _RandomMover:
    def __init__(self, space: Any) -> None:
        self._actions = describe_actions(space)
        self.bounds = bounds_of_slips(self._actions)
        self.outputs = np.zeros(self.bounds.shape[1], np.float32)
        self._decode = decoder(self._actions, self.outputs)

    def action(self, mask: Any) -> Any:
        if mask is not None and self._actions["kind"] == "choice":
            rule_out(self._actions, self.outputs, mask)
        return self._decode()
