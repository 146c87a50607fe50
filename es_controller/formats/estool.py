"""Controllers saved by hardmaru/estool. Its files hold only numbers, so the user names the architecture."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from es_controller.config import values
from es_controller.config.options import read_value
from es_controller.errors import UsageError
from es_controller.formats.controller_json import as_policy, read_parameters
from es_controller.formats.importer import Imported, Importer
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.architecture import Spaces
from es_controller.policies.network import NetworkArchitecture
from es_controller.tasks.task import Task, open_for_inspection
from es_controller.zoo.registry import preset_for


class EstoolImporter(Importer):
    tool = "estool"
    flags: ClassVar = {"env": ("ID", "the environment"), "hidden": ("40,40", "the hidden layers; 0 for none")}
    usage = "--from estool --env ID --hidden SIZES"
    examples = """\
  es-convert biped.best.json --from estool --env BipedalWalker-v3 \\
      --hidden 40,40 --out biped.h5"""

    def read(self, source: Path, out: Path, flags: Mapping[str, str | None]) -> Imported:
        if not flags["env"] or flags["hidden"] is None:
            raise UsageError("estool's files hold no architecture: give --env and --hidden, as in its config.py.")
        hidden = read_value("--hidden", _layers, flags["hidden"])
        return Imported(import_estool(source, preset_for(flags["env"]).env_id, hidden))


def _layers(spelled: str) -> tuple[int, ...]:
    """estool's config.py always has two sizes, and writes [10, 0] for a single hidden layer."""
    return values.layers(re.sub(r"(?<=\d)[, ]+0[\]) ]*$", "", spelled))


def import_estool(path: Path, env_id: str, hidden: tuple[int, ...]) -> SavedPolicy:
    """A feed-forward network with tanh on every layer and no normaliser."""
    numbers = read_parameters(path)
    with contextlib.closing(open_for_inspection(Task(env_id))) as env:
        observations, actions = Spaces.of(env)
    if observations["kind"] != "vector" or actions["kind"] not in ("box", "choice", "bits"):
        raise UsageError(
            f"estool controllers need a vector observation and a Box, Discrete or MultiBinary action, unlike {env_id}."
        )
    if actions["kind"] == "box":
        actions["plain_tanh"] = True
    architecture = NetworkArchitecture(observations, actions, hidden)
    if len(numbers) != architecture.parameter_count:
        raise UsageError(
            f"{path} holds {len(numbers):,} parameters, but --env and --hidden give {architecture}. The layer sizes "
            "are in estool's config.py. Its noisy, recurrent and time-input models cannot be imported."
        )
    return as_policy(numbers, env_id, architecture, {"imported_from": "estool"})
