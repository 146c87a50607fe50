"""The runs of a sweep, and which of them can start. This file has the interface and the grid."""

import abc
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from es_controller.reports.comparison import shown
from es_controller.sweeps.design import Design, Values
from es_controller.sweeps.folder import SweepFolder
from es_controller.sweeps.ledger import Ledger
from es_controller.sweeps.pruning import Standings

_LONGEST_NAME = 100


@dataclass(frozen=True)
class PlannedRun:
    """One run of a sweep."""

    name: str  # of its folder
    varied: Values
    seed: int
    is_trial: bool = False
    earlier: Standings = ()  # of the trials that a trial must keep up with

    def flags(self, design: Design) -> dict[str, Any]:
        return design.flags_for(self.varied) | {"seed": self.seed} | ({"test_episodes": 0} if self.is_trial else {})


class RunList(abc.ABC):
    def __init__(self, design: Design, folder: SweepFolder) -> None:
        self.design, self.folder, self.ledger = design, folder, Ledger(folder, design)

    @abc.abstractmethod
    def names(self) -> list[str]:
        """Of the runs that depend on no result that is still missing, in the order in which to start them."""

    @abc.abstractmethod
    def begin(self, name: str) -> PlannedRun:
        """Called by the job that has claimed the run."""

    @abc.abstractmethod
    def planned_runs(self) -> list[PlannedRun]:
        """All whose settings are known by now, in the order of runs.csv."""

    def has_more_to_come(self) -> bool:
        """Whether `names` will grow."""
        return False

    def winner(self) -> PlannedRun | None:
        """The best trial, once all have ended."""
        return None

    def unsettled(self) -> Iterator[str]:
        return (name for name in self.names() if not self.ledger.is_settled(name))


class Grid(RunList):
    def __init__(self, design: Design, folder: SweepFolder) -> None:
        super().__init__(design, folder)
        self._planned = {
            (name := f"{_name_for(varied)}seed-{seed}"): PlannedRun(name, varied, seed)
            for varied in design.grid()
            for seed in design.seeds
        }
        # Seed by seed, so that a sweep that is cut short can already compare all settings.
        places = {seed: place for place, seed in enumerate(design.seeds)}
        self._order = sorted(self._planned, key=lambda name: places[self._planned[name].seed])

    def names(self) -> list[str]:
        return self._order

    def begin(self, name: str) -> PlannedRun:
        return self._planned[name]

    def planned_runs(self) -> list[PlannedRun]:
        return list(self._planned.values())


def _name_for(varied: Values) -> str:
    """Safe in any shell and file system. Where that loses something, a digest keeps the names apart."""
    exact = "".join(f"{name}-{shown(value)}_" for name, value in varied.items())
    plain = re.sub(r"[^a-z0-9_.-]+", "-", exact.lower())[:_LONGEST_NAME]
    return plain if plain == exact else f"{plain}{hashlib.sha256(exact.encode()).hexdigest()[:6]}_"
