"""A policy ready to act."""

from typing import Any

import numpy as np

from es_controller.policies.actions import decoder, output_table
from es_controller.policies.architecture import Architecture
from es_controller.policies.network import forward, new_activity
from es_controller.policies.observations import Encoder


class Network:
    """The working memory of one architecture. Parameters and normaliser are handed in with each call."""

    def __init__(self, architecture: Architecture) -> None:
        self.sizes = np.array(architecture.sizes, np.int64)
        self.recurrent = architecture.recurrent
        self.output_table = output_table(architecture.actions)
        self.activity = new_activity(architecture.sizes)
        self.outputs = np.zeros(self.sizes[-1], np.float32)
        self.encoder = Encoder(architecture.observations)
        self._action = decoder(architecture.actions, self.outputs)

    def reset(self) -> None:
        self.activity[:] = 0

    def act(self, params: np.ndarray, normaliser: np.ndarray, observation: Any) -> Any:
        """The action, or None if the observation or the parameters are not finite."""
        features = self.encoder.encode(observation)
        finite = forward(
            params, self.sizes, self.recurrent, normaliser, self.output_table, features, self.activity, self.outputs
        )
        return self._action() if finite else None


class Policy:
    """A trained controller, as `load_policy` returns it."""

    def __init__(self, architecture: Architecture, params: np.ndarray, normaliser: np.ndarray) -> None:
        self._architecture = architecture
        self._params = np.array(params, np.float32)
        self._normaliser = np.array(normaliser, np.float32)
        self._network = Network(architecture)

    @property
    def params(self) -> np.ndarray:
        """The flat parameter vector."""
        return self._params

    def reset(self) -> None:
        """Forget the last episode. Call it before each new one."""
        self._network.reset()

    def act(self, observation: Any) -> Any:
        """The action for a raw observation of the environment."""
        action = self._network.act(self._params, self._normaliser, observation)
        if action is None:
            raise ValueError("the observation holds NaN, infinity or values too large for the policy")
        return action

    def __reduce__(self) -> tuple:
        # The network's arrays are views of each other, which a copy would sever.
        return Policy, (self._architecture, self._params, self._normaliser)

    def __repr__(self) -> str:
        return f"<Policy: {self._architecture}>"
