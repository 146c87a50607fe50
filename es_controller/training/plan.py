"""Everything that is decided and checked before a rank starts. Nothing here writes."""

import contextlib
import dataclasses
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from es_controller.config import BUDGETS, STOP_RULES, Settings, as_table, flag, read_config, read_options
from es_controller.errors import UsageError, install_hint
from es_controller.evaluation import check_fit
from es_controller.optimizers import OPTIMIZERS
from es_controller.policies.actions import describe_actions
from es_controller.policies.architecture import Architecture
from es_controller.policies.latent.model import WorldModel
from es_controller.policies.observations import describe_observations
from es_controller.policy_file import SavedPolicy, architecture_from, read_policy
from es_controller.presets import PRESETS, SIMULATOR_REMEDY, Preset
from es_controller.store.run_folder import Checkpoint, RunFolder
from es_controller.tasks.environments import DEFAULT_STEP_LIMIT, Environment, has_time_limit, open_for_inspection
from es_controller.tasks.simulators import SIMULATORS
from es_controller.tasks.spec import TaskSpec
from es_controller.training import resolve, world_models
from es_controller.units import format_size
from es_controller.versions import versions

_MAX_EPISODES_A_GENERATION = 10_000_000


@dataclass(frozen=True)
class Plan:
    settings: Settings
    spec: TaskSpec
    initial: SavedPolicy | None  # from --init, until there is a checkpoint
    resumed_at: int | None  # generation
    restarts: int  # before this start
    environment_memory: int  # bytes that making the environment took
    notes: tuple[str, ...]

    @property
    def search_memory(self) -> int:
        optimizer = OPTIMIZERS[self.settings.optimizer]
        return optimizer.memory_needed(self.spec.architecture.parameter_count, self.settings.population)


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    flags: dict[str, Any]
    config: dict[str, Any]
    factory: bytes | None = None

    @property
    def given(self) -> dict[str, Any]:
        arguments = self.config.get("env_arg", {}) | self.flags.get("env_arg", {})
        return self.config | self.flags | ({"env_arg": arguments} if arguments else {})

    @property
    def settings(self) -> dict[str, Any]:
        return _only_settings(self.given)


def _only_settings(given: dict[str, Any]) -> dict[str, Any]:
    return {field.name: given[field.name] for field in dataclasses.fields(Settings) if field.name in given}


def read_request(raw: dict[str, Any], factory: bytes | None = None) -> Request:
    flags = read_options(raw)
    return Request(flags, read_config(Path(flags["config"])) if "config" in flags else {}, factory)


def make_plan(request: Request, earlier: RunFolder | None, free_memory: Callable[[], int]) -> Plan:
    """`earlier` is the run to continue, if any."""
    notes: list[str] = []
    checkpoint = earlier.read_checkpoint() if earlier else None
    resumed = earlier and _resumed_settings(request, earlier, checkpoint, notes)
    if not resumed and "task" not in request.settings:
        raise UsageError("Name a task, such as: es-train car_racing")
    if earlier and checkpoint:
        initial, model = None, world_models.for_resumed_run(earlier, checkpoint)
    else:
        given = as_table(resumed) if resumed else request.settings
        initial = read_policy(given["init"]) if given.get("init") else None
        model = world_models.for_new_run(given.get("world_model"), initial)
    settings = resumed or resolve.for_new_run(
        request.settings, notes, bool(model), initial.architecture if initial else None
    )
    world_models.check_settings(settings, model)
    notes += [] if model else world_models.hint_on_old_weights()
    if settings.tensorboard and importlib.util.find_spec("tensorboard") is None:
        raise UsageError(f"--tensorboard needs the tensorboard package. {install_hint('tensorboard')}")
    _, preset = resolve.preset_for(settings.task)

    environment = Environment(preset.env_id, settings.env_arg, factory=request.factory)
    memory_before = psutil.Process().memory_info().rss
    with contextlib.closing(open_for_inspection(environment, PRESETS)) as env:
        environment_memory = max(psutil.Process().memory_info().rss - memory_before, 0)
        architecture = _architecture(env, settings, preset, model)
        if not has_time_limit(env):
            environment = dataclasses.replace(environment, step_limit=settings.max_steps or DEFAULT_STEP_LIMIT)
            notes.append(
                f"The environment has no time limit, so episodes end at {environment.step_limit:,} steps (--max-steps)."
            )
    if checkpoint:
        architecture, wanted = architecture_from(checkpoint.description["architecture"], model), architecture
        check_fit(architecture, wanted, "The run")
    elif initial:
        architecture = _starting_from(initial, architecture, request.settings, settings)
        settings = dataclasses.replace(settings, hidden=architecture.hidden, recurrent=architecture.recurrent)
        if model:
            settings = dataclasses.replace(settings, controller_input=_input_of(architecture))

    settings = resolve.with_optimizer(settings, architecture.parameter_count)
    notes += resolve.idle_settings(settings, request.flags)
    spec = TaskSpec(environment, architecture, settings.simulator == "fast", preset.aids, settings.temperature)
    stored = checkpoint.description if checkpoint else {}
    generation = stored["progress"]["generations"] if stored else None
    plan = Plan(settings, spec, initial, generation, stored.get("restarts", 0), environment_memory, ())
    _check_size(plan, free_memory())
    if spec.fast:
        notes += check_simulator(preset.env_id, insisted="simulator" in request.settings or earlier is not None)
    return dataclasses.replace(plan, notes=tuple(notes))


