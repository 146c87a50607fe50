"""A policy ready to act."""

from typing import Any

import numpy as np

from es_controller.errors import UsageError
from es_controller.policies.architecture import Architecture


class Policy:
    """A trained controller, as `load_policy` returns it."""

    def __init__(self, architecture: Architecture, params: np.ndarray, normaliser: np.ndarray, masked: bool) -> None:
        self._architecture, self._masked = architecture, masked
        self._params = np.array(params, architecture.parameter_type)
        self._normaliser = np.array(normaliser, np.float32)
        self._model = architecture.build()
        self._model.use_normaliser(self._normaliser)
        self._model.reset()

    @property
    def params(self) -> np.ndarray:
        """The flat parameter vector."""
        return self._params

    @property
    def parameters(self) -> dict[str, Any] | None:
        """By name and in your own units, if the model names them."""
        return named.values(self._params) if (named := getattr(self._model, "named", None)) else None

    def reset(self) -> None:
        """Forget the last episode. Call it before each new one."""
        self._model.reset()

    def act(self, observation: Any, reward: float | None = None, *, mask: Any = None) -> Any:
        """The action for a raw observation. With a `mask`, such as `info["action_mask"]`, it is one that this allows.

        Only some imported policies read the `reward` that came with the observation.
        """
        self._check_the_mask(mask)
        if reward is None and self._architecture.reads_reward:
            raise UsageError("This policy reads the last reward. Pass it, or 0 at first: act(observation, reward).")
        self._model.note_mask(mask)
        self._model.note_reward(reward or 0.0)
        return self._model.act(self._params, observation)

    def _check_the_mask(self, mask: Any) -> None:
        if self._masked and mask is None:
            raise UsageError("This policy was trained with an action mask. Pass it: act(observation, mask=mask).")

    def __repr__(self) -> str:
        return f"<Policy: {self._architecture}>"
