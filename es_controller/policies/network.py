"""Our own model: linear, an MLP or recurrent, on normalised features. The only file that knows its layers' shapes."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.config.settings import PolicySettings
from es_controller.config.values import layers, whole
from es_controller.core.controller import Controller
from es_controller.core.environment import Environment
from es_controller.core.model import Model, NotFiniteError
from es_controller.core.search_space import SearchSpace
from es_controller.errors import UsageError
from es_controller.kernels.jit import for_types_of
from es_controller.policies.actions import decoder, output_count, output_table, rule_out
from es_controller.policies.architecture import Architecture, HasSpaces, Spaces, Viewer
from es_controller.policies.family import ModelFamily, NetworkHints, Symmetry
from es_controller.policies.forward import Wiring, add_to_sums, forward, new_activity
from es_controller.policies.nesting import Description
from es_controller.policies.network_controller import NetworkController
from es_controller.policies.normaliser import identity_table, normaliser_table
from es_controller.policies.observations import Encoder, FeatureSource, block_viewer, describe_reading, feature_count


@dataclass(frozen=True)
class NetworkArchitecture(Architecture):
    hidden: tuple[int, ...] = ()
    recurrent: bool = False
    ignored: tuple[int, ...] = ()  # features that the normaliser turns to zero

    def __post_init__(self) -> None:
        if self.recurrent and not self.hidden:
            raise UsageError("A recurrent policy needs a hidden layer: give --hidden a size.")

    def build(self) -> "Network":
        return Network(self)

    # Where the features come from. A subclass may put something else in front of the layers.

    @property
    def inputs(self) -> Description:
        """What the features stand for."""
        return self.observations

    def feature_source(self, outputs: np.ndarray) -> FeatureSource:
        """`outputs` is where the network leaves its own at each step."""
        return Encoder(self.observations)

    def describe_reading(self) -> list[str]:
        return describe_reading(self.observations)

    def viewer(self) -> Viewer | None:
        return block_viewer(self.observations, self.ignored)

    # The layers.

    @property
    def feature_count(self) -> int:
        return feature_count(self.inputs)

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.feature_count, *self.hidden, output_count(self.actions))

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """(outputs, inputs) of each matrix. A recurrent first layer also reads its own last values."""
        shapes = [(outputs, inputs) for inputs, outputs in itertools.pairwise(self.sizes)]
        if self.recurrent:
            shapes[0] = (shapes[0][0], sum(shapes[0]))
        return shapes

    @property
    def parameter_count(self) -> int:
        return sum(outputs * (inputs + 1) for outputs, inputs in self.shapes)

    def split(self, params: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The matrix and the biases of each layer, as views."""
        parts = []
        for outputs, inputs in self.shapes:
            matrix, biases, params = np.split(params, [outputs * inputs, outputs * (inputs + 1)])
            parts.append((matrix.reshape(outputs, inputs), biases))
        return parts

    def mirror_image(self, symmetry: Symmetry) -> tuple[np.ndarray, np.ndarray]:
        """For each parameter, its twin and a sign. Each hidden unit has a twin that sees the mirrored input."""
        twins, signs = np.arange(self.parameter_count), np.ones(self.parameter_count)
        of_inputs = np.array(symmetry.twins)
        for layer, (matrix, biases) in enumerate(self.split(twins)):
            of_units = np.arange(len(biases))[:: -1 if layer < len(self.hidden) else 1]
            if symmetry.action_twins and layer == len(self.hidden):
                of_units = np.array(symmetry.action_twins)
            if self.recurrent and layer == 0:
                of_inputs = np.concatenate([of_inputs, len(of_inputs) + of_units])
            matrix[...], biases[...], of_inputs = matrix[of_units][:, of_inputs], biases[of_units], of_units
        for part in self.split(signs)[-1]:
            part[list(symmetry.negated_actions)] = -1
        self.split(signs)[0][0][:, list(symmetry.negated_features)] *= -1
        return twins, signs

    def wiring(self) -> Wiring:
        return Wiring(np.array(self.sizes, np.int64), self.recurrent, output_table(self.actions))

    def normaliser(self, sums: np.ndarray, count: int, variance_floor: float) -> np.ndarray:
        return normaliser_table(self.inputs, self.ignored, sums, count, variance_floor)

    def compile(self) -> None:
        self.build().compile()

    def controller(self, environment: Environment) -> Controller:
        if not environment.on_arrays:
            return super().controller(environment)
        return NetworkController(self.wiring(), self.parameter_count, environment)

    def description(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("observations", "actions", "hidden", "recurrent", "ignored")}

    def as_settings(self) -> dict[str, Any]:
        return {"model": None, "hidden": self.hidden, "recurrent": self.recurrent, "raw": self.spaces.are_raw}

    @property
    def label(self) -> str:
        kind = "recurrent" if self.recurrent else "MLP" if self.hidden else "linear"
        return f"{kind} {'-'.join(map(str, self.sizes))}"


