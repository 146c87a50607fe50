"""A torch module of the user's as a model. It gets the normalised features, and we map its outputs to actions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from es_controller.core.model import Model, NotFiniteError
from es_controller.policies.actions import decoder, output_table, outputs_from_sums, rule_out
from es_controller.policies.architecture import Spaces
from es_controller.policies.fixed_arrays import seeded
from es_controller.policies.forward import INVERSE_STD, MEAN
from es_controller.policies.normaliser import identity_table
from es_controller.policies.observations import Encoder
from es_controller.support.boundary import MistakeError, place_of


class TorchModel(Model):
    """Its parameters are those that require a gradient. All else is as it was made, or as it was stored."""

    def __init__(self, make: Callable[[], torch.nn.Module], spaces: Spaces, source: Any) -> None:
        """`source` is the user's function, for messages."""
        self._make, self._source = make, source
        self.theirs = self._module = self._seeded(0)
        self._weights = self._gather_weights()
        self.size = len(self._weights)
        self._encoder, self._table = Encoder(spaces.observations), output_table(spaces.actions)
        self.outputs = np.zeros(self._table.shape[1], np.float32)
        self._actions, self._action = spaces.actions, decoder(spaces.actions, self.outputs)
        self._input_shape = self._shape_that_fits(len(self._encoder.features))
        self._params_in_use: np.ndarray | None = None
        self._mask: Any = None
        self.use_normaliser(identity_table(len(self._encoder.features)))

    def initial(self, rng: np.random.Generator) -> np.ndarray:
        """The module's own initialisation, as a deep network learns nothing from zeros."""
        return torch.nn.utils.parameters_to_vector(_trained(self._seeded(int(rng.integers(2**63))))).detach().numpy()

    def use_normaliser(self, table: np.ndarray, sums: np.ndarray | None = None) -> None:
        self._normaliser, self._sums = table, sums

    def note_mask(self, mask: Any) -> None:
        self._mask = mask

    def reset(self) -> None:
        self._params_in_use = None
        _reset(self._module)

    def act(self, params: np.ndarray, observation: Any) -> Any:
        if params is not self._params_in_use:
            self._weights[:], self._params_in_use = params, params
        features = self._encoder.encode(observation)
        # A new array at each step, as the module may keep it.
        inputs = ((features - self._normaliser[MEAN]) * self._normaliser[INVERSE_STD]).astype(np.float32)
        with torch.no_grad():
            sums = self._module(torch.from_numpy(inputs).reshape(self._input_shape)).numpy().ravel()
        if not np.isfinite(sums).all():
            raise NotFiniteError(f"the module gave NaN or infinity ({place_of(self._source)})")
        if self._sums is not None:
            self._sums += features, np.square(features, dtype=np.float64)
        self.outputs[:] = outputs_from_sums(self._table, sums)
        if self._mask is not None:
            rule_out(self._actions, self.outputs, self._mask)
        return self._action()

    def _seeded(self, seed: int) -> torch.nn.Module:
        with seeded(seed):
            return self._make().float().cpu().eval()

    def _gather_weights(self) -> np.ndarray:
        """One array of which the module's parameters are views."""
        if not (parameters := _trained(self._module)):
            raise MistakeError("The module has no parameters to train", self._source)
        flat = torch.nn.utils.parameters_to_vector(parameters).detach()
        torch.nn.utils.vector_to_parameters(flat, parameters)
        return flat.numpy()

    def _shape_that_fits(self, features: int) -> torch.Size:
        """The features are a vector. Layers such as Flatten need a batch axis before it."""

        def tried(inputs: torch.Tensor) -> tuple[torch.Size, Any]:
            _reset(spare := self._seeded(0))  # so that no trial leaves a trace in the real one
            return inputs.shape, spare(inputs)

        vector = torch.zeros(features)
        with torch.no_grad():
            try:
                shape, result = tried(vector)
            except (RuntimeError, IndexError, ValueError):
                try:
                    shape, result = tried(vector[None])
                except (RuntimeError, IndexError, ValueError) as error:
                    raise MistakeError(
                        f"The module fails on its {len(vector)} features: {error}", self._source
                    ) from None
        if not isinstance(result, torch.Tensor) or result.numel() != len(self.outputs):
            found = f"shape {tuple(result.shape)}" if isinstance(result, torch.Tensor) else f"a {type(result).__name__}"
            raise MistakeError(f"The module must give {len(self.outputs)} outputs, but gives {found}", self._source)
        return shape


def _reset(module: torch.nn.Module) -> None:
    if callable(reset := getattr(module, "reset", None)):
        reset()


def _trained(module: torch.nn.Module) -> list[torch.nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]
