"""Every step of some episodes: what the policy saw, what it did, and what followed."""

import contextlib
import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from es_controller.core.metrics import INFO_PREFIX, OUTCOMES
from es_controller.errors import RunError, UsageError
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.nesting import Description, leaves
from es_controller.problems.episodes import as_number
from es_controller.problems.loop import play_watched
from es_controller.reports.tables import as_csv
from es_controller.support.boundary import describe_exception, with_place
from es_controller.support.units import brief
from es_controller.tasks.agents.turns import turns_in
from es_controller.tasks.task import Task

FIRST_COLUMNS = ("episode", "step", "reward")
_MOST_NUMBERS = 50_000_000


@dataclass(frozen=True)
class Trace:
    observations: list[str]
    actions: list[str]
    metrics: list[str]
    episodes: list[np.ndarray]  # a row for each step: the reward, and then those three
    step_seconds: float | None

    @property
    def columns(self) -> list[str]:
        return [FIRST_COLUMNS[-1], *self.observations, *self.actions, *self.metrics]

    def as_csv(self) -> bytes:
        lines = [as_csv([dict.fromkeys((*FIRST_COLUMNS[:-1], *self.columns))]).partition("\n")[0]]
        for episode, table in enumerate(self.episodes):
            lines += (
                f"{episode},{step},{','.join(map(repr, row))}".replace("nan", "")
                for step, row in enumerate(table.tolist())
            )
        return "\n".join([*lines, ""]).encode(errors="replace")


def record(policy: SavedPolicy, task: Task, seeds: Sequence[int]) -> Trace:
    """From the very loop that scores. `task` has been fitted to the policy."""
    if any(task.agents.values()):
        raise UsageError(f"The agents of {task.label} differ in their spaces, so one trace cannot hold them.")
    spaces, episodes = policy.architecture.spaces, list[np.ndarray]()
    keys = [key for key in task.info if not (task.opponent and key in OUTCOMES)]
    recorders: list[_Recorder] = []

    def around(env: gymnasium.Env) -> _Recorder:
        recorders[:] = [_Recorder(env, *spaces, keys)]
        return recorders[0]

    try:
        with contextlib.chdir("."):
            for seed in seeds:
                play_watched(task, around, policy.player, seed)
                episodes.append(np.reshape(recorders[0].rows, (-1, recorders[0].width)))
                if sum(each.size for each in episodes) > _MOST_NUMBERS:
                    raise UsageError(f"A trace holds at most {_MOST_NUMBERS:,} numbers. Give fewer --episodes.")
    except (UsageError, RunError):
        raise
    except (Exception, SystemExit) as error:
        raise RunError(f"Tracing {task.label} failed: {with_place(describe_exception(error), error)}") from None
    taken, recorder = set(FIRST_COLUMNS), recorders[0]
    observations, actions = (_unique(recorder.names[side], f"{side}_", taken) for side in ("observation", "action"))
    return Trace(
        observations,
        actions,
        _unique(["agent"] * bool(task.agents) + keys, INFO_PREFIX, taken),
        episodes,
        recorder.step_seconds,
    )


def _unique(names: Sequence[str], prefix: str, taken: set[str]) -> list[str]:
    unique = []
    for name in names:
        while name in taken:
            name = prefix + name
        taken.add(name)
        unique.append(name)
    return unique


class _Recorder(gymnasium.Wrapper):
    """Images are left out."""

    def __init__(
        self, env: gymnasium.Env, observations: Description, actions: Description, keys: Sequence[str]
    ) -> None:
        super().__init__(env)
        self._turns = turns_in(env)
        self._keys, self._parts, self.names = keys, dict[str, list[tuple]](), dict[str, list[str]]()
        for side, description in (("observation", observations), ("action", actions)):
            parts = [(path, leaf) for path, leaf in leaves(description) if leaf["kind"] not in ("image", "unused")]
            self._parts[side] = [path for path, _ in parts]
            self.names[side] = self._names_of(side, sum(math.prod(leaf["shape"]) for _, leaf in parts))
        self.width = 1 + bool(self._turns) + sum(map(len, (*self.names.values(), keys)))
        seconds = (getattr(env.unwrapped, name, None) for name in ("step_seconds", "dt"))
        self.step_seconds = next((float(x) for x in seconds if isinstance(x, int | float) and x > 0), None)

    def _names_of(self, side: str, count: int) -> list[str]:
        core, attribute = self.env.unwrapped, f"{side}_names"
        is_unchanged = self._turns or getattr(self.env, f"{side}_space") == getattr(core, f"{side}_space")
        if (names := getattr(core, attribute, None)) is None or not is_unchanged:
            return [f"{side}_{number}" for number in range(count)]
        if isinstance(names, str) or len(names) != count:
            raise UsageError(f"{type(core).__name__}.{attribute} must be a list of {count} names, not {brief(names)}.")
        return [" ".join(str(name).split()) for name in names]

    def _numbers(self, side: str, value: Any) -> list[float]:
        parts = (functools.reduce(operator.getitem, path, value) for path in self._parts[side])
        return [number for part in parts for number in np.ravel(part).astype(float).tolist()]

    def reset(self, **arguments: Any) -> Any:
        result = self.env.reset(**arguments)
        self._seen, self.rows = self._numbers("observation", result[0]), list[list[float]]()
        return result

    def step(self, action: Any) -> Any:
        done = self._numbers("action", action) + (
            [list(self._turns.agents).index(self._turns.agent)] if self._turns else []
        )
        observation, reward, *_, info = result = self.env.step(action)
        self.rows.append(
            [as_number(reward), *self._seen, *done, *(as_number((info or {}).get(key)) for key in self._keys)]
        )
        self._seen = self._numbers("observation", observation)
        return result
