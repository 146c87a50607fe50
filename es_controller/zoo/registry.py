"""The presets of all files and folders in this package."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from es_controller.config.settings import AidSettings
from es_controller.policies.family import NetworkHints
from es_controller.support.registry import modules_in
from es_controller.tasks.task import full_id
from es_controller.zoo.preset import NOT_ADAPTING, Preset

_WITHOUT_A_PRESET = {"adapt": True, "plateau": 3.0}  # its budget depends on the back end
_PLAIN = {NOT_ADAPTING: {"max_generations": 300, "search_restarts": 2, "plateau": None}}


@functools.cache
def presets() -> dict[str, Preset]:
    return {preset.name: preset for module in modules_in(__package__) for preset in getattr(module, "PRESETS", ())}


def preset_for(task: str) -> Preset:
    """By its name, in any case and with - or _, or by its environment's id. Any other task gets the defaults."""
    env_id = full_id(task)
    for name, preset in presets().items():
        if task.lower().replace("-", "_") == name or env_id == preset.env_id:
            return preset
    return Preset(env_id, env_id, _WITHOUT_A_PRESET, _PLAIN)


def preset_in(settings: Mapping[str, Any], is_stored: bool = False) -> Preset:
    """That of a run. A stored run that began before its task had a preset goes on without one.

    Without one, it has a simulator only if it asks for that. A wrapper or an argument may change what the features
    and actions mean, so the hints about them go. So do the aids and the target, where the reward may be another.
    """
    preset = preset_for(settings["task"])
    if settings.get("no_preset") or (is_stored and settings["task"] != preset.name):
        simulator = preset.simulator if settings.get("simulator") == "fast" else None
        general = Preset(preset.env_id, preset.env_id, _WITHOUT_A_PRESET, _PLAIN, simulator=simulator)
        return dataclasses.replace(general, hints=general.hints_for_any_model)
    arguments = settings.get("env_arg", {})
    if settings.get("wrapper") or any(key in preset.hints_spoiled_by for key in arguments):
        preset = dataclasses.replace(preset, hints=NetworkHints())
    if settings.get("wrapper") or settings.get("train_wrapper"):
        return preset.without([*AidSettings.options(), "target_return"])
    if "reward_shift" in preset.settings and isinstance(bonus := arguments.get(preset.alive_bonus), int | float):
        preset = dataclasses.replace(preset, settings={**preset.settings, "reward_shift": 0.0 - bonus})
    return preset.without(["target_return"]) if arguments else preset


def untuned(preset: Preset, **plain: Any) -> Preset:
    """For parameters with scales of their own: only the simulator stays. `plain` is for a run that is no race."""
    return dataclasses.replace(
        preset, settings=_WITHOUT_A_PRESET, variants={NOT_ADAPTING: _PLAIN[NOT_ADAPTING] | plain}
    )
