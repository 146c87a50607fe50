"""The lines before and after a run."""

import shlex
import signal
import textwrap
from typing import Any

from es_controller.config.options import flag
from es_controller.config.settings import LaunchSettings
from es_controller.core.events import Ending
from es_controller.core.parameters import describe_bounds, describe_parameters
from es_controller.core.problem import Purpose
from es_controller.search.scores import describe_info, describe_score, describe_verdict, unmet_by_run
from es_controller.store.run_folder import RunFolder, has_finished
from es_controller.support.code import Code, short_name
from es_controller.support.units import brief, counted, format_duration, format_return, listed
from es_controller.tasks.backends.plain import GYMNASIUM
from es_controller.tasks.conditions import describe_conditions
from es_controller.tasks.task import Task
from es_controller.training.exploring.emitter import COUNT as EMITTERS
from es_controller.training.plan import Plan
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.racing import narration as racing
from es_controller.training.racing.tuning import FIRST_EVAL_EPISODES, VALIDATION_SHARE
from es_controller.training.stopping import describe_rules

_LABEL_WIDTH = 11
_WRAPPED = (
    "Agents",
    "Conditions",
    "Goal",
    "Members",
    "Met",
    "Nearest",
    "Searches",
    "Race",
    "Aids",
    "Begins at",
    "Parameters",
    "On a bound",
)


def table(rows: dict[str, str]) -> list[str]:
    return [
        f"{label:<{_LABEL_WIDTH}}{_wrapped(text) if label in _WRAPPED else text}"
        for label, text in rows.items()
        if text
    ]


def _wrapped(text: str) -> str:
    return f"\n{'':<{_LABEL_WIDTH}}".join(textwrap.wrap(text, 79 - _LABEL_WIDTH, break_on_hyphens=False))


def opening(plan: PolicyPlan, folder: RunFolder, workers: str) -> list[str]:
    settings = plan.settings
    tested = settings.evaluation.test_episodes
    start = f", starting from {settings.policy.init}" if settings.policy.init else ""
    shared = "" if plan.space.sources is None else f", symmetric, so {plan.space.size:,} are searched"
    seen = "; ".join(plan.architecture.describe_reading())
    library = "PettingZoo" if plan.task.agents else "Gymnasium"
    where = f"{library}, with the task's wrappers" if plan.task.wrappers else f"unmodified {library}"
    return table(
        {
            "Task": _task(plan),
            "Agents": _agents(plan),
            "Conditions": _conditions(plan),
            "Goal": _goal(plan),
            **plan.family.plan_rows(plan.architecture, settings.policy, plan.family_settings),
            "Policy": _wrapped(listed([each.label for each in plan.shapes], "or"))
            if plan.other_shapes
            else f"{plan.architecture}{shared}{start}",
            "Begins at": describe_parameters(plan.parameters.plain(plan.start()[0])) if plan.parameters else "",
            "Sees": seen and f"{seen} (--observe-as)",
            **_search(plan),
            "Aids": _aids(plan),
            "Episodes": "" if settings.task.on_simulator else plan.findings.describe_reuse(settings.task.reuse_env),
            "Validation": _validation(plan),
            "Test": f"{counted(tested, 'episode')} on {where}{_cut(plan.task)}" if tested else "none",
            **launch_rows(plan, folder, workers),
        }
    )


def launch_rows(plan: Plan, folder: RunFolder, workers: str) -> dict[str, str]:
    rules = [text for reason, text in describe_rules(plan.settings.stop).items() if reason != "converged"]
    resuming = "" if plan.resumed_at is None else f", resuming after generation {plan.resumed_at}"
    restarts = {"Restarts": str(plan.restart_rules)} if plan.restart_rules.most else {}
    return restarts | {"Stops at": ", or ".join(rules), "Workers": workers, "Run folder": f"{folder.path}{resuming}"}


def _task(plan: PolicyPlan) -> str:
    name, env_id = plan.settings.task.task, plan.task.id
    parts = [plan.task.label if name == env_id else f"{name} ({env_id})"]
    parts += [f"{key}={brief(value)}" for key, value in plan.task.arguments.items()]
    parts += [f"wrapped in {code.short}" for code in plan.task.wrappers]
    if plan.task.action_mask:
        parts.append("with its action mask")
    if (backend := plan.venues[Purpose.TRAINING].backend) is not GYMNASIUM:
        parts += [backend.label, *([backend.path(backend, plan.task)] if backend.path else [])]
    return ", ".join(parts)


def _search(plan: PolicyPlan) -> dict[str, str]:
    rows = racing.opening_rows(plan) if plan.settings.search.adapt else {"Search": describe_search(plan)}
    if not plan.goal.has_members:
        return rows
    return {"Searches": f"{EMITTERS} at once that restart at members, each with {rows['Search']}"}


