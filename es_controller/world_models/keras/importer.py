"""The files of AppliedDataSciencePartners/WorldModels. Those of Ha's WorldModelsExperiments only look alike."""

import contextlib
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np

from es_controller.config.options import read_value
from es_controller.config.values import choice
from es_controller.errors import UsageError
from es_controller.formats.controller_json import as_policy, read_parameters
from es_controller.formats.importer import Imported, Importer
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.architecture import Spaces
from es_controller.store.container import Arrays
from es_controller.tasks.task import Task, open_for_inspection
from es_controller.world_models.architecture import LatentArchitecture
from es_controller.world_models.file import KERAS_RNN, KERAS_VAE, write_world_model
from es_controller.world_models.keras.weights import KerasWeights, read_keras
from es_controller.world_models.model import KERNEL, MIXTURES, WorldModel
from es_controller.zoo.car_racing.names import ENV_ID

_ORDER_NOTE = (
    "Read as the matrix, then 3 biases. A controller of Ha's WorldModelsExperiments has as many numbers in another "
    "order, and would come out wrong."
)
_TRACK_WARNING = "These weights were trained on a differently drawn track, so expect a lower score on CarRacing-v3."

_SIDE, _LATENT, _UNITS, _ACTIONS, _UNFOLDED = 64, 32, 256, 3, 1024
_CHANNELS = (3, 32, 64, 64, 128)
_DECODER = ((5, 64, _UNFOLDED), (5, 64, 64), (6, 32, 64), (6, 3, 32))  # kernel, outputs, inputs
_NEVER = -100.0  # as the logit of an episode's end, for which that model has no head
_MAX_STARTS_BYTES, _STARTS_KEPT = 100_000_000, 10_000
_FILES_OF_HA = ("vae/vae.json", "rnn/rnn.json")


class WorldModelsImporter(Importer):
    tool = "world-models"
    flags: ClassVar = {"gates": ("hard|sigmoid", "the LSTM's gates, if the file does not tell")}
    usage = "--from world-models"
    examples = """\
  es-convert WorldModels --from world-models --out world.h5
  es-convert WorldModels/controller/car_racing.cma.4.32.best.json \\
      --from world-models --out old.h5"""

    def read(self, source: Path, out: Path, flags: Mapping[str, str | None]) -> Imported:
        gates = flags["gates"] and read_value("--gates", choice("hard", "sigmoid"), flags["gates"])
        if source.suffix.lower() == ".json":
            return Imported(import_controller(source, gates), (_ORDER_NOTE, _TRACK_WARNING))
        model = import_model(project_of(source), gates)
        if out.suffix.lower() != ".h5":
            raise UsageError("A world model is written as .h5. For a policy, give the controller's .json as SOURCE.")
        write_world_model(out, model, {"imported_from": self.tool})
        dreamless = "" if model.can_dream else " Without data/initial_z.npz it cannot dream."
        return Imported(None, (f"Wrote {out}: {model}.{dreamless}", _TRACK_WARNING))


def _refusal_of_has_files(path: Path, why: str) -> UsageError:
    return UsageError(
        f"{path} looks like the work of Ha's WorldModelsExperiments: {why}. Its VAE, LSTM and order of parameters "
        "differ from those of AppliedDataSciencePartners/WorldModels, and cannot be imported."
    )


def project_of(source: Path) -> Path:
    """The folder that holds vae/ and rnn/, from that folder or a file in it."""
    if not source.exists():
        raise UsageError(f"There is no {source}.")
    places = [source] if source.is_dir() else [source.parent, source.resolve().parent.parent]
    for folder in places:
        if (folder / KERAS_VAE).exists() or (folder / KERAS_RNN).exists():
            return folder
        if theirs := next((name for name in _FILES_OF_HA if (folder / name).exists()), None):
            raise _refusal_of_has_files(source, f"it comes with {theirs}")
    raise UsageError(
        f"{source} is not {'' if source.is_dir() else 'in '}a WorldModels folder, one that holds {KERAS_VAE} and "
        f"{KERAS_RNN}. A controller is of use only with the two that it was trained on."
    )


