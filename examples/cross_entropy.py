"""An optimizer of your own: es-train CartPole-v1 --optimizer examples/cross_entropy.py:CrossEntropy"""

import numpy as np

import es_controller as es


class CrossEntropy(es.Optimizer):
    """Fits a normal distribution to the best quarter of each generation."""

    def __init__(self, mean, sigma, population):
        self.mean, self.spread, self.population = mean, np.full(len(mean), sigma), population

    def ask(self, rng):
        self.candidates = rng.normal(self.mean, self.spread, (self.population, len(self.mean)))
        return self.candidates

    def tell(self, fitness):
        best = self.candidates[np.argsort(-fitness, kind="stable")[: max(self.population // 4, 2)]]
        self.spread = np.sqrt(np.mean((best - self.mean) ** 2, axis=0))
        self.mean = best.mean(axis=0)

    def state(self):
        return {"mean": self.mean, "spread": self.spread}

    def restore(self, state):
        self.mean, self.spread = state["mean"], state["spread"]