def _members(plan: PolicyPlan, folder: RunFolder, about: dict[str, Any]) -> str:
    filled = f", {about['coverage']:.2%} of the cells" if "coverage" in about else ""
    scored = f"{counted(about['episodes'], 'episode')} each, {plan.venues[Purpose.VALIDATION].backend.label}"
    return (
        f"{about['count']:,} in {folder.members_table}{filled}, scored on {scored}; best.h5 is number {about['best']}"
    )


def _agents(plan: PolicyPlan) -> str:
    agents, match = plan.task.agents, plan.settings.match
    if not (opponent := plan.task.opponent):
        return f"{len(agents)}, and the return is their mean" if agents else ""
    if not match.self_play:
        return f"two sides, each in turn against {short_name(opponent)}"
    pool = f"up to {counted(match.champions, 'earlier champion')}"
    return f"self-play on both sides against {pool}; the test is against {short_name(opponent)}"


def _conditions(plan: PolicyPlan) -> str:
    text = ", ".join(describe_conditions(plan.venues[Purpose.TRAINING].task.conditions))
    return text + "; in training only" * plan.settings.evaluation.nominal


def _goal(plan: PolicyPlan) -> str:
    (key, sign), *_ = plan.goal.aims
    return ", ".join(plan.goal.describe()) + f"; validation shows minus {key}" * (sign < 0) if plan.goal.given else ""


def _cut(task: Task) -> str:
    return f", cut at {task.step_limit:,} steps" if task.step_limit and not task.ends_by_itself else ""


def _aids(plan: PolicyPlan) -> str:
    """All that makes training differ from the test."""
    training, decay = plan.venues[Purpose.TRAINING], plan.settings.search.weight_decay
    aids = [] if training.backend is GYMNASIUM else [f"training {training.backend.label}"]
    aids += [*training.aids.describe(), *(f"the wrapper {code.short}" for code in training.task.train_wrappers)]
    if plan.settings.match.self_play:
        aids.append("champions that sometimes move at random")
    if plan.settings.episodes.cap_time:
        aids.append("training episodes cut at twice the last mean length")
    if decay:
        aids.append(f"weight decay {decay:g}")
    if plan.goal.enough_episodes and not plan.goal.has_members:
        aids.append("the hardest of many scouted seeds")
    if plan.settings.open & {"max_steps", "reward_shift"} and not plan.goal.has_members:
        aids.append("those that the race tries")
    return ", ".join(aids) or "none, and no weight decay"


def describe_search(plan: Plan) -> str:
    optimizer, episodes = plan.settings.optimizer, plan.settings.episodes
    each = f"{'1 to ' if episodes.episode_ramp else ''}{counted(episodes.episodes, 'episode')} each"
    size = f"population {optimizer.population}, {each}"
    name = optimizer.optimizer.short if isinstance(optimizer.optimizer, Code) else optimizer.optimizer
    return f"{name}, {size}, sigma {optimizer.sigma:g}, seed {plan.settings.search.seed}"


def _validation(plan: PolicyPlan) -> str:
    evaluation, where = plan.settings.evaluation, plan.venues[Purpose.VALIDATION].backend.label
    first, text = evaluation.eval_every, counted(evaluation.eval_episodes, "episode")
    left_open = frozenset() if plan.goal.has_members else plan.settings.open
    if "eval_episodes" in left_open:
        text = f"{FIRST_EVAL_EPISODES} episodes, and more as the run grows,"
    doubling = f" after generations {first}, {2 * first}, {4 * first} and so on"
    if "eval_every" in left_open:
        text += f" whenever that adds at most {VALIDATION_SHARE:.0%} to the steps"
    else:
        text += doubling if evaluation.eval_doubling else f" every {counted(first, 'generation')}"
    text += _cut(plan.venues[Purpose.VALIDATION].task) + ", for a rating" * plan.settings.match.self_play
    return text if where == plan.venues[Purpose.TRAINING].backend.label else f"{text}, {where}"


