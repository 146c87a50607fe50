"""The options of `es-eval` and `evaluate`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from es_controller.config import values
from es_controller.config.group import Group, setting
from es_controller.config.options import OPTIONS, as_flags, read_value
from es_controller.config.settings import MAPPINGS, ConditionSettings
from es_controller.config.values import whole
from es_controller.errors import UsageError
from es_controller.support.code import Code
from es_controller.support.seeds import MAX_EVALUATION_EPISODES

SCORING, CHANGING, LOOKING = "Scoring", "Scoring on a changed task", "Looking at the controller"
MAY_VARY = (
    "max_steps",
    *ConditionSettings.options().keys() - {"randomize"},
)  # besides the arguments of the environment, and the parameters


def _as_in_training(name: str, heading: str, default: Any = None) -> Any:
    """With None, the policy's own holds."""
    return setting(default, heading, OPTIONS[name].read, OPTIONS[name].metavar, OPTIONS[name].help)


@dataclass(frozen=True)
class ScoringOptions(Group):
    episodes: int = setting(
        100, SCORING, whole(1, MAX_EVALUATION_EPISODES), "N", "default: 100, or 1 when watching or tracing"
    )
    seed: int = setting(0, SCORING, whole(0), "N", "episode i uses this seed plus i (default: 0)")
    workers: int | str = setting("auto", SCORING, values.worker_count, "N|auto", OPTIONS["workers"].help)
    reuse_env: str = setting("auto", SCORING, values.auto_or_switch, "auto|yes|no", OPTIONS["reuse_env"].help)
    info: tuple[str, ...] = setting((), SCORING, values.texts, "KEY", OPTIONS["info"].help)
    model: str | None = setting(
        None,
        SCORING,
        values.name_or_code,
        "CODE",
        "the policy's model, if it has moved; or a model to score without a POLICY",
    )
    param: Mapping[str, Any] = setting(
        {}, SCORING, values.parameter_values, "NAME=VALUE", "the value of a parameter of the model; may be repeated"
    )
    member: int | None = setting(None, SCORING, whole(0), "N", "of a front or a grid, as in members.csv")
    cvar: float | None = setting(None, SCORING, OPTIONS["cvar"].read, "X", "also the mean of the worst share X")
    require: tuple[str, ...] | None = _as_in_training("require", SCORING)
    violations: float | None = _as_in_training("violations", SCORING)
    trust: bool = setting(False, SCORING, values.switch, "", OPTIONS["trust"].help)

    env: str | None = setting(None, CHANGING, values.task, "TASK", "another environment, without the stored arguments")
    env_arg: Mapping[str, Any] = setting({}, CHANGING, values.users_arguments, "KEY=VALUE", OPTIONS["env_arg"].help)
    wrapper: tuple[Code, ...] = setting((), CHANGING, values.codes, "CODE", "a further wrapper; may be repeated")
    max_steps: int | None = setting(None, CHANGING, whole(1), "N", "cut the episodes here")
    opponent: str | None = _as_in_training("opponent", CHANGING)
    nominal: bool = setting(False, CHANGING, values.switch, "", "leave out the conditions that the policy names")
    randomize: Mapping[str, Any] = _as_in_training("randomize", CHANGING, {})
    action_delay: float | str | None = _as_in_training("action_delay", CHANGING)
    observation_noise: float | str | None = _as_in_training("observation_noise", CHANGING)
    action_noise: float | str | None = _as_in_training("action_noise", CHANGING)
    fixed_episode: int | None = _as_in_training("fixed_episode", CHANGING)

    trace: str | None = setting(None, LOOKING, values.path, "FILE.csv", "write every step of the episodes")
    plot: str | None = setting(None, LOOKING, values.path, "FILE.png", "draw them; also .svg and .pdf")
    vary: Mapping[str, Any] | tuple[str, ...] = setting(
        (), LOOKING, values.axes, "NAME=VALUES", "score on a grid, as in mass=0.7:1.3:7; may be repeated"
    )
    out: str | None = setting(None, LOOKING, values.path, "DIR", "for the scores.csv and map.png of --vary")

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> "ScoringOptions":
        """None means not given."""
        chosen = {name: option for name, option in cls.options().items() if given.get(name) is not None}
        read = {name: read_value(flag_of(name), option.read, given[name]) for name, option in chosen.items()}
        if "out" in read and not read.get("vary"):
            raise UsageError("--out is the folder for a map of scores, so it needs --vary.")
        if read.get("vary") and (single := [name for name in ("trace", "plot") if name in read]):
            raise UsageError(f"--{single[0]} follows episodes of one task, so it does not go with --vary.")
        if read.keys() & {"trace", "plot", "fixed_episode"}:
            read.setdefault("episodes", 1)
        return cls(**read)

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.episodes)

    def given_for(self, group: type[Group]) -> dict[str, Any]:
        return {name: value for name in group.options() if (value := getattr(self, name, None)) is not None}

    def as_flags(self) -> list[str]:
        """Those that it takes to play an episode again."""
        own = [(name, value) for name in ("env", "member") if (value := getattr(self, name)) is not None]
        names = (
            "model",
            "opponent",
            "max_steps",
            *MAPPINGS,
            *ConditionSettings.options(),
            "wrapper",
            "nominal",
            "trust",
        )
        shared = as_flags({name: value for name in names if (value := getattr(self, name)) is not None})
        return [*(word for name, value in own for word in (flag_of(name), str(value))), *shared]


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"
