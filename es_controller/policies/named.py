"""Models that `--model` names: a `Model`, a `CompiledModel`, or a function that returns a torch module."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.config.options import read_value
from es_controller.config.settings import PolicySettings
from es_controller.config.values import choice, name_or_code, whole
from es_controller.core.controller import Controller
from es_controller.core.environment import Environment
from es_controller.core.model import CompiledModel, Model
from es_controller.core.parameters import Choice, Parameters, Real
from es_controller.errors import UsageError
from es_controller.kernels.users_code import call_from_python
from es_controller.policies import fixed_arrays
from es_controller.policies.architecture import Architecture, HasSpaces, Spaces, Viewer
from es_controller.policies.checked import CheckedModel
from es_controller.policies.compiled_controller import CompiledController
from es_controller.policies.compiled_model import CompiledControl
from es_controller.policies.family import ModelFamily, NetworkHints
from es_controller.policies.model_controller import ModelController
from es_controller.policies.nesting import Description
from es_controller.policies.normaliser import normaliser_table
from es_controller.policies.observations import block_viewer, describe_reading, feature_count
from es_controller.policies.spaces import space_as_data, space_from_data
from es_controller.support.boundary import MistakeError, refusing_mistakes
from es_controller.support.code import Code
from es_controller.support.registry import named_classes_in

_FIXED = "fixed."  # before the name of such an array in a file


@functools.cache
def named_models() -> dict[str, type[Model]]:
    return named_classes_in(__package__, Model)


@dataclass(frozen=True)
class NamedArchitecture(Architecture):
    model: str  # one of `named_models`, or a `Code`
    size: int
    observation_space: Description
    action_space: Description
    on_features: bool = False  # a torch module
    fixed: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict, compare=False, repr=False)
    named: Parameters | None = None
    is_compiled: bool = False  # a `CompiledModel`, and not `in_python`
    ignored: tuple[int, ...] = ()  # features that a `CompiledModel` sees as zero
    least_size: int = 1

    @property
    def parameters(self) -> Parameters | None:
        return self.named

    @property
    def runs_on_simulators(self) -> bool:
        return self.is_compiled

    @property
    def users_code(self) -> Code | None:
        return self.model if isinstance(self.model, Code) else None

    def with_code(self, model: str) -> "NamedArchitecture":
        architecture = dataclasses.replace(self, model=model)
        with refusing_mistakes(f"The model {architecture.label}"):
            built = architecture.build()
        return architecture.as_declared_by(built)

    def as_declared_by(self, model: Any) -> "NamedArchitecture":
        """Bounds and starts may have changed. Options are the user's objects, so only the model holds them."""
        named = (named := getattr(model, "named", None)) and Parameters(named.declared)
        is_compiled = isinstance(model, CompiledControl) and not model.theirs.in_python
        return dataclasses.replace(self, size=model.size, named=named, is_compiled=is_compiled)

    def build(self) -> Model:
        model = self.build_any_size()
        now, then = (each or Parameters({}) for each in (getattr(model, "named", None), self.named))
        if difference := now.difference_from(then, in_meaning_only=True):
            raise UsageError(f"The parameters of {self.label} are not those that were trained: {difference}.")
        if model.size != self.size or isinstance(model, CheckedModel | CompiledControl) == self.on_features:
            raise UsageError(
                f"The model {self.label} has {model.size:,} parameters now, and does not fit these {self.size:,}."
            )
        fixed_arrays.restore(model.theirs, self.fixed)
        return model

    def controller(self, environment: Environment) -> Controller:
        model: Any = self.build()
        if environment.on_arrays:
            return CompiledController(model, environment)
        if self.is_compiled:  # so that no episode waits for the compiler
            _ = model.code, call_from_python()
        return ModelController(model, environment, tells_reward=False)

    def arrays(self) -> dict[str, np.ndarray]:
        return {_FIXED + name: array for name, array in self.fixed.items()}

    def build_any_size(self) -> Any:
        source, make = _find(self.model)
        observation_space, action_space = space_from_data(self.observation_space), space_from_data(self.action_space)
        if isinstance(source, type) and (missing := sorted(getattr(source, "__abstractmethods__", ()))):
            raise MistakeError(f"{source.__name__} has no method {missing[0]}", source)
        with fixed_arrays.seeded(0):
            theirs = make(observation_space, action_space)
        if isinstance(theirs, CompiledModel):
            return CompiledControl(theirs, self._parameters_of(theirs), self.spaces, self.ignored)
        if not _is_torch_module(theirs):
            has_names = isinstance(declared := getattr(theirs, "parameters", None), Mapping) and (
                not hasattr(theirs, "size") or any(isinstance(each, Real | Choice) for each in declared.values())
            )
            return CheckedModel(
                theirs, action_space, self._parameters_of(theirs) if has_names else None, self.least_size
            )
        from es_controller.policies.torch_model import TorchModel

        return TorchModel(functools.partial(make, observation_space, action_space), self.spaces, source)

    def _parameters_of(self, theirs: Any) -> Parameters:
        named = Parameters.of(getattr(theirs, "parameters", None))
        is_alike = self.named and self.named.declared.keys() == named.declared.keys()
        return named.in_the_order_of(self.named) if self.named and is_alike else named

    @property
    def parameter_count(self) -> int:
        return self.size

    @property
    def feature_count(self) -> int:
        return feature_count(self.observations) if self.on_features else 0

    @property
    def label(self) -> str:
        return self.model.short if isinstance(self.model, Code) else self.model

    def normaliser(self, sums: np.ndarray, count: int, variance_floor: float) -> np.ndarray:
        if not self.on_features:
            return super().normaliser(sums, count, variance_floor)
        return normaliser_table(self.observations, (), sums, count, variance_floor)

    def describe_reading(self) -> list[str]:
        return describe_reading(self.observations) if self.on_features else []

    def viewer(self) -> Viewer | None:
        return block_viewer(self.observations, ()) if self.on_features else None

    def description(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name not in ("fixed", "least_size")}
        return plain | {"named": self.named and self.named.description()}

    def as_settings(self) -> dict[str, Any]:
        return {"model": self.model, "hidden": (), "recurrent": False, "raw": self.spaces.are_raw}


