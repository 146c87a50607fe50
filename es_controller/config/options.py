"""Reading flags and keywords: which there are, and what the old scripts called them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from es_controller.config import values
from es_controller.config.group import Option
from es_controller.config.settings import OLD_SCRIPTS, RUN, Settings
from es_controller.config.values import switch, whole
from es_controller.errors import UsageError, did_you_mean

_OLD_DEFAULT_WORKERS = 4

# These steer one invocation, and are not stored with the run.
RUN_OPTIONS = {
    "out": Option(RUN, values.path, "DIR", "the run folder (default: runs/TASK-N)"),
    "resume": Option(RUN, switch, "", "continue the run, or start it if there is none"),
    "config": Option(RUN, values.path, "FILE.toml", "settings from a file; flags win over it"),
    "trust": Option(RUN, switch, "", "run the code that a file from someone else names"),
    "dry_run": Option(RUN, switch, "", "print the plan and stop"),
    "quiet": Option(RUN, switch, "", "print only errors and warnings; train.log still gets everything"),
}
_TRANSLATED = {
    "num_worker": Option(OLD_SCRIPTS, whole(1, 100_000), "N", "workers"),
    "num_worker_trial": Option(OLD_SCRIPTS, whole(1, 1_000_000), "N", "population is this times --num_worker"),
    "max_length": Option(OLD_SCRIPTS, whole(-1), "N", "--max-steps; -1 for the environment's own limit"),
    "init_opt": Option(OLD_SCRIPTS, lambda value: value and values.path(value), "RUN", "carry on another run's search"),
}
OLD_NAMES = {"num_episode": "episodes", "eval_steps": "eval_every", "seed_start": "seed", "sigma_init": "sigma"}
SETTINGS = {name: option for group in Settings.of({}).groups for name, option in group.options().items()}
OPTIONS = SETTINGS | RUN_OPTIONS | _TRANSLATED


def flag(name: str) -> str:
    """A setting as the user writes it."""
    heading = OPTIONS[name].heading if name in OPTIONS else OLD_SCRIPTS
    if name == "task":
        return name
    return f"--{name if heading == OLD_SCRIPTS else name.replace('_', '-')}"


def as_flags(table: Mapping[str, Any]) -> list[str]:
    """The words of a command that gives these settings."""
    words = []
    for name, value in table.items():
        if not OPTIONS[name].metavar:
            words += [flag(name)] * bool(value)
            continue
        if isinstance(value, Mapping):
            value = [f"{key}={each if name == 'randomize' else repr(each)}" for key, each in value.items()]
        elif OPTIONS[name].read is values.layers:
            value = ",".join(map(str, value)) or 0
        for each in value if isinstance(value, list | tuple) else [value]:
            words += [flag(name), str(int(each) if isinstance(each, bool) else each)]
    return words


def read_value(label: str, read: values.Reader, value: Any) -> Any:
    try:
        return read(value)
    except ValueError as error:
        sentence = f"{label} is {str(value)[:80]!r}, but {error}"
        raise UsageError(sentence if sentence.endswith((".", "?")) else f"{sentence}.") from None


def spelled_as_setting(key: str) -> str:
    """From any letter case, with dashes or spaces for underscores."""
    return key.strip().lstrip("-").lower().replace("-", "_").replace(" ", "_")


def only_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name in SETTINGS}


def read_options(raw: Mapping[str, Any], file: Path | None = None) -> dict[str, Any]:
    """Check flags, keywords or the keys of a file, and put the old scripts' names into ours. None means not given."""
    given: dict[str, Any] = {}
    for spelled, value in raw.items():
        typed = spelled_as_setting(spelled)
        name = OLD_NAMES.get(typed, typed)
        if name not in OPTIONS:
            raise UsageError(f"{f'{file}: ' if file else ''}{spelled!r} is no setting.{did_you_mean(name, OPTIONS)}")
        if value is not None:
            label = f"{file}: {spelled}" if file else flag(typed)
            _give(given, name, read_value(label, OPTIONS[name].read, value), label)

    workers, trials = given.pop("num_worker", None), given.pop("num_worker_trial", None)
    if trials:
        label = "--num_worker times --num_worker_trial"
        population = read_value(label, OPTIONS["population"].read, (workers or _OLD_DEFAULT_WORKERS) * trials)
        _give(given, "population", population, label)
    if workers:
        given.setdefault("workers", workers)
    if (max_length := given.pop("max_length", -1)) > 0:
        _give(given, "max_steps", max_length, "--max_length")
    return given


def _give(given: dict[str, Any], name: str, value: Any, label: str) -> None:
    if given.setdefault(name, value) != value:
        raise UsageError(f"{label} is {value}, but {flag(name)} is also given as {given[name]}. Keep one of them.")


def startup_timeout() -> float:
    """Seconds in which all ranks must be ready. Imports from a busy network file system can take minutes."""
    name = "ES_CONTROLLER_STARTUP_TIMEOUT"
    return float(read_value(name, values.duration, os.environ.get(name, 300)))
