"""Episodes on the compiled simulator."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from es_controller.compiled.jit import aligned_zeros, new_record
from es_controller.policies.architecture import Architecture
from es_controller.policies.policy import Network
from es_controller.tasks.base import Batch, Task, Watcher
from es_controller.tasks.car_racing import race
from es_controller.tasks.car_racing.blocks import CANVAS, car_overlays
from es_controller.tasks.car_racing.drive import GUST_STEPS, drive
from es_controller.tasks.car_racing.physics import CAR
from es_controller.tasks.car_racing.track import centre_line, lay_out

# Training aids. Validation has none of them.
_STEERING_NOISE = 0.1  # standard deviation; it teaches the policy to recover
_MISSED_TILE_PENALTY = 20.0  # a missed tile takes only 3 from a cut-off episode, but 35 from a full one
_UNFINISHED_PENALTY = 300.0
_MARGIN = 0.8  # a wheel must reach this far into a tile, so that cutting a corner keeps a reserve
_STRICT_FROM = 500  # the generation by which these two have grown to full size; early on they only slow the search
_PATIENCE = 40  # steps without a new tile

_TRACKS_KEPT = 256  # 80 kB each
_NO_SUMS, _NO_GUSTS = np.zeros((2, 0)), np.zeros(0)


def uncovered_arguments(arguments: Mapping[str, Any]) -> list[str]:
    """The environment arguments that ask for something the simulator does not do."""
    covered = {"domain_randomize": False, "verbose": False, "lap_complete_percent": race.LAP_SHARE}
    return [key for key, value in arguments.items() if key != "continuous" and covered.get(key) != value]


class FastCarTask(Task):
    def __init__(self, architecture: Architecture) -> None:
        self._network = Network(architecture)
        self.features = architecture.sizes[0]
        self._car, self._canvas, self._overlays = new_record(CAR), new_record(CANVAS), car_overlays()
        self._blocks, self._params = aligned_zeros(self.features), aligned_zeros(architecture.parameter_count)
        self._single_use_track = lay_out(self.scene(0))
        self._courses: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def scene(self, seed: int) -> np.ndarray:
        return centre_line(np.random.default_rng(seed))

    def _course(self, batch: Batch, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The track and the steering noise of a seed."""
        if seed not in self._courses:
            line = batch.scenes[seed] if seed in batch.scenes else self.scene(seed)
            if not batch.training:
                return lay_out(line, self._single_use_track), _NO_GUSTS
            full = len(self._courses) >= min(len(batch.seeds), _TRACKS_KEPT)
            stale = next((old for old in self._courses if old not in batch.seeds), next(iter(self._courses), 0))
            track = lay_out(line, self._courses.pop(stale)[0] if full else None)
            gusts = np.random.default_rng([seed, 1]).normal(0, _STEERING_NOISE, race.TIME_LIMIT // GUST_STEPS)
            self._courses[seed] = track, gusts
        track, gusts = self._courses[seed]
        return track, gusts if batch.training else _NO_GUSTS

    def _play(
        self, batch: Batch, params: np.ndarray, seed: int, sums: np.ndarray | None, watcher: Watcher
    ) -> tuple[float, float, int, bool]:
        track, gusts = self._course(batch, seed)
        network = self._network
        network.reset()
        self._params[:] = params
        limit = min(batch.max_steps or race.TIME_LIMIT, race.TIME_LIMIT)
        strictness = min(batch.generation / _STRICT_FROM, 1.0) * batch.training
        self._car["margin"] = _MARGIN * strictness
        earned, steps, state = drive(
            self._car,
            track,
            self._canvas,
            self._overlays,
            self._blocks,
            self._params,
            network.sizes,
            network.recurrent,
            batch.normaliser,
            network.output_table,
            network.activity,
            network.outputs,
            gusts,
            _NO_SUMS if sums is None else sums,
            limit,
            _PATIENCE if batch.training else limit,
            True,
        )
        missed = track["tiles"][0] - self._car["tiles_visited"][0]
        failed = state != race.LAP_FINISHED
        penalty = _UNFINISHED_PENALTY * strictness * failed + _MISSED_TILE_PENALTY * batch.training * missed
        return earned, earned - penalty, steps, failed
