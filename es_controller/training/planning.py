"""From a request to a plan, with every check that can be made before a rank starts. Nothing here writes."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from es_controller.config.settings import (
    BUDGETS,
    ConditionSettings,
    GoalSettings,
    MatchSettings,
    PolicySettings,
    Settings,
    TaskSettings,
)
from es_controller.core.backend import Backend
from es_controller.core.search_space import SearchSpace
from es_controller.errors import UsageError
from es_controller.formats.policy_file import SavedPolicy, read_policy
from es_controller.policies.actions import is_box_of_floats
from es_controller.policies.architecture import Architecture
from es_controller.policies.family import ModelFamily, NetworkHints
from es_controller.policies.network import Networks
from es_controller.policies.registry import families, family_asked_for, family_of
from es_controller.policies.team import Teams
from es_controller.search.named_space import NamedSpace
from es_controller.search.optimizers.mirrored_cma import MirroredCma
from es_controller.search.optimizers.registry import default_optimizer
from es_controller.store.run_folder import FIXED_ARRAYS, RunFolder
from es_controller.support.trust import Use, check_trust, signatures_of
from es_controller.tasks.aids import Aids
from es_controller.tasks.backends.choice import judge_agreement, uncovered_note
from es_controller.tasks.backends.plain import GYMNASIUM
from es_controller.tasks.findings import LONGEST_EPISODE, USUAL_STEP_LIMIT, Findings
from es_controller.tasks.task import Task
from es_controller.training import resolve
from es_controller.training.goal_planning import check_goal, suited_to_the_goal, without_aids_against
from es_controller.training.match_planning import (
    has_few_games,
    opposed,
    refuse_one_model_for_all,
    suited_to_self_play,
    suited_to_the_agents,
)
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.racing.tuning import first_plans
from es_controller.training.request import Request
from es_controller.training.search_checks import check_policy_size, check_search
from es_controller.training.task_checks import TaskChecks
from es_controller.training.venues import aids_of_simulator, choose_for_a_new_run, simulator_on_offer, venues_for
from es_controller.zoo.preset import Preset
from es_controller.zoo.registry import preset_in, untuned

_TIMES_THE_FIRST_EPISODE = 10
_LAYERS_TO_RACE = ({"hidden": (16,), "recurrent": False}, {"hidden": (8,), "recurrent": True})
_MOST_FEATURES_FOR_LAYERS = 2000
_LEAST_EPISODES, _LEAST_MEAN_LENGTH = 3000, 50  # in the budget of a race: of full length, and where they end early
_NEGLIGIBLE_SECONDS = 0.03  # of the optimizer in a generation


def make_plan(
    request: Request, earlier: RunFolder | None, free_memory: Callable[[], int], checks: TaskChecks | None = None
) -> PolicyPlan:
    """`earlier` is the run to continue, if any."""
    checks = checks or TaskChecks()
    notes: list[str] = []
    warnings: list[str] = []
    checkpoint = earlier.read_checkpoint() if earlier else None
    stored = checkpoint.description if checkpoint else {}
    values = resolve.for_resumed_run(request, earlier, checkpoint, warnings) if earlier else request.settings
    if "task" not in values:
        raise UsageError("Name a task, such as: es-train car_racing")

    # A checkpoint or an --init policy brings its architecture along.
    initial = read_policy(values["init"]) if values.get("init") and not stored else None
    architecture = initial.architecture if initial else None
    if "point" in stored:
        raise UsageError("This is a run of minimize. To resume it, call minimize again with resume=True.")
    if earlier and stored:
        arrays = FIXED_ARRAYS.read(earlier.fixed_arrays)[1] if earlier.fixed_arrays.exists() else {}
        architecture = family_of(stored["architecture"]).read_from_run(stored, earlier.path, arrays)
    if architecture and (code := architecture.users_code) and not values.get("model"):
        source, signatures = (values["init"], initial.signatures) if initial else (earlier and earlier.path, ())
        check_trust(source, [Use(code)], signatures, request.trust)
    family = family_of(architecture.description()) if architecture else family_asked_for(values)
    preset = preset_in(values, is_stored=bool(earlier))
    check_goal(values)
    asked = _task_asked_for(preset, values, stored)
    simulator = simulator_on_offer(preset, asked, values, checks, notes)
    findings = checks.findings(asked)
    values = values if earlier else suited_to_the_agents(values, findings)
    kept = earlier.opponent if earlier and earlier.opponent.exists() else None
    tested, trained = opposed(asked, findings, MatchSettings.of(values), kept, request.trust)
    if simulator and not trained.can_be_compiled:
        notes.append(uncovered_note("this opponent" if trained.rival else "two players on one side"))
        simulator = None
    if findings.has_several_kinds and not architecture:
        if type(family) is not Networks:
            refuse_one_model_for_all(asked, findings)
        family = Teams()
    if values.get("model") and not architecture:  # what suits the run depends on its kind
        policy = PolicySettings.of(_how_to_observe(findings) | values)
        architecture = family.create(findings, policy, policy, preset.hints_for_any_model)
    elif architecture:
        architecture.spaces.check_fit(findings, f"The policy {values['init']}" if initial else "The run")
        architecture = _with_todays_code(architecture, values.get("model"), is_resumed=bool(stored))
    if architecture and architecture.parameters:
        preset = untuned(preset, sigma=1.0)
    elif values.get("raw") or (architecture and architecture.spaces.are_raw):
        preset = untuned(preset)
    if not earlier:
        is_covered = not architecture or architecture.runs_on_simulators
        is_covered &= not (family.reads_its_actions and asked.conditions.disturbs)
        where = choose_for_a_new_run(simulator, asked, values, is_covered, checks, notes)
        preset = without_aids_against(values, preset)
        values = suited_to_the_goal(resolve.for_new_run(values, preset, where, family, architecture), values)
        values = suited_to_self_play(values, findings)

    task, training_task = _settled(tested, findings, TaskSettings.of(values), values.get("max_steps"), stored)
    training_task = dataclasses.replace(training_task, opponent=trained.opponent, rival=trained.rival)
    if not TaskSettings.of(values).on_simulator:
        simulator = None
    elif not simulator:
        raise UsageError(f"The run began on a fast form of {task.label}, which its code no longer offers.")
    notes += findings.describe_limit(task)
    if not earlier and findings.fast_form == "compiled" and not findings.trouble:
        checks.meaning(asked)
    if not earlier and findings.useless_actions:
        raise UsageError(f"{task.label} {findings.useless_actions}")
    if not earlier:
        values = _suited_to(findings, simulator or GYMNASIUM, values) | values

    policy, own, hints = PolicySettings.of(values), family.settings_group.of(values), preset.hints
    architecture = architecture or family.create(findings, policy, own, hints)
    if simulator and not architecture.runs_on_simulators:
        raise UsageError(f"The run began with a compiled model, which {architecture.label} no longer is.")
    if policy.raw and not architecture.feature_count:
        raise UsageError("--raw is for our network or a torch module. Your model has raw observations already.")
    if policy.param:
        architecture.parameters_for(policy.param)
    if initial:
        initial = SavedPolicy(task, *family.for_training(architecture, initial.params, initial.normaliser, hints))
        architecture = initial.architecture
    check_policy_size(architecture, free_memory())
    if task.action_mask and not architecture.feature_count:
        raise UsageError("--action-mask chooses among a network's outputs, but a Model gives the action itself.")
    if task.agents and findings.has_action_mask and architecture.takes_a_mask:  # so that its exports take one
        task = dataclasses.replace(task, action_mask=True)
    if values.get("train_action_noise") and not is_box_of_floats(findings.action_space):
        raise UsageError(f"--train-action-noise needs a Box of floats as actions, not {findings.action_space}.")

    settings = Settings.of(values)
    if not settings.optimizer.optimizer:  # if it is open, this one stands in for the checks
        name = MirroredCma.name if settings.open else default_optimizer(architecture.parameter_count)
        settings = dataclasses.replace(settings, optimizer=dataclasses.replace(settings.optimizer, optimizer=name))
    space_of = functools.partial(_search_space, family, hints, initial)
    for each in families():
        notes += each.check(settings.group(each.settings_group), architecture, preset.name, resumed=bool(stored))
    own_aids = aids_of_simulator(simulator, preset, family.preset_variants(own), task, stored) if simulator else None
    aids, elsewhere = Aids(settings.aids, own_aids), family.training_backend(architecture, own)
    venues = venues_for(task, training_task, simulator or GYMNASIUM, aids, elsewhere, settings.evaluation.nominal)
    plan = PolicyPlan(
        settings=settings,
        family=family,
        architecture=architecture,
        space=space_of(architecture, policy),
        space_of=space_of,
        other_shapes=_other_shapes(architecture, settings, stored),
        longest_allowed=stored.get("longest_allowed") if stored else _longest_allowed(findings),
        has_few_games=stored.get("has_few_games", has_few_games(settings, findings)),
        initial=initial,
        stored=stored,
        identity=findings.identity(
            task, [architecture.users_code, settings.optimizer.optimizer, *task.train_wrappers, task.opponent]
        ),
        signatures=signatures_of(resolve.uses_in(settings.as_table())),
        worker_memory=findings.memory,
        notes=tuple(notes),
        warnings=(*warnings, *findings.warnings),
        findings=findings,
        venues=venues,
        simulator_aids=own_aids,
        earlier_test=_test_of(earlier),
        kept_opponent=kept,
    )
    if architecture.parameters:
        plan.start()  # refuses one outside its bounds
    plan = check_search(plan, request, free_memory(), first_plans(plan) if settings.search.adapt else ())
    if plan.optimizer_seconds > _NEGLIGIBLE_SECONDS:
        seconds = simulator.episode_seconds if simulator else checks.episode_seconds(task, findings)
        plan = dataclasses.replace(plan, episode_seconds=seconds)
    if not simulator:
        return plan
    fallback = f"--init {earlier.path} --out NEW " if earlier else ""
    difference, is_insisted_on = checks.disagreement(simulator, asked), "simulator" in request.flags
    agreement = judge_agreement(difference, is_insisted_on, f"{fallback}--simulator gymnasium")
    return dataclasses.replace(plan, warnings=(*plan.warnings, *agreement))


def _with_todays_code(architecture: Architecture, model: str | None, is_resumed: bool) -> Architecture:
    if not (code := model or architecture.users_code):
        return architecture
    now, then = architecture.with_code(code), architecture.parameters
    if is_resumed and then and now.parameters and (difference := now.parameters.difference_from(then)):
        raise UsageError(f"Cannot resume with other parameters: {difference}. To go on: --init RUN --out NEW")
    return now


def _how_to_observe(findings: Findings) -> resolve.Values:
    return {"observe_as": "frames"} if findings.stacked_frames else {}


def _test_of(run: RunFolder | None) -> dict[str, Any] | None:
    with contextlib.suppress(UsageError):
        return run.read_summary().get("test") if run else None
    return None


def _task_asked_for(preset: Preset, values: resolve.Values, stored: Mapping[str, Any]) -> Task:
    chosen = TaskSettings.of(values)
    return Task(
        preset.env_id,
        chosen.env_arg,
        ends_by_itself=stored.get("ends_by_itself"),
        wrappers=chosen.wrapper,
        action_mask=chosen.action_mask,
        info=chosen.info,
        conditions=ConditionSettings.of(values),
        opponent=MatchSettings.of(values).opponent_in_the_test,
        needed=tuple(GoalSettings.of(values).keys),
        train_wrappers=chosen.train_wrapper,
    ).portable()


def _settled(
    asked: Task, findings: Findings, chosen: TaskSettings, max_steps: int | None, stored: Mapping[str, Any]
) -> tuple[Task, Task]:
    """The task of the test, and that of training and validation."""
    task = findings.settle(asked, chosen.reuse_env, max_steps)
    if not (stored and task.ends_by_itself and not asked.ends_by_itself):
        return task, task
    # A run that was cut before its environment was known to end goes on with that cut.
    return task, dataclasses.replace(task, step_limit=max_steps or USUAL_STEP_LIMIT, ends_by_itself=None)


def _suited_to(findings: Findings, backend: Backend, values: resolve.Values) -> resolve.Values:
    """Defaults that follow from the check of the environment, and from what a step costs."""
    suited = _how_to_observe(findings)
    if (longest := _longest_allowed(findings)) and not values.get("adapt"):
        suited["max_steps"] = longest
    if not values.keys() & BUDGETS:
        length = min(findings.time_limit or findings.first_episode_steps, values.get("max_steps") or LONGEST_EPISODE)
        suited["max_env_steps"] = max(backend.usual_steps, _LEAST_EPISODES * length)
        suited["max_episodes"] = backend.usual_steps // _LEAST_MEAN_LENGTH
    return suited


def _longest_allowed(findings: Findings) -> int | None:
    """A good policy may never end an episode that has no time limit, and the longest is too long to train on."""
    longest = max(USUAL_STEP_LIMIT, _TIMES_THE_FIRST_EPISODE * findings.first_episode_steps)
    return longest if findings.ends_by_itself else None


def _other_shapes(architecture: Any, settings: Settings, stored: Mapping[str, Any]) -> tuple[Architecture, ...]:
    """Those that race against the linear policy."""
    layers = stored.get("other_shapes", ())
    if not stored and "hidden" in settings.open and architecture.feature_count <= _MOST_FEATURES_FOR_LAYERS:
        layers = _LAYERS_TO_RACE if "recurrent" in settings.open else _LAYERS_TO_RACE[:1]
    return tuple(architecture.with_layers(x["hidden"], x["recurrent"]) for x in layers)


def _search_space(
    family: ModelFamily,
    hints: NetworkHints,
    initial: SavedPolicy | None,
    architecture: Architecture,
    policy: PolicySettings,
) -> SearchSpace:
    """An --init policy that is not symmetric cannot be searched as one."""
    if architecture.parameters:
        return NamedSpace.of(architecture.parameters)
    space = family.search_space(architecture, policy, hints)
    if initial and not np.allclose(space.params_of(space.values_of(initial.params)), initial.params):
        return family.search_space(architecture, dataclasses.replace(policy, symmetric=False), hints)
    return space
