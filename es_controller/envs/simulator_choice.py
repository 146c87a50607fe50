"""Choosing between a task's fast simulator and Gymnasium."""

import importlib.util
from collections.abc import Mapping
from typing import Any

from es_controller.envs.presets import Preset
from es_controller.envs.registry import presets
from es_controller.errors import UsageError

SIMULATOR_REMEDY = 'Install the version that the simulator follows: pip install "gymnasium[box2d]==1.4.*"'


def with_simulators() -> list[Preset]:
    """Those that can run here."""
    needs = {name: preset.simulator.needs for name, preset in presets().items() if preset.simulator}
    return [presets()[name] for name, module in needs.items() if not module or importlib.util.find_spec(module)]


def choose_simulator(preset: Preset, given: Mapping[str, Any], notes: list[str]) -> str:
    """The value of --simulator: "fast" if the user allows it and the task's arguments are covered."""
    if not preset.simulator:
        if given.get("simulator") == "fast":
            raise UsageError(
                f"There is no fast simulator for {preset.name}, only for a CompiledEnv, a VectorEnv and the presets "
                f"{', '.join(each.name for each in with_simulators())}. Leave out --simulator."
            )
        return "gymnasium"
    if given.get("simulator") == "gymnasium":
        return "gymnasium"
    wrappers = ["wrappers"] if given.get("wrapper") or given.get("train_wrapper") else []
    info = ["--info"] if given.get("info") and not preset.simulator.gives_info else []
    if uncovered := [*preset.simulator.uncovered_arguments(given.get("env_arg", {})), *wrappers, *info]:
        notes.append(uncovered_note(", ".join(uncovered)))
        return "gymnasium"
    return "fast"


def uncovered_note(what: str) -> str:
    return f"The fast simulator does not cover {what}: training on Gymnasium, far slower."


def judge_agreement(difference: str | None, insisted: bool) -> list[str]:
    """Notes for the plan. A simulator that differs from the installed Gymnasium is used only if the user insists."""
    if not difference:
        return []
    if insisted:
        return [f"{difference} The policy may score far lower in the test."]
    raise UsageError(
        f"{difference} A policy trained on it could fail on Gymnasium. "
        f"Choose with --simulator gymnasium or --simulator fast. Or: {SIMULATOR_REMEDY}"
    )
