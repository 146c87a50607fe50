"""The constraints of `minimize`, through pycma's augmented Lagrangian (Atamna, Auger and Hansen 2016)."""

import warnings
from typing import Any

import numpy as np

from es_controller.search.pycma import import_cma

# pycma can save it only as a pickle. These attributes are its state, together with the two histories.
_ATTRIBUTES = ("lam", "mu", "_initialized", "count", "f", "g", "count_g_in_penalized_domain")


class Lagrangian:
    def __init__(self, dimensions: int) -> None:
        class Silent(import_cma().constraints_handler.AugmentedLagrangian):  # type: ignore[misc]
            def _init_(self) -> None:
                self.logging = 0  # or it would write files

        self._own = Silent(dimensions)

    def penalised(self, values: np.ndarray, constraints: np.ndarray) -> np.ndarray:
        """Of a generation, which has a row of constraints for each candidate. The penalties then adapt to it."""
        own, is_valid = self._own, np.isfinite(values) & np.isfinite(constraints).all(axis=1)
        violations = np.maximum(constraints, 0).sum(axis=1)
        if not is_valid.any():  # f may have no value outside, and only the way inside is known
            return violations
        if not np.subtract(*np.quantile(values[is_valid], [0.75, 0.25])) and own.lam is None:
            return values + violations  # no weight can be derived from that
        penalised = np.full(len(values), np.nan)
        with warnings.catch_warnings(action="ignore"):
            if not own.is_initialized:
                own.set_coefficients(values[is_valid], constraints[is_valid])
            penalised[is_valid] = values[is_valid] + [sum(own(row)) for row in constraints[is_valid]]
            if np.isfinite(penalised).any():
                own.update(values[best := np.nanargmin(penalised)], constraints[best])
        return penalised

    def state(self) -> dict[str, Any]:
        own = self._own
        state = {name: np.asarray(getattr(own, name)).tolist() for name in _ATTRIBUTES}
        changes = list(own.count_mu_last_same_changes.same_changes or ())
        return state | {"history": np.array(list(own.g_history)).tolist(), "changes": changes}

    def restore(self, state: dict[str, Any]) -> None:
        own = self._own
        for name in _ATTRIBUTES:
            is_an_array = isinstance(state[name], list) or name == "_initialized"
            setattr(own, name, np.array(state[name]) if is_an_array else state[name])
        own.g_history.extend(np.array(state["history"]))
        own.count_mu_last_same_changes.same_changes = list(state["changes"]) or None
