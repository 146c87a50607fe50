"""Choosing between a task's fast simulator and Gymnasium."""

from collections.abc import Mapping
from typing import Any

from es_controller.config.settings import GoalSettings
from es_controller.core.backend import Backend
from es_controller.errors import UsageError

SIMULATOR_REMEDY = 'Install the version that the simulator follows: pip install "gymnasium[box2d]==1.4.*"'


def choose_simulator(simulator: Backend | None, given: Mapping[str, Any], notes: list[str]) -> str:
    """The value of --simulator: "fast" if the user allows it and the task's arguments are covered."""
    if not simulator and given.get("simulator") == "fast":
        raise UsageError(
            f"There is no fast simulator for {given['task']}, only for a CompiledEnv, a VectorEnv and the presets. "
            "Leave out --simulator."
        )
    if not simulator or given.get("simulator") == "gymnasium":
        return "gymnasium"
    wrappers = ["wrappers"] if given.get("wrapper") or given.get("train_wrapper") else []
    info = ["--info"] if given.get("info") and not simulator.gives_info else []
    info += GoalSettings.of(given).keys * (not simulator.gives_info)
    noise = ["noise on a picture"] if given.get("observation_noise") and simulator.build_frames else []
    arguments = {**given.get("env_arg", {}), **given.get("randomize", {})}
    if uncovered := [*simulator.uncovered(arguments), *wrappers, *info, *noise]:
        notes.append(uncovered_note(", ".join(uncovered)))
    return "gymnasium" if uncovered else "fast"


def uncovered_note(what: str) -> str:
    return f"The fast simulator does not cover {what}: training on Gymnasium, far slower."


def judge_agreement(difference: str | None, insisted: bool, fallback: str = "--simulator gymnasium") -> list[str]:
    """Warnings. A simulator that differs from the installed Gymnasium is used only if the user insists."""
    if not difference:
        return []
    if insisted:
        return [f"{difference} The policy may score far lower in the test."]
    raise UsageError(
        f"{difference} A policy trained on it could fail on Gymnasium. "
        f"Choose with {fallback} or --simulator fast. Or: {SIMULATOR_REMEDY}"
    )
