"""A CMA-ES for noisy returns: a diagonal covariance matrix, mirrored pairs, and a learning rate for the mean.

The updates are those of Hansen's "The CMA Evolution Strategy: A Tutorial", with the diagonal's learning rates and its
exponential form from Akimoto and Hansen 2020, "Diagonal Acceleration for Covariance Matrix Adaptation".
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from es_controller.search.integers import least_stds
from es_controller.search.optimizers.base import GaussianSearch, decayed_rate


@dataclass(kw_only=True)
class MirroredCma(GaussianSearch):
    """`sigma` holds the step size times the square root of the diagonal."""

    name = "mirrored-cma"
    saved: ClassVar[tuple[str, ...]] = (*GaussianSearch.saved, "sigma_path", "covariance_path")
    sigma_per_parameter = grows_at_a_restart = True
    mean_rate: float
    learning_rate_decay: float

    def __post_init__(self) -> None:
        super().__post_init__()
        mean, population = self.mean, self.population
        self.sigma_path, self.covariance_path = np.zeros(len(mean)), np.zeros(len(mean))

        # By rank, the best first. Those of the better half add up to 1, and those of the worse half to -1.
        weights = math.log((population + 1) / 2) - np.log(np.arange(1, population + 1))
        self._weights = weights / np.where(weights > 0, weights[weights > 0].sum(), -weights[weights < 0].sum())
        size, parents = len(mean), 1 / np.sum(self._weights[weights > 0] ** 2)
        self._parents = parents  # how many equally weighted ones would average as well
        self._sigma_path_rate = (parents + 2) / (size + parents + 5)
        self._damping = 1 + self._sigma_path_rate + 2 * max(math.sqrt((parents - 1) / (size + 1)) - 1, 0)
        self._rank_one_rate = 1 / (4 * (size + 1) ** 0.75 + parents / 2)
        rank_mu_share = parents + 1 / parents - 2 + population / (2 * (population + 5))
        self._rank_mu_rate = min(rank_mu_share * self._rank_one_rate, 1 - self._rank_one_rate)
        self._covariance_path_rate = math.sqrt(parents * self._rank_one_rate) / 2

    def _update(self, noise: np.ndarray, fitness: np.ndarray) -> None:
        weights, directions = self._weights_for(fitness), noise[::2]
        pair, sign = np.arange(len(fitness)) // 2, np.resize([1, -1], len(fitness))
        leads, merits = np.bincount(pair, sign * weights), np.bincount(pair, weights).astype(np.float32)
        log_change = self._rank_mu_rate / 2 * np.einsum("p,pi,pi->i", merits, directions, directions).astype(float)
        if length := float(np.linalg.norm(leads)):
            # The two of a pair partly cancel. Divided by this length, the step is standard normal under pure noise
            # however much they do, so the paths have no bias. With the usual constant, sigma would collapse.
            step = ((leads / length).astype(np.float32) @ directions).astype(float)
            rate = decayed_rate(self.mean_rate, self.learning_rate_decay, self.generations)
            self.mean = self.mean + rate / math.sqrt(self._parents) * self.sigma * step
            log_change += self._follow_the_paths(step)
        self.sigma = self.sigma * np.exp(np.clip(log_change, -1, 1))
        if self.spacing is not None:
            self.sigma = np.maximum(self.sigma, least_stds(self.spacing, self._parents))

    def _weights_for(self, fitness: np.ndarray) -> np.ndarray:
        """Candidates that tie share their weights."""
        _, level, counts = np.unique(-fitness, return_inverse=True, return_counts=True)
        return (np.add.reduceat(self._weights, np.cumsum(counts) - counts) / counts)[level]

    def _follow_the_paths(self, step: np.ndarray) -> np.ndarray:
        """Returns the change in log sigma: cumulative step-size adaptation, and the rank-one update."""
        self.sigma_path, sigma_squares = self._extended(self.sigma_path, step, self._sigma_path_rate)
        self.covariance_path, squares = self._extended(self.covariance_path, step, self._covariance_path_rate)
        of_the_step_size = self._sigma_path_rate / self._damping * (sigma_squares.mean() - 1) / 2
        return of_the_step_size + self._rank_one_rate / 2 * (squares - 1)

    def _extended(self, path: np.ndarray, step: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
        """With its squares, scaled so that they average 1 under pure noise even while the path is young."""
        path = (1 - rate) * path + math.sqrt(rate * (2 - rate)) * step
        return path, path**2 / (1 - (1 - rate) ** (2 * int(self.generations)))
