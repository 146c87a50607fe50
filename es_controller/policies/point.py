"""What `minimize` searches for: a plain vector, which takes the place of a policy in the run folder."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.config.settings import PolicySettings
from es_controller.core.model import Model
from es_controller.errors import UsageError
from es_controller.policies.architecture import Architecture, HasSpaces
from es_controller.policies.family import ModelFamily, NetworkHints

_NO_POLICY = "This is a run of minimize, which has a point and no policy. Its summary.json has x."


@dataclass(frozen=True, eq=False)
class Point(Architecture):
    x0: np.ndarray
    low: np.ndarray
    high: np.ndarray

    parameter_type = np.float64

    @property
    def file_version(self) -> int:
        return 3

    @property
    def spaces(self) -> Any:
        raise UsageError(_NO_POLICY)

    def build(self) -> Model:
        raise UsageError(_NO_POLICY)

    @property
    def parameter_count(self) -> int:
        return len(self.x0)

    @property
    def label(self) -> str:
        return "a point within bounds" if np.isfinite([self.low, self.high]).any() else "a point"

    def description(self) -> dict[str, Any]:
        return {"point": hashlib.sha256(np.array(list(self.arrays().values())).tobytes()).hexdigest()}

    def arrays(self) -> dict[str, np.ndarray]:
        return {"x0": self.x0, "low": self.low, "high": self.high}


class Points(ModelFamily):
    def is_asked_for(self, own: Any) -> bool:
        return False

    def create(self, env: HasSpaces, policy: PolicySettings, own: Any, hints: NetworkHints) -> Architecture:
        raise UsageError(_NO_POLICY)

    def owns(self, description: Mapping[str, Any]) -> bool:
        return "point" in description

    def read(self, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Point:
        if "x0" not in arrays:
            raise UsageError("This is a run of minimize. To resume it, call minimize again with resume=True.")
        return Point({}, {}, arrays["x0"], arrays["low"], arrays["high"])
