"""From the name that `--opponent` gives to a player."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from es_controller.config.settings import PolicySettings
from es_controller.config.values import RANDOM
from es_controller.errors import UsageError
from es_controller.formats.policy_file import SavedPolicy, read_policy
from es_controller.policies.architecture import Spaces
from es_controller.policies.family import NetworkHints
from es_controller.policies.named import NamedModels
from es_controller.policies.network import NetworkArchitecture
from es_controller.policies.seats import Player
from es_controller.policies.team import Team, spaces_by_kind
from es_controller.support import seeds
from es_controller.support.code import Code
from es_controller.support.units import listed
from es_controller.tasks.agents.turns import sides_of
from es_controller.tasks.findings import Findings
from es_controller.tasks.task import Task


def policy_behind(opponent: str | None, kept: Path | None = None) -> SavedPolicy | None:
    """If it names a file. `kept` is a run's own copy of that."""
    if opponent in (None, RANDOM) or isinstance(opponent, Code):
        return None
    if not (path := kept or Path(str(opponent))).exists():
        raise UsageError(f"There is no opponent {path}. --opponent takes a policy, a run, a model's code or random.")
    return read_policy(path)


def check_its_trust(opponent: str | None, kept: Path | None, trust: bool) -> None:
    """An opponent's file may name a model, like any policy."""
    if policy := policy_behind(opponent, kept):
        policy.check_trust(opponent, trust, None)


def with_its_rival(task: Task, findings: Findings, kept: Path | None = None) -> Task:
    """This runs the code that the opponent names."""
    if not task.opponent:
        return task
    if len(sides := sides_of(findings.agents)) != 2:
        has = f"the sides {listed([side[0] for side in sides][:8])}" if sides[1:] else "only one"
        raise UsageError(
            f"--self-play and --opponent need two sides, but {task.label} has {has}. A side is one of two agents, or "
            "all whose names differ only in a number at the end."
        )
    if policy := policy_behind(task.opponent, kept):
        policy.architecture.spaces.check_fit(findings, f"The opponent {task.opponent}")
        rival = Player(policy.with_model(None).architecture, policy.params, policy.normaliser)
    else:
        rival = _untrained(task.opponent, findings)
    return dataclasses.replace(task, rival=rival)


def _untrained(opponent: str, findings: Findings) -> Player:
    settings, rng = PolicySettings(model=opponent), seeds.generator(0, seeds.Stream.INITIAL_PARAMETERS)
    kinds: list[Any] = [
        NetworkArchitecture(*Spaces.of(each))
        if opponent == RANDOM
        else NamedModels().create(each, settings, settings, NetworkHints(), least_size=0)
        for each in (spaces_by_kind(findings) if findings.has_several_kinds else [findings])
    ]
    architecture = Team.of(kinds, findings.agents) if findings.has_several_kinds else kinds[0]
    params = np.concatenate([each.build().initial(rng) for each in kinds]).astype(kinds[0].parameter_type)
    normaliser = architecture.normaliser(np.zeros((2, architecture.feature_count)), 0, 0.0)
    return Player(architecture, params, normaliser, is_random=opponent == RANDOM)
