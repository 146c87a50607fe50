"""The files of a world model in the making. Each is written whole or not at all, so any stage can resume."""

from pathlib import Path
from typing import Any

from es_controller.store.atomic import write_atomically
from es_controller.store.container import Arrays, Format

WORK = Format("world model's work file", version=1, max_bytes=1_000_000_000, compressed=True)


class WorkFolder:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.reconstructions = out.with_name(f"{out.stem}-reconstructions.png")
        self.dream = out.with_name(f"{out.stem}-dream.png")
        self.path = out.with_name(f"{out.stem}-work")
        self.recipe, self.driver = self.path / "recipe.h5", self.path / "driver.h5"
        self.vae, self.rnn = self.path / "vae.h5", self.path / "rnn.h5"
        self.lock = self.path / ".lock"

    def episodes(self, shard: int) -> Path:
        return self.path / f"episodes-{shard:05}.h5"

    def latents(self, shard: int) -> Path:
        return self.path / f"latents-{shard:05}.h5"


def save(path: Path, arrays: Arrays, description: dict[str, Any] | None = None) -> None:
    write_atomically(path, WORK.encode(description or {}, arrays))


def load(path: Path) -> Arrays:
    return WORK.read(path)[1]
