"""`--search-restarts`: when a search has stalled, and how large the next one is."""

import dataclasses
import statistics
from dataclasses import dataclass

_LEAST_GENERATIONS, _LEAST_VALIDATIONS, _MOST_VALIDATIONS = 40, 4, 200  # of the stretch that is judged
_MOST_DOUBLINGS, _MOST_NUMBERS = 9, 4_000_000  # the second counts all values of all candidates


@dataclass(frozen=True)
class RestartRules:
    most: int
    first_population: int
    dimensions: int
    grows: bool  # as in IPOP-CMA-ES (Auger and Hansen 2005)

    def population_after(self, restarts: int) -> int:
        population = self.first_population
        for _ in range(min(restarts, _MOST_DOUBLINGS) if self.grows else 0):
            population *= 2 if 2 * population * self.dimensions <= _MOST_NUMBERS else 1
        return population

    def __str__(self) -> str:
        largest = self.population_after(self.most)
        growth = f"; the population doubles, up to {largest:,}" if largest > self.first_population else ""
        return f"up to {self.most} if the search stalls{growth}"


@dataclass(frozen=True)
class Trend:
    """The validation means of the search that is under way."""

    began_at: int = 0  # the generation
    first: float | None = None
    best_before: float | None = None  # of those that have dropped out of `recent`
    recent: tuple[tuple[int, float], ...] = ()  # generations and means: the later half of the search, or a little more

    def with_validation(self, generation: int, mean: float) -> "Trend":
        recent, best = [*self.recent, (generation, mean)], self.best_before
        stretch = max(_LEAST_GENERATIONS, (generation - self.began_at) // 2)
        while len(recent) > _LEAST_VALIDATIONS and (
            recent[0][0] <= generation - (stretch if len(recent) <= _MOST_VALIDATIONS else _LEAST_GENERATIONS)
        ):
            dropped = recent.pop(0)[1]
            best = dropped if best is None else max(best, dropped)
        first = mean if self.first is None else self.first
        return dataclasses.replace(self, first=first, best_before=best, recent=tuple(recent))

    def has_stalled(self, least_gain: float) -> bool:
        """The recent stretch has no new best, and its median does not rise. Noise alone often fakes one of the two.

        A rise counts only above `least_gain`, as a share of all that the search had gained before.
        """
        if self.first is None or self.best_before is None:
            return False
        means, margin = [mean for _, mean in self.recent], least_gain * (self.best_before - self.first)
        early, late = means[: len(means) // 2], means[len(means) // 2 :]
        return max(means) <= self.best_before + margin and statistics.median(late) <= statistics.median(early) + margin
