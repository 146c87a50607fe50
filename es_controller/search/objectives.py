"""What a search can be asked to make large."""

from dataclasses import dataclass

import numpy as np

from es_controller.core.metrics import AIDED_RETURN, Metrics


@dataclass(frozen=True)
class Mean:
    """Validation has no aids, so there the aided return is the return."""

    metric: str = AIDED_RETURN

    def fitness(self, metrics: Metrics) -> np.ndarray:
        values = metrics[self.metric]
        return values.sum(axis=1) / values.shape[1]