def import_controller(path: Path, gates: str | None) -> SavedPolicy:
    numbers = read_parameters(path)
    if path.name.startswith("carracing."):
        raise _refusal_of_has_files(path, "its name begins with carracing, not car_racing")
    model = import_model(project_of(path), gates)
    # With no one-sided action, gas and brake are both (tanh + 1) / 2, as there.
    architecture = LatentArchitecture(model.observations, model.actions, world_model=model.without_decoder())
    if len(numbers) != architecture.parameter_count:
        raise UsageError(
            f"{path} holds {len(numbers):,} parameters; in World Models there are {architecture.parameter_count}."
        )
    return as_policy(numbers, ENV_ID, architecture, {"imported_from": "world-models"})


def import_model(folder: Path, gates: str | None) -> WorldModel:
    """`gates` is "hard" or "sigmoid", or None to go by the file's version of Keras."""
    vae, rnn = read_keras(folder / KERAS_VAE), read_keras(folder / KERAS_RNN)
    _refuse_the_layout_of_april_2018(vae, rnn)
    layers = {}
    for k in range(1, len(_CHANNELS)):
        layers[f"conv{k}"] = vae.layer(f"conv_layer_{k}", (KERNEL, KERNEL, *_CHANNELS[k - 1 : k + 1]), _CHANNELS[k])
    for ours, theirs in (("mean", "mu"), ("log_variance", "log_var")):
        layers[ours] = vae.layer(theirs, (2 * 2 * _CHANNELS[-1], _LATENT), _LATENT)
    layers["unfold"] = vae.layer("dense_layer", (_LATENT, _UNFOLDED), _UNFOLDED)
    for k, (size, outputs, inputs) in enumerate(_DECODER, 1):
        layers[f"deconv{k}"] = vae.layer(f"deconv_layer_{k}", (size, size, outputs, inputs), outputs)

    weights, biases = rnn.layer("lstm", (_LATENT + _ACTIONS + 1, 4 * _UNITS), 4 * _UNITS)
    layers["lstm"] = np.vstack([weights, rnn.take("lstm/recurrent_kernel", _UNITS, 4 * _UNITS)]), biases
    outputs = _LATENT * 3 * MIXTURES + 1
    weights, biases = rnn.layer("dense", (_UNITS, outputs), outputs)
    layers["head"] = np.pad(weights, ((0, 0), (0, 1))), np.pad(biases, (0, 1), constant_values=_NEVER)

    arrays = {"carry": np.zeros(_LATENT, np.float32), **_starts(folder / "data/initial_z.npz")}
    for name, (weights, biases) in layers.items():
        arrays |= {f"{name}.kernel": weights, f"{name}.bias": biases}
    with contextlib.closing(open_for_inspection(Task(ENV_ID))) as env:
        observations, actions = Spaces.of(env)
    hard = gates == "hard" if gates else rnn.hard_gates
    return WorldModel(observations, actions, _SIDE, arrays, keras_order=True, hard_gates=hard)


def _refuse_the_layout_of_april_2018(vae: KerasWeights, rnn: KerasWeights) -> None:
    """Then the VAE's layers had no names of their own, and the LSTM neither read nor predicted a reward."""
    if vae.has("conv2d/kernel", KERNEL, KERNEL, *_CHANNELS[:2]):
        path, sign = vae.path, "its layers have Keras' default names"
    elif rnn.has("dense/kernel", _UNITS, _LATENT * 3 * MIXTURES):
        path, sign = rnn.path, "its LSTM predicts no reward"
    else:
        return
    raise UsageError(
        f"{path} has World Models' older layout of April 2018 ({sign}), which cannot be imported. "
        "Files from that project's code of August 2018 or later can."
    )


def _starts(path: Path) -> Arrays:
    """Where dreams begin, if the file is there."""
    if not path.exists():
        return {}
    try:
        with np.load(path, allow_pickle=False) as file:
            if sum(member.file_size for member in file.zip.infolist()) > _MAX_STARTS_BYTES:
                raise ValueError("it unpacks to more than 100 MB")
            starts = np.stack([file["initial_mu"], file["initial_log_var"]], axis=1).astype(np.float32)
        if starts.shape[1:] != (2, _LATENT) or not len(starts) or not np.isfinite(starts).all():
            raise ValueError(f"it must hold rows of {_LATENT} finite numbers")
    except (OSError, ValueError, KeyError, TypeError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise UsageError(f"Cannot read {path}: {error}. Without that file, all but dreaming works.") from None
    return {"starts": starts[:_STARTS_KEPT]}
