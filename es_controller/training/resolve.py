"""The value of each setting: the user's over the preset's; or, on a resume, over what the run was started with."""

import json
from collections.abc import Mapping
from typing import Any

from es_controller.config.options import flag, read_options
from es_controller.config.settings import BUDGETS, LAUNCH_SETTINGS, STOP_RULES, Settings
from es_controller.errors import UsageError
from es_controller.policies.architecture import Architecture
from es_controller.policies.family import ModelFamily
from es_controller.store.records import read_signatures
from es_controller.store.run_folder import Checkpoint, RunFolder
from es_controller.support.code import codes_in, same_code
from es_controller.support.trust import Use, check_trust
from es_controller.support.units import brief
from es_controller.support.versions import versions
from es_controller.tasks.backends.choice import choose_simulator
from es_controller.tasks.task import Task
from es_controller.training.request import Request
from es_controller.zoo.preset import NOT_ADAPTING, ON_GYMNASIUM, Preset
from es_controller.zoo.registry import preset_for, preset_in

Values = dict[str, Any]  # by the setting's name; one that is missing has its default

MAY_CHANGE = (*STOP_RULES, *LAUNCH_SETTINGS, "test_episodes", "eval_every", "tensorboard", "reuse_env", "info")
_RECURRENT_UNITS = 16  # with --recurrent and no hidden layer


def for_new_run(
    given: Values, preset: Preset, simulator: str, family: ModelFamily, initial: Architecture | None
) -> Values:
    """`initial` is the architecture of the --init policy. The optimizer may stay open, until the size is known."""
    own = family.settings_group.of(given)
    variants = family.preset_variants(own) | ({ON_GYMNASIUM} if simulator == "gymnasium" else set())
    variants |= set() if given.get("adapt", True) else {NOT_ADAPTING}
    base = preset.settings_in({*variants, f"with {given.get('optimizer')}"}) | family.defaults(own)
    if "episodes" in given:
        base.pop("episode_ramp", None)
    if given.keys() & {"eval_every", "patience", "target_return", "search_restarts"}:  # these need regular validations
        base.pop("eval_doubling", None)
    if given.get("recurrent") and not base.get("hidden"):
        base["hidden"] = (_RECURRENT_UNITS,)
    return overlay(base, given) | {"task": preset.name, "simulator": simulator} | _fixed_by(initial, given)


def _fixed_by(initial: Architecture | None, given: Values) -> Values:
    fixed = initial.as_settings() if initial else {}
    for name, value in fixed.items():
        if not same_code(given.get(name, value), value):
            raise UsageError(
                f"{flag(name)} does not match the policy given with --init ({initial}). Leave {flag(name)} out."
            )
    return {name: given.get(name, value) for name, value in fixed.items()}


def for_resumed_run(request: Request, folder: RunFolder, checkpoint: Checkpoint | None, warnings: list[str]) -> Values:
    """Presets play no part, so a run goes on as it began. Launch flags belong to one start, and are not kept."""
    stored, given = _stored_settings(folder, checkpoint, warnings), request.settings
    if "task" in given:
        asked, own = preset_in(stored | given), preset_in(stored, is_stored=True)
        began_without_its_preset = asked.env_id == own.env_id and asked.name != own.name
        given["task"] = own.name if began_without_its_preset else asked.name
    if given.get("simulator") not in (None, stored.get("simulator")):  # as it would be resolved, fallback included
        given["simulator"] = choose_simulator(preset_in(stored | given).simulator, stored | given, [])
    if json.dumps(given.get("env_arg"), sort_keys=True) == json.dumps(stored.get("env_arg"), sort_keys=True):
        given.pop("env_arg", None)  # an old run has stored its tuples as lists
    refuse_changes(stored, given)
    values = overlay({name: value for name, value in stored.items() if name not in LAUNCH_SETTINGS}, given)
    unnamed = {name: value for name, value in values.items() if name not in request.settings or name == "env_arg"}
    check_trust(folder.path, uses_in(unnamed), read_signatures(folder.path), request.trust)
    if not values.keys() & BUDGETS:
        raise UsageError("The run's config.toml has no budget. Give one, such as --max-generations.")
    if checkpoint and request.given.get("init_opt") and not given.keys() & BUDGETS and not request.given.get("resume"):
        counters = dict(zip(BUDGETS, ("generations", "episodes", "env_steps", "seconds"), strict=True))
        used = checkpoint.description["progress"]
        values |= {name: values[name] + used[counters[name]] for name in values.keys() & BUDGETS}
    return values


def _stored_settings(folder: RunFolder, checkpoint: Checkpoint | None, warnings: list[str]) -> Values:
    """The user may have edited config.toml, and the checkpoint tells whether that went too far."""
    if not checkpoint and (folder.best.exists() or not folder.config.exists()):
        advice = f" To start from its policy: --init {folder.best} --out NEW" if folder.best.exists() else ""
        raise UsageError(f"{folder.path} has no checkpoint.h5 to resume from.{advice}")
    original = read_options(checkpoint.description["settings"]) if checkpoint else {}
    stored = folder.read_settings() or original
    if not checkpoint:
        return stored
    refuse_changes(original, stored)
    warnings += filter(None, [checkpoint.warning])
    saved_with = checkpoint.description["versions"]
    if changed := [f"{name} {was}" for name, was in saved_with.items() if versions().get(name) != was]:
        warnings.append(
            f"The run was saved with {', '.join(changed)}: it continues, but not bit for bit as it would have."
        )
    return {name: value for name, value in original.items() if name not in STOP_RULES} | stored


def refuse_changes(original: Values, given: Values) -> None:
    complete, left_open = (settings := Settings.of(original)).as_table(), settings.open
    for name, value in given.items():
        if name not in MAY_CHANGE and not same_code(value, was := complete.get(name)):
            raise UsageError(
                f"Cannot resume with another {flag(name)}: "
                f"the run {'leaves it open' if name in left_open else f'has {brief(was)}, not {brief(value)}'}. "
                "Only stop rules and launch flags may change. For a new run, give a new --out."
            )


def uses_in(values: Mapping[str, Any]) -> list[Use]:
    """The code that these settings name, unless it is Gymnasium's or ours."""
    task = Task(preset_for(values["task"]).env_id, values.get("env_arg", {})).uses if "task" in values else []
    return [*task, *map(Use, codes_in([value for name, value in values.items() if name != "task"]))]


def overlay(base: Mapping[str, Any], given: Values) -> Values:
    """Any stop rule of the user's replaces those below it, but a target or patience keeps their budget as backstop."""
    dropped: set[str] = set()
    if given.keys() & STOP_RULES:
        dropped = set(STOP_RULES) if given.keys() & BUDGETS else set(STOP_RULES) - set(BUDGETS)
    return {name: value for name, value in base.items() if name not in dropped} | given
