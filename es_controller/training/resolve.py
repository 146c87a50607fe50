"""Flag over config file over preset over default; or, on a resume, over what the run was started with."""

import dataclasses
from typing import Any

from es_controller.config import BUDGETS, LAUNCH_SETTINGS, STOP_RULES, Settings, flag
from es_controller.errors import UsageError
from es_controller.optimizers import OPTIMIZERS
from es_controller.policies.architecture import Architecture
from es_controller.presets import DEFAULT_BUDGET, IN_DREAM, ON_WORLD_MODEL, Preset, find_preset
from es_controller.tasks.environments import full_id
from es_controller.tasks.simulators import SIMULATORS

_MAY_CHANGE = (*STOP_RULES, *LAUNCH_SETTINGS, "test_episodes", "eval_every", "tensorboard")
_FULL_CMA_UP_TO = 300  # parameters; above that the matrix costs more time than it learns from


def preset_for(task: str) -> tuple[str, Preset]:
    """The task's name as a run stores it, and its preset: an empty one for other tasks."""
    return find_preset(task) or find_preset(full_id(task)) or (full_id(task), Preset(full_id(task), DEFAULT_BUDGET))


def _overlay(base: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Any stop rule of the user's replaces those below it, but a target or patience keeps their budget as backstop."""
    dropped = (
        STOP_RULES if given.keys() & BUDGETS else set(STOP_RULES) - set(BUDGETS) if given.keys() & STOP_RULES else ()
    )
    return {name: value for name, value in base.items() if name not in dropped} | given


def _uncovered(preset: Preset, given: dict[str, Any], initial: Architecture | None) -> list[str]:
    """What this run needs and the fast simulator lacks."""
    uncovered = SIMULATORS[preset.env_id]().uncovered_arguments(given.get("env_arg", {}))
    if initial and not uncovered and not set(preset.unsimulated_features) <= set(initial.ignored):
        if "simulator" in given:
            raise UsageError("The --init policy reads features that the fast simulator lacks. Leave out --simulator.")
        return ["all that the --init policy reads"]
    return uncovered


def for_new_run(
    given: dict[str, Any], notes: list[str], has_world_model: bool = False, initial: Architecture | None = None
) -> Settings:
    """The optimizer may be left open, until the size of the policy is known."""
    name, preset = preset_for(given["task"])
    base, given = dict(preset.settings), given | {"task": name}
    if given.get("simulator") == "fast" and base.get("simulator") != "fast":
        raise UsageError(
            f"There is a fast simulator only for car_racing and bipedal_walker, not for {name}. Leave out --simulator."
        )
    if given.get("simulator", base.get("simulator")) == "fast" and (uncovered := _uncovered(preset, given, initial)):
        notes.append(f"The fast simulator does not cover {', '.join(uncovered)}: training on Gymnasium, far slower.")
        given["simulator"] = "gymnasium"
    if has_world_model:
        base |= ON_WORLD_MODEL | preset.on_world_model
    if given.get("simulator") == "gymnasium":
        base |= preset.on_gymnasium
    if given.get("dream_mode"):
        base |= IN_DREAM | preset.in_dream
    if "episodes" in given:
        base.pop("episode_ramp", None)
    if given.get("recurrent") and not base.get("hidden"):
        base["hidden"] = (16,)
    return Settings(**_overlay(base, given))


def for_resumed_run(stored: dict[str, Any], given: dict[str, Any]) -> Settings:
    """Launch flags belong to this machine and this start, so the stored ones are dropped."""
    if "task" in given:
        given = given | {"task": preset_for(given["task"])[0]}
    if "simulator" in given:  # as it would be resolved, fallback included
        given = given | {"simulator": for_new_run(stored | given, []).simulator}
    refuse_changed_search(Settings(**stored), given)
    settings = Settings(
        **_overlay({name: value for name, value in stored.items() if name not in LAUNCH_SETTINGS}, given)
    )
    if not any(getattr(settings, budget) for budget in BUDGETS):
        raise UsageError("The run's config.toml has no budget. Give one, such as --max-generations.")
    return settings


def refuse_changed_search(original: Settings, given: dict[str, Any]) -> None:
    for name, value in given.items():
        if name not in _MAY_CHANGE and value != (was := getattr(original, name)):
            raise UsageError(
                f"Cannot resume with another {flag(name)}: the run has {was!r}, not {value!r}. "
                "Only stop rules and launch flags may change. For a new run, give a new --out."
            )


def with_optimizer(settings: Settings, parameters: int) -> Settings:
    name = settings.optimizer or ("cma" if parameters <= _FULL_CMA_UP_TO else "sep-cma")
    optimizer = OPTIMIZERS[name]
    if settings.population < optimizer.minimum_population:
        raise UsageError(
            f"{name} needs a population of at least {optimizer.minimum_population}, not {settings.population}."
        )
    return dataclasses.replace(settings, optimizer=name)


def idle_settings(settings: Settings, flags: dict[str, Any]) -> list[str]:
    """Notes on what the user set to no effect."""
    optional = {name for optimizer in OPTIMIZERS.values() for name in optimizer.uses}
    idle = sorted(flags.keys() & optional - set(OPTIMIZERS[settings.optimizer].uses))
    return [f"{flag(name)} has no effect on {settings.optimizer}." for name in idle]