def _resumed_settings(request: Request, folder: RunFolder, checkpoint: Checkpoint | None, notes: list[str]) -> Settings:
    if not checkpoint and (folder.best.exists() or not folder.config.exists()):
        advice = f" To start from its policy: --init {folder.best} --out NEW" * folder.best.exists()
        raise UsageError(f"{folder.path} has no checkpoint.h5 to resume from.{advice}")
    original = read_options(checkpoint.description["settings"]) if checkpoint else {}
    stored = _only_settings(read_config(folder.config)) if folder.config.exists() else original
    if checkpoint:
        resolve.refuse_changed_search(Settings(**original), stored)
        stored = {name: value for name, value in original.items() if name not in STOP_RULES} | stored
        notes += filter(None, [checkpoint.warning])
        changed = [
            f"{name} {was}" for name, was in checkpoint.description["versions"].items() if versions().get(name) != was
        ]
        if changed:
            notes.append(
                f"The run was saved with {', '.join(changed)}: it continues, but not bit for bit as it would have."
            )
    settings = resolve.for_resumed_run(stored, request.settings)
    if (
        checkpoint
        and request.given.get("init_opt")
        and not request.settings.keys() & BUDGETS
        and not request.given.get("resume")
    ):
        settings = _with_fresh_budget(settings, checkpoint.description["progress"])
    return settings


def _with_fresh_budget(settings: Settings, used: dict[str, Any]) -> Settings:
    counters = dict(zip(BUDGETS, ("generations", "episodes", "env_steps", "seconds"), strict=True))
    return dataclasses.replace(
        settings,
        **{name: limit + used[counters[name]] for name, limit in as_table(settings).items() if name in BUDGETS},
    )


def _architecture(env: Any, settings: Settings, preset: Preset, model: WorldModel | None) -> Architecture:
    actions = describe_actions(env.action_space)
    if preset.one_sided_actions and actions["kind"] == "box":
        actions["one_sided"] = list(preset.one_sided_actions)
    observations = describe_observations(env.observation_space)
    shape = observations, actions, settings.hidden, settings.recurrent
    if not model:
        unsimulated = preset.unsimulated_features if settings.simulator == "fast" else ()
        return Architecture(*shape, preset.ignored_features + unsimulated)
    check_fit(Architecture(model.observations, model.actions), Architecture(*shape), "The world model")
    return Architecture(*shape, world_model=model, with_memory=settings.controller_input != "z")


def _input_of(architecture: Architecture) -> str:
    return "zh" if architecture.with_memory else "z"


def _starting_from(
    initial: SavedPolicy, wanted: Architecture, given: dict[str, Any], settings: Settings
) -> Architecture:
    saved = initial.architecture
    check_fit(saved, wanted, f"The policy {settings.init}")
    for name, value in (
        ("hidden", saved.hidden),
        ("recurrent", saved.recurrent),
        ("controller_input", _input_of(saved)),
    ):
        if given.get(name, value) != value:
            raise UsageError(
                f"{flag(name)} does not match the policy given with --init ({saved}). Leave {flag(name)} out."
            )
    return saved


def _check_size(plan: Plan, free_memory: int) -> None:
    settings = plan.settings
    episodes = settings.population * settings.episodes
    if episodes > _MAX_EPISODES_A_GENERATION:
        raise UsageError(f"--population times --episodes is {episodes:,}; the limit is {_MAX_EPISODES_A_GENERATION:,}.")
    episodes = settings.population * settings.episodes_in(0)
    if settings.max_episodes and settings.max_episodes < episodes:
        raise UsageError(f"--max-episodes {settings.max_episodes} is less than one generation, which has {episodes:,}.")
    if plan.search_memory > free_memory:
        instead = (
            "--optimizer sep-cma or openes, or " * (settings.optimizer == "cma") + "a smaller --population or --hidden"
        )
        raise UsageError(
            f"{settings.optimizer} on {plan.spec.architecture.parameter_count:,} parameters with a population of "
            f"{settings.population:,} needs about {format_size(plan.search_memory)} of memory, and "
            f"{format_size(free_memory)} is free. Use {instead}."
        )


def check_simulator(env_id: str, insisted: bool) -> list[str]:
    if not (difference := SIMULATORS[env_id]().disagreement()):
        return []
    if insisted:
        return [f"{difference} The policy may score far lower in the test."]
    raise UsageError(
        f"{difference} A policy trained on it could fail on Gymnasium. "
        f"Choose with --simulator gymnasium or --simulator fast. Or: {SIMULATOR_REMEDY}"
    )
