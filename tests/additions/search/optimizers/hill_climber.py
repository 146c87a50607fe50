"""A new optimizer, for test_extending.py."""

import numpy as np

from es_controller.search.optimizers.base import GaussianSearch


class HillClimber(GaussianSearch):
    """Moves to the best candidate, or to the mean of those that tie for that."""

    name = "hill-climber"

    def _update(self, noise, fitness):
        self.mean = self.mean + self.sigma * np.mean(noise[fitness == fitness.max()], axis=0)
