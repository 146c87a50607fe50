"""The parameter vectors of a generation: a matrix with a row each, or a recipe from which any rank makes its own."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from es_controller.core.search_space import SearchSpace

_MANY, _SHORT = 32, 1000  # candidates and parameters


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
        return self.rows(range(candidate, candidate + 1))[0]

    def rows(self, candidates: range) -> np.ndarray:
        values = self.mean + self.scale * self.noise(candidates)
        return self.space.params_of(values) if self.space else values

    def within(self, space: SearchSpace) -> "Perturbations":
        """The recipe for the parameters that these values stand for."""
        if space.sources is not None:
            return replace(self, space=space)
        gains = space.gains
        return self if (gains == 1).all() else replace(self, mean=self.mean * gains, scale=self.scale * gains)

    def noise(self, candidates: range) -> np.ndarray:
        """(candidates, parameters), in float32."""
        is_many_and_short = self.count >= _MANY and len(self.mean) <= _SHORT
        if not self.antithetic:
            return _directions(candidates, self.seed, len(self.mean), is_many_and_short)
        pairs = range(candidates.start // 2, (candidates.stop + 1) // 2)
        noise = np.repeat(_directions(pairs, self.seed, len(self.mean), is_many_and_short), 2, axis=0)
        np.negative(noise[1::2], out=noise[1::2])
        return noise[candidates.start % 2 :][: len(candidates)]

    def all_noise(self) -> np.ndarray:
        return self.noise(range(self.count))


@functools.lru_cache(1)  # the second of a pair usually comes next
def _directions(numbers: range, seed: int, size: int, is_compiled: bool) -> np.ndarray:
    noise = np.empty((len(numbers), size), np.float32)
    if is_compiled:  # numpy takes as long to seed a generator as to draw thousands of numbers
        from es_controller.kernels.directions import fill_directions

        fill_directions(noise, numbers.start, seed)
    else:
        for number, row in zip(numbers, noise, strict=True):
            np.random.default_rng([number, seed]).standard_normal(dtype=np.float32, out=row)
    noise.flags.writeable = False
    return noise


Candidates = np.ndarray | Perturbations


def rows_of(candidates: Candidates | Mapping[int, np.ndarray], numbers: range) -> np.ndarray:
    if isinstance(candidates, np.ndarray):
        return candidates[numbers.start : numbers.stop]
    if isinstance(candidates, Perturbations):
        return candidates.rows(numbers)
    return np.array([candidates[number] for number in numbers])
