"""The runs of a sweep, and which of them can start. This file has the interface and the grid."""

import abc
import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from es_controller.config.axes import shown
from es_controller.support.code import Code
from es_controller.sweeps.design import Design, Values
from es_controller.sweeps.folder import SweepFolder
from es_controller.sweeps.ledger import Ledger
from es_controller.sweeps.pruning import Standings

_LONGEST_NAME, _MOST_ORDERS = 100, 5040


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
        order, self._planned = _order_of_axes(design, folder), dict[str, PlannedRun]()
        for values in design.grid():
            varied = {name: values[name] for name in order}
            if f"{(start := _name_for(varied))}seed-{design.seeds[0]}" in self._planned:  # files of the same name
                start += f"{hashlib.sha256(repr(varied).encode()).hexdigest()[:6]}_"
            self._planned |= {(name := f"{start}seed-{seed}"): PlannedRun(name, varied, seed) for seed in design.seeds}
        # Seed by seed, so that a sweep that is cut short can already compare all settings.
        places = {seed: place for place, seed in enumerate(design.seeds)}
        self._order = sorted(self._planned, key=lambda name: places[self._planned[name].seed])

    def names(self) -> list[str]:
        return self._order

    def begin(self, name: str) -> PlannedRun:
        return self._planned[name]

    def planned_runs(self) -> list[PlannedRun]:
        return list(self._planned.values())


def _order_of_axes(design: Design, folder: SweepFolder) -> Sequence[str]:
    """That in the names of the runs' folders. An editor may have sorted the keys of sweep.json."""
    existing = {path.name.rpartition("seed-")[0] for path in folder.path.glob("*seed-*")}
    for order in itertools.islice(itertools.permutations(design.axes), _MOST_ORDERS if existing else 0):
        if any(_name_for({name: varied[name] for name in order}) in existing for varied in design.grid()):
            return order
    return list(design.axes)


def _spelled(value: Any) -> str:
    """As `shown`, but a file never has its folder, which would change with the other values."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_spelled, value))}]"
    return value.short if isinstance(value, Code) else shown(value)


def _name_for(varied: Values) -> str:
    """Safe in any shell and file system. Where that loses something, a digest keeps the names apart."""
    exact = "".join(f"{name}-{_spelled(value)}_" for name, value in varied.items())
    plain = re.sub(r"[^a-z0-9_.-]+", "-", exact.lower())[:_LONGEST_NAME]
    return plain if plain == exact else f"{plain}{hashlib.sha256(exact.encode()).hexdigest()[:6]}_"
