"""What a goal or a fixed episode changes in the plan of a run."""

import math
from typing import Any

from es_controller.config.options import flag
from es_controller.config.settings import AidSettings, ConditionSettings, EvaluationSettings, Settings
from es_controller.errors import UsageError
from es_controller.search.objectives import Goal
from es_controller.training.resolve import Values
from es_controller.zoo.preset import Preset
from es_controller.zoo.registry import untuned

_MOST_AIMS = 3
_TRAINING_EPISODES_FOR_ONE_TO_JUDGE = 4
_NOT_FOR_MEMBERS = ["target_return", "patience", "plateau", "search_restarts", "retrain", "seeds_by_pair", "cap_time"]
_NOT_FOR_MEMBERS += ["train_wrapper", "nominal", *AidSettings.options().keys() - {"max_steps"}]


def check_goal(values: Values) -> None:
    goal = Goal.of(values)
    keys = [key for key, _ in goal.aims]
    if len(keys) > _MOST_AIMS or len(set(keys)) < len(keys):
        raise UsageError(f"--minimize and --maximize must name 1 to {_MOST_AIMS} different metrics, not {keys}.")
    if len(keys) > 1 and goal.diversity:
        raise UsageError("--diversity keeps one best policy in each cell, so it takes one metric to optimise.")
    if values.get("nominal") and not ConditionSettings.of(values).given:
        raise UsageError("--nominal leaves out the conditions, such as --randomize, but there are none.")


def without_aids_against(given: Values, preset: Preset) -> Preset:
    """A preset's target and cuts are for the mean return, and its tuning is for a single search."""
    if (goal := Goal.of(given)).has_members:
        if stray := next((name for name in _NOT_FOR_MEMBERS if given.get(name) not in (None, 0, ())), None):
            raise UsageError(f"{flag(stray)} is for the search of one policy, not of a front or a grid.")
        return untuned(preset, search_restarts=0).without(["plateau"])
    dropped = ["target_return"] if goal.given or ConditionSettings.of(given).given else []
    dropped += ["plateau"] * bool(goal.require)  # keeping them first costs score, which looks like no gain
    return preset.without(dropped + ["max_steps", "stall_steps"] * goal.needs_whole_episodes)


def suited_to_the_goal(values: Values, given: Values) -> Values:
    """Numbers of episodes that the user has not given. A race finds some of them itself."""
    goal, settings, suited = Goal.of(values), Settings.of(values), dict[str, Any]()
    if settings.conditions.fixed_episode is not None:
        suited = dict.fromkeys(("episodes", *("eval_episodes", "test_episodes") * (not settings.evaluation.nominal)), 1)
    elif enough := goal.enough_episodes:
        usual = EvaluationSettings.of(values)
        suited = {"test_episodes": max(enough, usual.test_episodes)}
        if "episodes" not in settings.open:
            suited["episodes"] = max(goal.first_episodes, settings.episodes.episodes)
        if "eval_episodes" not in settings.open:
            suited["eval_episodes"] = max(enough, usual.eval_episodes)
        if not settings.open & {"eval_every", "eval_episodes"}:
            counts = suited | given
            generation = settings.optimizer.population * counts.get("episodes", goal.first_episodes)
            every = math.ceil(_TRAINING_EPISODES_FOR_ONE_TO_JUDGE * counts["eval_episodes"] / generation)
            suited["eval_every"] = max(every, usual.eval_every)
    return values | {name: value for name, value in suited.items() if name not in given}
