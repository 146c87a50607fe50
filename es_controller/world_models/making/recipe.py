"""All that decides what a world model will be."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from es_controller.config.values import keyword_arguments, storable
from es_controller.policies.nesting import Description
from es_controller.tasks.task import Task

SHARD_FRAMES = 2000  # in one file of episodes


@dataclass(frozen=True)
class Size:
    side: int
    filters: list[int]
    latent: int
    unfolded: int  # channels of the 1 x 1 picture that the decoder starts from
    decoder_filters: list[int]  # of each transposed convolution but the last
    decoder_kernels: list[int]
    units: int
    kl_weight: float  # against the summed squared error
    vae_learning_rate: float


SIZES = {
    "compact": Size(32, [16, 32, 48], 32, 48, [16], [15, 4], 64, 0.005, 3e-3),
    "paper": Size(64, [32, 64, 128, 256], 32, 1024, [128, 64, 32], [5, 5, 6, 6], 256, 0.02, 5e-4),
}
DEFAULTS = {"size": "compact", "frames": 120_000, "vae_epochs": 3, "rnn_epochs": 12, "seed": 0}


@dataclass(frozen=True)
class Recipe:
    task: str
    env_arg: dict[str, Any]
    simulator: str
    policy: str | None  # that drives; without one the actions are random
    frames: int
    size: str
    vae_epochs: int
    rnn_epochs: int
    seed: int
    # These follow from the above. They are stored, so that a later release finishes the same model.
    env_id: str
    observations: Description
    actions: Description
    layers: Size

    @classmethod
    def from_table(cls, table: dict[str, Any]) -> "Recipe":
        return dataclasses.replace(
            cls(**table), layers=Size(**table["layers"]), env_arg=keyword_arguments(table["env_arg"])
        )

    def as_table(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"env_arg": storable(self.env_arg)}

    @property
    def gymnasium_task(self) -> Task:
        return Task(self.env_id, self.env_arg)

    @property
    def shards(self) -> int:
        return -(-self.frames // SHARD_FRAMES)

    def frames_in(self, shard: int) -> int:
        return min(SHARD_FRAMES, self.frames - shard * SHARD_FRAMES)
