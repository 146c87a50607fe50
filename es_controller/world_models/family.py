"""How controllers on a world model take part in training runs and policy files."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from es_controller.config.settings import PolicySettings
from es_controller.core.backend import Backend
from es_controller.core.search_space import SearchSpace
from es_controller.errors import UsageError
from es_controller.policies.architecture import Architecture, HasSpaces, Spaces
from es_controller.policies.family import NetworkHints
from es_controller.policies.network import Networks, hinted_spaces
from es_controller.world_models.architecture import ARRAY_PREFIX, LatentArchitecture
from es_controller.world_models.dream import Dream
from es_controller.world_models.file import KERAS_RNN, KERAS_VAE, model_from, read_world_model, write_world_model
from es_controller.world_models.model import WorldModel
from es_controller.world_models.settings import WorldModelSettings

_RUNS_COPY = "world_model.h5"
# For any task. The floor keeps the normaliser from amplifying the parts of z and h that hardly move.
_DEFAULTS = {"hidden": (), "controller_input": "zh", "variance_floor": 0.01}
_DREAM_DEFAULTS = {"temperature": 1.0, "replay": 0.0, "stall_steps": 0}


class WorldModelFamily(Networks):
    settings_group, reads_its_actions = WorldModelSettings, True

    def is_asked_for(self, own: WorldModelSettings) -> bool:
        return own.world_model is not None

    def create(self, env: HasSpaces, policy: PolicySettings, own: Any, hints: NetworkHints) -> LatentArchitecture:
        if policy.raw:
            raise UsageError("--raw is for observations as they come, but a world model stands in front of them.")
        model = _read_named(own.world_model)
        Spaces(model.observations, model.actions).check_fit(env, "The world model")
        layers, with_memory = (policy.hidden, policy.recurrent), own.controller_input != "z"
        return LatentArchitecture(
            *hinted_spaces(env, hints, "image"), *layers, world_model=model, with_memory=with_memory
        )

    def owns(self, description: Mapping[str, Any]) -> bool:
        return "world_model" in description

    def read(self, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> LatentArchitecture:
        weights = {name.removeprefix(ARRAY_PREFIX): arrays[name] for name in arrays if name.startswith(ARRAY_PREFIX)}
        return self._around(model_from(description["world_model"], weights), description)

    def defaults(self, own: WorldModelSettings) -> dict[str, Any]:
        return _DEFAULTS | _DREAM_DEFAULTS if own.dream_mode else _DEFAULTS

    def preset_variants(self, own: WorldModelSettings) -> set[str]:
        return {"on a world model", "in a dream"} if own.dream_mode else {"on a world model"}

    def check(self, own: WorldModelSettings, architecture: Architecture, task: str, resumed: bool) -> list[str]:
        model = architecture.world_model if isinstance(architecture, LatentArchitecture) else None
        if (
            own.world_model
            and not resumed
            and _read_named(own.world_model).fingerprint() != (model and model.fingerprint())
        ):
            raise UsageError(
                f"The policy given with --init was not trained on {own.world_model}. Leave out one of the two."
            )
        if own.temperature is not None and not own.dream_mode:
            raise UsageError("--temperature belongs to a dream. Add --dream_mode 1, or leave it out.")
        if model:
            if own.dream_mode and not model.can_dream:
                raise UsageError("This world model cannot dream, as it was imported without data/initial_z.npz.")
            return []
        if own.dream_mode or own.controller_input:
            needy = "--dream_mode 1" if own.dream_mode else "--controller-input"
            advice = _hint_on_old_weights() or [f"Make one with: es-world-model {task} --out FILE"]
            raise UsageError(f"{needy} needs a world model: --world-model FILE. {advice[0]}")
        return _hint_on_old_weights()

    def search_space(self, architecture: Any, policy: PolicySettings, hints: NetworkHints) -> SearchSpace:
        return super().search_space(architecture, policy, NetworkHints())  # a preset's are about the task's features

    def training_backend(self, architecture: LatentArchitecture, own: Any) -> Backend | None:
        if not own.dream_mode:
            return None
        build = functools.partial(Dream, architecture.world_model, own.temperature)
        return Backend(f"in the model's dream at temperature {own.temperature:g}", build)

    def plan_rows(self, architecture: LatentArchitecture, policy: PolicySettings, own: Any) -> dict[str, str]:
        return {"Model": f"{own.world_model or policy.init}: {architecture.world_model}"}

    def origin(self, own: WorldModelSettings) -> dict[str, Any]:
        return {"dream_temperature": own.temperature} if own.dream_mode else {}

    def keep_with_run(self, architecture: LatentArchitecture, policy: PolicySettings, own: Any, folder: Path) -> None:
        write_world_model(folder / _RUNS_COPY, architecture.world_model, {"copy_of": own.world_model or policy.init})

    def checkpoint_entries(self, architecture: LatentArchitecture) -> dict[str, Any]:
        return super().checkpoint_entries(architecture) | {"world_model": architecture.world_model.fingerprint()}

    def arrays_of_a_run(self, architecture: Architecture) -> dict[str, np.ndarray]:
        return {}

    def read_from_run(self, entries: Mapping[str, Any], folder: Path, arrays: Any) -> LatentArchitecture:
        """With the run's own copy: the file that it was started from may have moved or changed."""
        model = read_world_model(folder / _RUNS_COPY)
        if model.fingerprint() != entries["world_model"]:
            raise UsageError(f"{folder / _RUNS_COPY} is not the world model that this run was trained on.")
        return self._around(model, entries["architecture"])

    def _around(self, model: WorldModel, description: Mapping[str, Any]) -> LatentArchitecture:
        network = vars(Networks().read(description, {}))
        return LatentArchitecture(**network, world_model=model, with_memory=bool(description["with_memory"]))


def _read_named(name: str) -> WorldModel:
    path = Path(name)
    folder = path.parent.parent if path.match(str(KERAS_VAE)) or path.match(str(KERAS_RNN)) else path
    if (folder / KERAS_VAE).exists():
        raise UsageError(f"Import Keras weights first: es-convert {folder} --from world-models --out world.h5")
    return read_world_model(path).without_decoder()


def _hint_on_old_weights() -> list[str]:
    """The old script loads these two files unasked, so its users expect them to count."""
    if not (KERAS_VAE.is_file() and KERAS_RNN.is_file()):
        return []
    return [
        "vae/weights.h5 and rnn/weights.h5 are not used. To train on them, first run\n"
        "  es-convert . --from world-models --out world.h5\n"
        "and then add --world-model world.h5 to this command."
    ]
