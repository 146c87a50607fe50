"""Mania, Guy and Recht 2018, "Simple random search provides a competitive approach to reinforcement learning"."""

import numpy as np

from es_controller.optimizers.base import GaussianSearch


class Ars(GaussianSearch):
    """Version V2-t: steps along the better half of the directions, scaled by the spread of their returns."""

    uses = ("sigma_decay", "retrain", "learning_rate", "learning_rate_decay")
    always_antithetic = True

    def _update(self, noise: np.ndarray, scores: np.ndarray) -> None:
        pairs = scores[: len(scores) // 2 * 2].reshape(-1, 2)
        best = np.argsort(-pairs.max(axis=1), kind="stable")[: max(len(pairs) // 2, 1)]
        if spread := pairs[best].std():
            direction = (pairs[best, 0] - pairs[best, 1]) @ noise[2 * best]
            self.mean = self.mean + self._learning_rate / (len(best) * spread) * direction