def closing(
    plan: PolicyPlan, folder: RunFolder, ending: Ending, summary: dict[str, Any], advice: list[str]
) -> list[str]:
    spent = f"{counted(summary['generations'], 'generation')}, {counted(summary['episodes'], 'episode')}"
    rows = {
        "Stopped": why_stopped(plan, ending, summary["stop_reason"]),
        "Trained": f"{spent}, {format_duration(summary['seconds'])}",
    }
    race = racing.closing_rows(plan, summary)
    if race:
        rows["Winner"] = race["Winner"]
    elif plan.goal.has_members:
        rows["Members"] = _members(plan, folder, summary["members"]) if "members" in summary else ""
    elif summary["search_restarts"]:
        rows["Searches"] = f"{summary['search_restarts'] + 1}; the policy is the best of them all"
    if summary["restarts"]:
        rows["Restarts"] = str(summary["restarts"])
    if summary["invalid_episodes"]:
        rows["Invalid"] = f"{counted(summary['invalid_episodes'], 'episode')} met NaN or infinity"
    if len(summary["ranks"]) > 1:
        busy = [rank["busy_share"] for rank in summary["ranks"]]
        each = ", ".join(f"{share:.0%}" for share in busy)
        rows["Ranks busy"] = each if len(busy) <= 8 else f"{min(busy):.0%} to {max(busy):.0%}"
    if (surrogate := plan.settings.surrogate) and (last := summary.get(f"{surrogate}_return")) is not None:
        rows[surrogate.capitalize()] = f"{format_return(last)} in the last generation; not a real score"
    if "champions" in summary and summary["best_eval_return"] is not None:
        rows["Rating"] = f"{summary['best_eval_return']:.0f} Elo points among its champions, where the first had 0"
    elif summary["best_eval_return"] is not None:
        venue = plan.venues[Purpose.VALIDATION]
        where = "" if venue.backend is GYMNASIUM else f", {venue.backend.label}"
        rows["Validation"] = f"{format_return(summary['best_eval_return'])} at best{where}{_cut(venue.task)}"
    if summary.get("best_eval_shortfall"):
        rows["Nearest"] = "no policy kept the requirements with a margin in validation, and this is the nearest"
    if summary["test"]:
        rows["Test"] = f"{describe_score(summary['test'])} of {plan.task.label}"
        rows["Info"] = ", ".join(describe_info(summary["test"]["info"]))
        rows |= {label: text for label, text in describe_verdict(summary["test"]).items() if label != "Conditions"}
    rows |= parameter_rows(summary)
    if folder.best.exists():
        rows["Policy"] = str(folder.best)
    indents: dict[str, Any] = {"initial_indent": "Advice".ljust(_LABEL_WIDTH), "subsequent_indent": " " * _LABEL_WIDTH}
    advised = [line for sentence in advice for line in textwrap.wrap(sentence, 79, break_on_hyphens=False, **indents)]
    last = {"Directly": race.get("Directly", ""), "NOT MET": unmet_by_run(summary) * has_finished(summary)}
    return [*table(rows), *advised, *table(_next_steps(plan, folder, summary) | last)]


def parameter_rows(summary: dict[str, Any]) -> dict[str, str]:
    bounds = describe_bounds(summary.get("parameters_on_bounds", {}))
    return {"Parameters": describe_parameters(summary.get("parameters", {})), "On a bound": bounds}


def why_stopped(plan: Plan, ending: Ending, reason: str) -> str:
    if ending.signal_number == signal.SIGALRM:
        return f"{reason}: the Slurm allocation is about to end"
    if ending.signal_number:
        return f"{reason} by {signal.Signals(ending.signal_number).name}"
    rules = describe_rules(plan.settings.stop)
    return f"{reason} ({rules[reason]})" if reason in rules else reason


def _next_steps(plan: PolicyPlan, folder: RunFolder, summary: dict[str, Any]) -> dict[str, str]:
    unfinished = summary["stop_reason"] in ("interrupted", "failed")
    if any(code.is_object for code in plan.settings.users_code):
        return {"Resume": f"call train again with out={str(folder.path)!r}, resume=True"} if unfinished else {}
    resume = ["es-train", plan.settings.task.task, "--out", str(folder.path), "--resume"]
    if unfinished:
        return {"Resume": shlex.join([*resume, *_launch_flags(plan.settings.launch)])}
    steps = {"Score it": shlex.join(["es-eval", str(folder.path)])}
    steps["See it"] = shlex.join(["es-report", str(folder.path)])
    if summary["stop_reason"] != "converged":  # the generations of a race differ much in size
        counter = "env_steps" if plan.settings.search.adapt else "generations"
        steps["Train on"] = shlex.join([*resume, flag(f"max_{counter}"), str(2 * summary[counter])])
    return steps


def _launch_flags(launch: LaunchSettings) -> list[str]:
    words = []
    for name in ("workers", "hostfile", "episode_timeout"):
        if (value := getattr(launch, name)) not in (None, "auto"):
            words += [flag(name), str(value)]
    if launch.oversubscribe:
        words.append("--oversubscribe")
    return [*words, *(f"--mpi-arg={each}" for each in launch.mpi_arg)]
