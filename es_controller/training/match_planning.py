"""What several agents, an opponent and self-play change in the plan of a run."""

import dataclasses
from pathlib import Path

from es_controller.config.options import flag
from es_controller.config.settings import MatchSettings, Settings
from es_controller.config.values import RANDOM
from es_controller.errors import UsageError
from es_controller.formats.opponents import check_its_trust, with_its_rival
from es_controller.tasks.findings import Findings
from es_controller.tasks.task import Task
from es_controller.training.resolve import Values

_NOT_FOR_SELF_PLAY = ("cvar", "minimize", "maximize", "diversity", "fixed_episode")
_GAMES_OF_A_RATING = 256  # in a plain search
_MEAN_RATE = 0.35


def suited_to_the_agents(values: Values, findings: Findings) -> Values:
    """Of a new run. Where one side wins what the other loses, the mean over all agents could teach nothing."""
    values = {"self_play": True} | values if findings.is_zero_sum and not values.get("opponent") else values
    if not values.get("self_play"):
        if MatchSettings.of(values).champions != MatchSettings().champions:
            raise UsageError("--champions is the size of the pool of --self-play, so it needs that.")
        return values
    if stray := next((name for name in _NOT_FOR_SELF_PLAY if values.get(name) not in (None, ())), None):
        raise UsageError(f"Self-play rates a policy by its wins against many champions, so it takes no {flag(stray)}.")
    return values


def has_few_games(settings: Settings, findings: Findings) -> bool:
    """Of a race. Two policies can play only two games of a kind without chance, and in Python a run affords few."""
    has_many = findings.has_chance or settings.conditions.given or settings.task.on_simulator
    return settings.match.self_play and "optimizer" in settings.open and not (has_many or settings.goal.given)


def suited_to_self_play(values: Values, findings: Findings) -> Values:
    """With few games a search takes small steps, and each mirrored pair meets other slips."""
    if not (settings := Settings.of(values)).match.self_play:
        return values
    if not settings.open:
        return {"eval_episodes": _GAMES_OF_A_RATING} | values
    if not has_few_games(settings, findings):
        return values
    return {"mean_rate": _MEAN_RATE, "seeds_by_pair": True, "episodes": 2} | values


def refuse_one_model_for_all(task: Task, findings: Findings) -> None:
    if findings.has_several_kinds:
        raise UsageError(f"The agents of {task.label} differ in their spaces, which only our own networks can follow.")


def opposed(task: Task, findings: Findings, match: MatchSettings, kept: Path | None, trust: bool) -> tuple[Task, Task]:
    """The task of the test, and that of training. In self-play, each batch brings champions in place of `random`."""
    test = dataclasses.replace(task, agents=findings.agents, opponent=match.opponent_in_the_test)
    check_its_trust(test.opponent, kept, trust)
    test = with_its_rival(test, findings, kept)
    if not match.self_play or test.opponent == RANDOM:
        return test, test
    return test, with_its_rival(dataclasses.replace(test, opponent=RANDOM), findings)