def _is_torch_module(thing: Any) -> bool:
    """Without importing torch."""
    return any(kind.__module__.startswith("torch.nn.") for kind in type(thing).__mro__)


def _find(model: str) -> tuple[Any, Callable[..., Any]]:
    """The class or function, and the way to call it."""
    if isinstance(model, Code):
        source = model.load()
        if _is_torch_module(source):  # from Python, in place of a function that makes one
            return type(source), lambda *spaces: copy.deepcopy(source)
        return source, model.with_its_arguments(source)
    if not named_models():
        raise UsageError(f"--model is {model!r}, but must name code as module:Name or file.py:Name.")
    source = named_models()[read_value("--model", choice(*named_models()), model)]
    return source, source


class NamedModels(ModelFamily):
    def is_asked_for(self, own: PolicySettings) -> bool:
        return own.model is not None

    def owns(self, description: Mapping[str, Any]) -> bool:
        return "model" in description

    def defaults(self, own: PolicySettings) -> dict[str, Any]:
        return {"hidden": ()}

    def create(
        self, env: HasSpaces, policy: PolicySettings, own: Any, hints: NetworkHints, least_size: int = 1
    ) -> NamedArchitecture:
        assert policy.model
        if policy.hidden or policy.recurrent:
            raise UsageError("--hidden and --recurrent shape our own network. Leave them out with --model.")
        as_data = space_as_data(env.observation_space), space_as_data(env.action_space)
        draft = NamedArchitecture(
            *Spaces.of(env, policy.observe_as, policy.raw),
            policy.model,
            0,
            *as_data,
            ignored=hints.ignored_features,
            least_size=least_size,
        )
        with refusing_mistakes(f"The model {draft.label}"):
            model = draft.build_any_size()
            model.initial(np.random.default_rng(0))
            make = functools.partial(_find(draft.model)[1], env.observation_space, env.action_space)
            on_features = not isinstance(model, CheckedModel | CompiledControl)
            fixed = fixed_arrays.worth_storing((lambda: make().float().cpu()) if on_features else make)
            if (architecture := draft.as_declared_by(model)).is_compiled:
                model.check_meaning()
        return dataclasses.replace(architecture, on_features=on_features, fixed=fixed)

    def read(self, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> NamedArchitecture:
        checked = {"model": name_or_code(description["model"]), "size": whole(1)(description["size"])}
        checked["named"] = description.get("named") and Parameters.read(description["named"])
        checked["ignored"] = tuple(map(whole(0), description.get("ignored", ())))
        fixed = {name.removeprefix(_FIXED): array for name, array in arrays.items() if name.startswith(_FIXED)}
        return NamedArchitecture(**{**description, **checked, "fixed": fixed})