class Network(Model):
    def __init__(self, architecture: NetworkArchitecture) -> None:
        self.size = architecture.parameter_count
        self.outputs = np.zeros(architecture.sizes[-1], np.float32)
        self._source = architecture.feature_source(self.outputs)
        self.features, self._plain_shape = self._source.features, self._source.plain_shape
        self._wiring, self._activity = architecture.wiring(), new_activity(architecture.sizes)
        self._action = decoder(architecture.actions, self.outputs)
        self._actions, self._mask = architecture.actions, None
        self._params_in_use: np.ndarray | None = None
        self._forward: Callable[..., bool] | None = None
        self._normaliser = np.array(identity_table(architecture.feature_count), np.float32)
        self._sums: np.ndarray | None = None

    def use_normaliser(self, table: np.ndarray, sums: np.ndarray | None = None) -> None:
        self._normaliser[...], self._sums = table, sums

    def note_reward(self, reward: float) -> None:
        self._source.note_reward(reward)

    def note_mask(self, mask: Any) -> None:
        self._mask = mask

    def reset(self) -> None:
        self._activity.fill(0)
        self._source.reset()

    def act(self, params: np.ndarray, observation: Any) -> Any:
        if params is not self._params_in_use:
            self._use(params)
        if type(observation) is np.ndarray and observation.shape == self._plain_shape:  # the usual case, at less cost
            self.features[...] = observation
        else:
            self._source.encode(observation)
        if not self._forward(*self._arguments):  # type: ignore[misc]
            raise NotFiniteError("the observation holds NaN, infinity or values too large for the policy")
        if self._sums is not None:
            add_to_sums(self._sums, self.features)
        if self._mask is not None:
            rule_out(self._actions, self.outputs, self._mask)
        return self._action()

    def compile(self) -> None:
        self._use(np.zeros(self.size, np.float32))
        add_to_sums(np.zeros(self._normaliser.shape), self.features)

    def _use(self, params: np.ndarray) -> None:
        """The kernel checks neither types nor sizes."""
        checked = np.asarray(params, np.float32, order="C").reshape(self.size)
        checked = checked if checked.flags.writeable else checked.copy()
        self._arguments = self._wiring, checked, self._normaliser, self.features, self._activity, self.outputs
        self._forward = self._forward or for_types_of(forward, self._arguments)
        self._params_in_use = params


class Networks(ModelFamily):
    def is_asked_for(self, own: Any) -> bool:
        return True

    def owns(self, description: Mapping[str, Any]) -> bool:
        return True

    def create(self, env: HasSpaces, policy: PolicySettings, own: Any, hints: NetworkHints) -> NetworkArchitecture:
        spaces = hinted_spaces(env, hints, policy.observe_as, policy.raw)
        return NetworkArchitecture(*spaces, policy.hidden, policy.recurrent, hints.ignored_features)

    def read(self, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> NetworkArchitecture:
        return NetworkArchitecture(
            description["observations"],
            description["actions"],
            layers(description["hidden"]),
            bool(description["recurrent"]),
            tuple(map(whole(0), description["ignored"])),
        )

    def for_training(
        self, architecture: NetworkArchitecture, params: np.ndarray, normaliser: np.ndarray, hints: NetworkHints
    ) -> tuple[Architecture, np.ndarray, np.ndarray]:
        """Features that the policy had to ignore, but that this run has, come back with weights of zero."""
        woken = [feature for feature in architecture.ignored if feature not in hints.ignored_features]
        if not woken:
            return architecture, params, normaliser
        still_ignored = tuple(feature for feature in architecture.ignored if feature not in woken)
        architecture = dataclasses.replace(architecture, ignored=still_ignored)
        params, normaliser = params.copy(), normaliser.copy()
        architecture.split(params)[0][0][:, woken] = 0
        normaliser[:, woken] = architecture.normaliser(np.zeros(normaliser.shape), 0, 0.0)[:, woken]
        return architecture, params, normaliser

    def search_space(
        self, architecture: NetworkArchitecture, policy: PolicySettings, hints: NetworkHints
    ) -> SearchSpace:
        gains = np.ones(architecture.parameter_count)
        by_layer = architecture.split(gains)
        for feature, gain in hints.feature_gains.items():
            by_layer[0][0][:, feature] = gain
        if architecture.hidden:
            for part in by_layer[-1]:
                part[...] = policy.output_gain
        if not (policy.symmetric and hints.symmetry and architecture.actions["kind"] == "box"):
            return SearchSpace(gains)
        twins, signs = architecture.mirror_image(hints.symmetry)
        own = np.arange(len(twins))
        sources = np.unique(np.minimum(own, twins), return_inverse=True)[1]
        return SearchSpace(np.where(twins < own, signs * gains[twins], gains), sources.astype(np.int32))


def hinted_spaces(env: HasSpaces, hints: NetworkHints, observe_as: str, raw: bool = False) -> Spaces:
    spaces = Spaces.of(env, observe_as, raw)
    if hints.one_sided_actions and spaces.actions["kind"] == "box":
        spaces.actions["one_sided"] = list(hints.one_sided_actions)
    return spaces
