"""The many policies of a front or a grid. An archive says what each newcomer would add to it, and keeps the best."""

import abc
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from es_controller.config.goals import GridAxis

LARGEST_FRONT = 200
_BEYOND_THE_ENDS = 0.1  # of the front's extent: where the hypervolume is measured from
_THRESHOLD_RATE = 0.1
# In spreads of the members' scores: where a threshold begins below the poor ones, and the least gain of a new cell.
_BELOW_THE_POOR, _FOR_A_NEW_CELL = 0.6, 1.5


class Member(NamedTuple):
    params: np.ndarray
    shape: int  # which of the plan's architectures it has
    sigma: float  # of the search that found it


class Archive(abc.ABC):
    """Its attributes are replaced, never changed in place, so a checkpoint can refer to them without a copy."""

    def __init__(self, width: int) -> None:
        self.members: list[Member] = []
        self.figures = np.zeros((0, width))  # a row for each member
        self.thresholds = np.zeros(0)

    @abc.abstractmethod
    def gains(self, figures: np.ndarray) -> np.ndarray:
        """What each row would add, for a search to climb. It may learn from them."""

    @abc.abstractmethod
    def survivors(self, figures: np.ndarray) -> np.ndarray:
        """The numbers of the rows that earn a place, in the order of the members. The earlier of equals wins."""

    @abc.abstractmethod
    def headline(self) -> int:
        """The member that stands for all."""

    def admit(self, newcomers: Sequence[Member], figures: np.ndarray) -> np.ndarray:
        """Returns whether each has got a place."""
        everyone, figures, first = (
            [*self.members, *newcomers],
            np.concatenate([self.figures, figures]),
            len(self.members),
        )
        kept = self.survivors(figures) if everyone else np.zeros(0, int)
        self.members, self.figures = [everyone[row] for row in kept.tolist()], figures[kept]
        return np.isin(np.arange(first, len(everyone)), kept[kept >= first])

    def start_over(self, members: Sequence[Member], figures: np.ndarray) -> None:
        """With figures from other episodes."""
        self.members, self.figures = [], self.figures[:0]
        self.admit(members, figures)


class Front(Archive):
    """A row has a score for each aim. The gain is the uncrowded hypervolume improvement of COMO-CMA-ES (Touré et al.
    2019): what a point adds to the hypervolume or, if it is dominated, minus its distance from the front.
    """

    def gains(self, figures: np.ndarray) -> np.ndarray:
        import moocore  # only now, as it loads slowly

        known = self.figures if self.members else figures[self.survivors(figures)]
        lead = (figures[:, None] - known).max(axis=2).min(axis=1) > 0
        costs, front = (_as_costs(each, np.concatenate([known, figures[lead]])) for each in (figures, known))
        gains = -np.maximum((costs[:, None] - front).min(axis=2).max(axis=1), 0)
        volume = moocore.Hypervolume(ref=np.full(front.shape[1], 1 + _BEYOND_THE_ENDS))
        before = volume(front) if lead.any() else 0.0
        gains[lead] = [volume(np.concatenate([front, point[None]])) - before for point in costs[lead]]
        return gains

    def survivors(self, figures: np.ndarray) -> np.ndarray:
        """Of too many, the one that adds least goes, again and again (Beume, Naujoks and Emmerich 2007)."""
        import moocore

        kept = np.sort(np.unique(figures, axis=0, return_index=True)[1])
        kept = kept[moocore.is_nondominated(-figures[kept])]
        costs, reference = _as_costs(figures, figures[kept]), np.full(figures.shape[1], 1 + _BEYOND_THE_ENDS)
        while len(kept) > LARGEST_FRONT:
            kept = np.delete(kept, moocore.hv_contributions(costs[kept], ref=reference).argmin())
        return kept[np.argsort(-figures[kept, 0], kind="stable")]

    def headline(self) -> int:
        """The knee, which alone has the most hypervolume."""
        return int((1 + _BEYOND_THE_ENDS - _as_costs(self.figures, self.figures)).prod(axis=1).argmax())


def _as_costs(scores: np.ndarray, front: np.ndarray) -> np.ndarray:
    """From 0 to 1 along the front."""
    best, extent = front.max(axis=0), np.ptp(front, axis=0)
    return (best - scores) / np.where(extent > 0, extent, np.abs(best) + (best == 0))


class Grid(Archive):
    """A row has the score, and then a value for each axis. The gain is that of CMA-MAE (Fontaine and Nikolaidis 2023):
    the lead over a cell's threshold, which rises a little at each visit, so that a search first dwells and then leaves.
    """

    def __init__(self, axes: Sequence[GridAxis]) -> None:
        super().__init__(1 + len(axes))
        self._axes, self._sizes = axes, [axis.cells for axis in axes]
        self.thresholds = np.full(math.prod(self._sizes), math.nan)

    def cells_of(self, figures: np.ndarray) -> np.ndarray:
        return np.ravel_multi_index(tuple(map(GridAxis.places_of, self._axes, figures.T[1:])), self._sizes)

    def gains(self, figures: np.ndarray) -> np.ndarray:
        scores, cells, known = figures[:, 0], self.cells_of(figures), (self.figures if self.members else figures)[:, 0]
        low, high = np.quantile(known, [0.1, 0.9])
        floor = low - _BELOW_THE_POOR * (high - low)  # nobody has told us what a poor score is
        if_new = np.maximum(scores - floor, _FOR_A_NEW_CELL * (high - low))
        gains = np.where(np.isnan(self.thresholds[cells]), if_new, scores - self.thresholds[cells])
        self.thresholds = thresholds = self.thresholds.copy()
        for cell, score in zip(cells.tolist(), scores.tolist(), strict=True):
            was = min(floor, score) if math.isnan(thresholds[cell]) else thresholds[cell]
            thresholds[cell] = was + _THRESHOLD_RATE * max(score - was, 0)
        return gains

    def survivors(self, figures: np.ndarray) -> np.ndarray:
        cells = self.cells_of(figures)
        best, first = np.full(len(self.thresholds), -math.inf), np.full(len(self.thresholds), len(figures))
        np.maximum.at(best, cells, figures[:, 0])
        rows = np.flatnonzero(figures[:, 0] == best[cells])
        np.minimum.at(first, cells[rows], rows)
        return first[first < len(figures)]

    def start_over(self, members: Sequence[Member], figures: np.ndarray) -> None:
        """No threshold stays above what luck had put there."""
        super().start_over(members, figures)
        cells, thresholds = self.cells_of(self.figures), np.full(len(self.thresholds), math.nan)
        thresholds[cells] = np.minimum(self.thresholds[cells], self.figures[:, 0])
        self.thresholds = thresholds

    def headline(self) -> int:
        return int(self.figures[:, 0].argmax())
