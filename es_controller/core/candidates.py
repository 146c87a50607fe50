"""The parameter vectors of a generation: a matrix with a row each, or a recipe from which any rank makes its own."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Perturbations:
    """Gaussian steps from a mean. With `antithetic`, candidates 2k and 2k + 1 take opposite steps."""

    mean: np.ndarray
    scale: np.ndarray | float
    seed: int
    count: int
    antithetic: bool

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, candidate: int) -> np.ndarray:
        return self.mean + self.scale * self.noise(candidate)

    def scaled(self, gains: np.ndarray) -> "Perturbations":
        return self if (gains == 1).all() else replace(self, mean=self.mean * gains, scale=self.scale * gains)

    def noise(self, candidate: int) -> np.ndarray:
        direction, mirrored = divmod(candidate, 2) if self.antithetic else (candidate, 0)
        noise = np.random.default_rng([direction, self.seed]).standard_normal(len(self.mean), np.float32)
        return -noise if mirrored else noise

    def all_noise(self) -> np.ndarray:
        """(candidates, parameters), in float32: rank 0 makes it while all others wait."""
        noise = np.empty((self.count, len(self.mean)), np.float32)
        for candidate in range(self.count):
            noise[candidate] = -noise[candidate - 1] if self.antithetic and candidate % 2 else self.noise(candidate)
        return noise


Candidates = np.ndarray | Perturbations
