"""A genetic algorithm: truncation selection and elitism as in Such et al. 2017, with uniform crossover."""

import math

import numpy as np

from es_controller.search.optimizers.base import DecayingSearch

_ELITE_SHARE = 0.1


class GeneticAlgorithm(DecayingSearch):
    """The elite compete again in each generation, so a lucky score does not last. `mean` is the best of them."""

    name = "ga"
    saved = (*DecayingSearch.saved, "elite")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.elite = self.mean[None].copy()

    def ask(self, rng: np.random.Generator) -> np.ndarray:
        shape = (self.population - len(self.elite), len(self.mean))
        mothers, fathers = rng.integers(len(self.elite), size=(2, shape[0]))
        children = np.where(rng.random(shape) < 0.5, self.elite[mothers], self.elite[fathers])
        # Children first: on a tie they win, and the search drifts across a plateau.
        self._asked = np.vstack([children + self.sigma * rng.standard_normal(shape), self.elite])
        return self._asked

    def tell(self, fitness: np.ndarray) -> None:
        order = np.argsort(-fitness, kind="stable")
        self.elite = self._asked[order[: math.ceil(_ELITE_SHARE * len(order))]]
        self.mean = self.elite[0]
        self._decay_sigma()
