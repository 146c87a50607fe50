"""The parameter vectors of a generation: a matrix with a row each, or a recipe from which any rank makes its own."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from es_controller.core.search_space import SearchSpace


@dataclass(frozen=True)
class Perturbations:
    """Gaussian steps from a mean. With `antithetic`, candidates 2k and 2k + 1 take opposite steps."""

    mean: np.ndarray
    scale: np.ndarray | float
    seed: int
    count: int
    antithetic: bool
    space: SearchSpace | None = None  # if the candidates are to be a model's parameters

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, candidate: int) -> np.ndarray:
        values = self.mean + self.scale * self.noise(candidate)
        return self.space.params_of(values) if self.space else values

    def within(self, space: SearchSpace) -> "Perturbations":
        """The recipe for the parameters that these values stand for."""
        if space.sources is not None:
            return replace(self, space=space)
        gains = space.gains
        return self if (gains == 1).all() else replace(self, mean=self.mean * gains, scale=self.scale * gains)

    def noise(self, candidate: int) -> np.ndarray:
        direction, mirrored = divmod(candidate, 2) if self.antithetic else (candidate, 0)
        noise = _direction(direction, self.seed, len(self.mean))
        return -noise if mirrored else noise

    def all_noise(self) -> np.ndarray:
        """(candidates, parameters), in float32."""
        noise = np.empty((self.count, len(self.mean)), np.float32)
        for candidate in range(self.count):
            noise[candidate] = self.noise(candidate)
        return noise


@functools.lru_cache(1)  # the second of a pair usually comes next
def _direction(number: int, seed: int, size: int) -> np.ndarray:
    noise = np.random.default_rng([number, seed]).standard_normal(size, np.float32)
    noise.flags.writeable = False
    return noise


Candidates = np.ndarray | Perturbations


def rows_of(candidates: Candidates | Mapping[int, np.ndarray], numbers: range) -> np.ndarray:
    if isinstance(candidates, np.ndarray):
        return candidates[numbers.start : numbers.stop]
    return np.array([candidates[number] for number in numbers])
