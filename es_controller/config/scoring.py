"""The options of `es-eval` and `evaluate`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from es_controller.config import values
from es_controller.config.group import Group, setting
from es_controller.config.options import OPTIONS, read_value
from es_controller.config.values import whole
from es_controller.support.code import Code
from es_controller.support.seeds import MAX_EVALUATION_EPISODES

SCORING, CHANGING = "Scoring", "Scoring on a changed task"


@dataclass(frozen=True)
class ScoringOptions(Group):
    episodes: int = setting(100, SCORING, whole(1, MAX_EVALUATION_EPISODES), "N", "default: 100, or 1 when watching")
    seed: int = setting(0, SCORING, whole(0), "N", "episode i uses this seed plus i (default: 0)")
    workers: int | str = setting("auto", SCORING, values.worker_count, "N|auto", OPTIONS["workers"].help)
    reuse_env: str = setting("auto", SCORING, values.auto_or_switch, "auto|yes|no", OPTIONS["reuse_env"].help)
    info: tuple[str, ...] = setting((), SCORING, values.texts, "KEY", OPTIONS["info"].help)
    model: str | None = setting(None, SCORING, values.name_or_code, "CODE", "the policy's model, if it has moved")
    trust: bool = setting(False, SCORING, values.switch, "", OPTIONS["trust"].help)

    env: str | None = setting(None, CHANGING, values.task, "TASK", "another environment, without the stored arguments")
    env_arg: Mapping[str, Any] = setting({}, CHANGING, values.users_arguments, "KEY=VALUE", OPTIONS["env_arg"].help)
    wrapper: tuple[Code, ...] = setting((), CHANGING, values.codes, "CODE", "a further wrapper; may be repeated")
    max_steps: int | None = setting(None, CHANGING, whole(1), "N", "cut the episodes here")

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> "ScoringOptions":
        """None means not given."""
        chosen = {name: option for name, option in cls.options().items() if given.get(name) is not None}
        return cls(**{name: read_value(flag_of(name), option.read, given[name]) for name, option in chosen.items()})

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.episodes)

    def as_flags(self) -> list[str]:
        """Those that it takes to play an episode again."""
        pairs = [(name, getattr(self, name)) for name in ("model", "env", "max_steps") if getattr(self, name)]
        pairs += [("env_arg", f"{key}={value!r}") for key, value in self.env_arg.items()]
        pairs += [("wrapper", code) for code in self.wrapper]
        return [word for name, value in pairs for word in (flag_of(name), str(value))] + ["--trust"] * self.trust


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"
