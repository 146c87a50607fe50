"""The flags that world models add to `es-train`."""

from dataclasses import dataclass

from es_controller.config import values
from es_controller.config.group import Group, setting
from es_controller.config.settings import OLD_SCRIPTS, POLICY, TASK
from es_controller.config.values import choice, number, switch


@dataclass(frozen=True)
class WorldModelSettings(Group):
    world_model: str | None = setting(None, POLICY, values.path, "FILE", "see through this es-world-model file")
    controller_input: str | None = setting(
        None, POLICY, choice("zh", "z"), "zh|z", "of a world model: the latent z and the memory h (default), or z alone"
    )
    dream_mode: bool = setting(False, OLD_SCRIPTS, switch, "0|1", "train inside the world model")
    temperature: float | None = setting(
        None, TASK, number(0, 100, above=True), "X", "with --dream_mode 1: how much is left to chance (default: 1)"
    )

    @property
    def surrogate(self) -> str | None:
        return "dream" if self.dream_mode else None
