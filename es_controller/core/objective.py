"""The Objective interface: the metrics of a candidate's episodes in, its fitness out."""

from typing import Protocol

import numpy as np

from es_controller.core.metrics import Metrics


class Objective(Protocol):
    def fitness(self, metrics: Metrics) -> np.ndarray:
        """From arrays of shape (candidates, episodes). Higher is better, and NaN marks a candidate that has none."""
