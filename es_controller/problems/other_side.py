"""The second player in the episode loop of a plant. Each lane has its own opponent, and our policy on either side."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from es_controller.core.controller import Controller
from es_controller.kernels.jit import aligned_zeros, inlined
from es_controller.kernels.lanes import WIDTH, load, lowest_bit, store, where
from es_controller.policies.nesting import Description
from es_controller.policies.normaliser import identity_table
from es_controller.tasks.agents.opposition import Opposition, bounds_of_slips, slip
from es_controller.tasks.backends.plant import PlantAdapter, choices_in, columns


class OtherSide(NamedTuple):
    """For opponents of one architecture."""

    matches: np.ndarray  # a `MATCH` for each episode, whose opponent is a row of the next two
    params: np.ndarray
    normalisers: np.ndarray
    state: Any  # of their controller, which has no normaliser of its own
    outputs: np.ndarray
    bounds: np.ndarray  # of a random move
    first_choice: float  # NaN unless the actions are choices
    # These have a column for each lane.
    seated: np.ndarray  # the opponent that it had last
    sides: np.ndarray  # ours
    normaliser: np.ndarray  # the means, and then the factors
    features: np.ndarray
    actions: np.ndarray  # of the first player, and then of the second


@inlined
def take_seats(other: OtherSide, lane: int, episode: int) -> bool:
    """Returns whether the lane's opponent is a new one."""
    match = other.matches[episode]
    is_new = other.seated[lane] != match.opponent
    other.sides[lane], other.seated[lane] = match.side, match.opponent
    for place in range(len(other.normaliser) if is_new else 0):
        other.normaliser[place, lane] = other.normalisers[match.opponent, place]
    return is_new


@inlined
def share_out(other: OtherSide, features: np.ndarray) -> None:
    """Of both players' features, ours go to the first half, and the opponent gets its own."""
    count, is_second = len(other.features), load(other.sides, 0) > 0.0
    for place in range(count):
        first, second = load(features, place * WIDTH), load(features, (count + place) * WIDTH)
        store(features, place * WIDTH, where(is_second, second, first))
        mean, factor = load(other.normaliser, place * WIDTH), load(other.normaliser, (count + place) * WIDTH)
        store(other.features, place * WIDTH, (where(is_second, first, second) - mean) * factor)


@inlined
def join_actions(other: OtherSide, ours: np.ndarray, course: Any) -> None:
    lanes = course.live
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        if other.matches[course.episode[lane]].slips:
            move = course.clock - course.began[lane]
            slip(other.matches, course.episode[lane], 0, move, other.outputs[:, lane], other.bounds)
    count, is_second = len(other.actions) // 2, load(other.sides, 0) > 0.0
    for unit in range(count):
        if other.first_choice == other.first_choice:
            own, theirs = choices_in(ours) + other.first_choice, choices_in(other.outputs) + other.first_choice
        else:
            own, theirs = load(ours, unit * WIDTH), load(other.outputs, unit * WIDTH)
        store(other.actions, unit * WIDTH, where(is_second, theirs, own))
        store(other.actions, (count + unit) * WIDTH, where(is_second, own, theirs))


class Opponents:
    def __init__(self, environment: PlantAdapter, actions: Description) -> None:
        self._environment, self._bounds = environment, bounds_of_slips(actions)
        self._first_choice = float(actions["starts"][0]) if actions["kind"] == "choice" else np.nan
        self._action_count = 1 if actions["kind"] == "choice" else self._bounds.shape[1]
        self._identity = np.array(identity_table(len(environment.world.features) // 2), np.float32)
        self._controllers: dict[int, tuple[Any, Controller]] = {}  # by the identity of the architecture beside it

    def by_architecture(
        self, opposition: Opposition, seeds: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Controller, OtherSide]]:
        """With whether each episode is among those against it."""
        features = self._identity.shape[1]
        for architecture in {id(each.architecture): each.architecture for each in opposition.lineup}.values():
            players = list(dict.fromkeys(each for each in opposition.lineup if each.architecture is architecture))
            rows, matches = {each: row for row, each in enumerate(players)}, opposition.matches(seeds)
            matches["opponent"] = np.array([rows.get(each, -1) for each in opposition.lineup])[matches["opponent"]]
            if not (chosen := matches["opponent"] >= 0).any():
                continue
            if id(architecture) not in self._controllers:
                self._controllers[id(architecture)] = architecture, architecture.controller(self._environment)
            (controller := self._controllers[id(architecture)][1]).start((), self._identity)
            normalisers = [np.ravel(each.normaliser if each.normaliser.size else self._identity) for each in players]
            yield (
                chosen,
                controller,
                OtherSide(
                    matches,
                    controller.prepared(np.array([each.params for each in players], architecture.parameter_type)),
                    np.array(normalisers, np.float32),
                    controller.state,
                    controller.actions,
                    self._bounds,
                    self._first_choice,
                    np.full(WIDTH, -1),
                    aligned_zeros(WIDTH),
                    columns(2 * features),
                    columns(features),
                    columns(2 * self._action_count),
                ),
            )
