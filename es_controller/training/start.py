"""One search, with all that it has gathered on its way. A plain run has one, and a race has many."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.problem import Outcomes
from es_controller.search.hard_seeds import HardSeeds
from es_controller.search.search import Search
from es_controller.store.run_folder import Checkpoint
from es_controller.training.plan import Plan


class Start:
    """Arrays are replaced, never changed in place, so a checkpoint can refer to them without a copy."""

    def __init__(self, plan: Plan) -> None:
        settings, self.plan = plan.settings, plan
        params, self.normaliser = plan.start()
        self.search = Search(
            settings.optimizer, settings.search, params, plan.space, plan.parameter_type, plan.largest_sigma
        )
        self.failed_seeds: list[int] = []  # for `replay`
        self.hard_seeds = HardSeeds()
        self.mean_steps = 0.0  # of the last generation's episodes
        self._sums, self._observations = np.zeros(self.normaliser.shape), 0

    def note(self, outcomes: Outcomes) -> None:
        """Of a generation."""
        metrics, sums = outcomes.metrics, outcomes.extras
        valid, steps = np.isfinite(metrics[RETURN]), metrics[STEPS]
        if observed := [number for number in sums if valid[number]]:
            self._sums = self._sums + np.sum([sums[number] for number in observed], axis=0)
            self._observations += int(steps[observed].sum())
            self.normaliser = self.plan.normaliser(self._sums, self._observations)
        self.mean_steps = int(steps.sum()) / len(steps)
        if self.hard_seeds.scouted:
            self.hard_seeds = dataclasses.replace(self.hard_seeds, owed=self.hard_seeds.owed - int(steps.sum()))

    def as_checkpoint(self) -> Checkpoint:
        return Checkpoint(
            {"observations": self._observations, "mean_steps": self.mean_steps, "failed_seeds": self.failed_seeds}
            | ({"hard_seeds": vars(self.hard_seeds)} if self.hard_seeds.scouted else {}),
            {"sums": self._sums, "normaliser": self.normaliser, **self.search.state()},
        )

    def restore(self, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray], population: int) -> str | None:
        """Returns the optimizer's warning, if it has one."""
        self._sums, self._observations = arrays["sums"], description["observations"]
        self.normaliser, self.mean_steps = arrays["normaliser"], description["mean_steps"]
        self.failed_seeds, self.hard_seeds = description["failed_seeds"], HardSeeds(**description.get("hard_seeds", {}))
        return self.search.restore(arrays, population)
