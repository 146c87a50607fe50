"""Running statistics of the features, and the table of means and scales that a policy applies."""

import numpy as np

from es_controller.policies.forward import INVERSE_STD, MEAN, SUM, SUM_OF_SQUARES
from es_controller.policies.nesting import Description
from es_controller.policies.observations import feature_slices

_IMAGE_NOISE = 2 / 255  # of the range of levels: a block that hardly changes is not amplified beyond this
_CONSTANT = 1e-12  # variance, relative to the squared mean, that is only rounding


def identity_table(features: int) -> np.ndarray:
    return np.repeat(np.array([[0], [1]], np.float32), features, axis=1)


def normaliser_table(
    inputs: Description, ignored: tuple[int, ...], sums: np.ndarray, count: int, variance_floor: float
) -> np.ndarray:
    """(2, features): what to subtract, then what to multiply by."""
    mean = sums[SUM] / max(count, 1)
    variance = sums[SUM_OF_SQUARES] / max(count, 1) - mean**2
    for _, leaf, place in feature_slices(inputs):
        if leaf["kind"] == "choice" or leaf.get("raw"):
            mean[place], variance[place] = 0, 1
        elif leaf["kind"] == "image":
            low, high = leaf["levels"]
            if not count:
                mean[place], variance[place] = (low + high) / 2, ((high - low) / 4) ** 2
            variance[place] = np.maximum(variance[place], ((high - low) * _IMAGE_NOISE) ** 2)
        else:
            # A feature that has not moved yet would otherwise swamp the policy when it first does.
            variance[place] = np.where(variance[place] > _CONSTANT * mean[place] ** 2, variance[place], 1)
    table = np.empty(sums.shape, np.float32)
    table[MEAN], table[INVERSE_STD] = mean, np.maximum(variance, variance_floor) ** -0.5
    table[INVERSE_STD, list(ignored)] = 0
    return table
