"""A policy ready to act."""

from typing import Any

import numpy as np

from es_controller.policies.architecture import Architecture


class Policy:
    """A trained controller, as `load_policy` returns it."""

    def __init__(self, architecture: Architecture, params: np.ndarray, normaliser: np.ndarray) -> None:
        self._architecture = architecture
        self._params = np.array(params, np.float32)
        self._normaliser = np.array(normaliser, np.float32)
        self._model = architecture.build()
        self._model.use_normaliser(self._normaliser)
        self._model.reset()

    @property
    def params(self) -> np.ndarray:
        """The flat parameter vector."""
        return self._params

    def reset(self) -> None:
        """Forget the last episode. Call it before each new one."""
        self._model.reset()

    def act(self, observation: Any, reward: float = 0.0, *, mask: Any = None) -> Any:
        """The action for a raw observation. With a `mask`, such as `info["action_mask"]`, it is one that this allows.

        Only some imported policies read the `reward` that came with the observation.
        """
        self._model.note_mask(mask)
        self._model.note_reward(reward)
        return self._model.act(self._params, observation)

    def __reduce__(self) -> tuple:
        # A model's arrays may be views of each other, which a copy would sever.
        return Policy, (self._architecture, self._params, self._normaliser)

    def __repr__(self) -> str:
        return f"<Policy: {self._architecture}>"
