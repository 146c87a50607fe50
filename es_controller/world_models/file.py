"""A world model on disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from es_controller.config.values import whole
from es_controller.store.atomic import write_atomically
from es_controller.store.container import Arrays, Format
from es_controller.world_models.model import WorldModel

WORLD_MODEL = Format("world model", version=1, max_bytes=500_000_000)
KERAS_VAE, KERAS_RNN = Path("vae/weights.h5"), Path("rnn/weights.h5")  # where the old scripts keep theirs


def write_world_model(path: Path, model: WorldModel, origin: dict[str, Any]) -> None:
    """`origin` says how it came about, for people to read."""
    write_atomically(path, WORLD_MODEL.encode({"model": model.description(), "origin": origin}, model.arrays))


def model_from(table: Mapping[str, Any], arrays: Arrays) -> WorldModel:
    switches = bool(table["keras_order"]), bool(table["hard_gates"])
    return WorldModel(table["observations"], table["actions"], whole(1)(table["side"]), arrays, *switches)


def read_world_model(path: Path) -> WorldModel:
    table, arrays = WORLD_MODEL.read(path)
    with WORLD_MODEL.making_sense_of(path):
        return model_from(table["model"], arrays)
