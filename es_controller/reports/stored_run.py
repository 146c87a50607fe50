"""What a run folder tells about its run, whether that is finished, under way, killed or not yet begun."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from es_controller.config.options import SETTINGS
from es_controller.config.settings import (
    AIDS,
    CONDITIONS,
    GOAL,
    LAUNCH_SETTINGS,
    MAPPINGS,
    OLD_SCRIPTS,
    SIDES,
    TUNING,
    ConditionSettings,
    GoalSettings,
    MatchSettings,
    Settings,
    TaskSettings,
)
from es_controller.core.metrics import INFO_PREFIX, RETURN
from es_controller.errors import UsageError
from es_controller.search.optimizers.registry import optimizers, options_of
from es_controller.store import history
from es_controller.store.lock import is_held
from es_controller.store.run_folder import RunFolder, has_finished
from es_controller.support.identity import Identity
from es_controller.zoo.registry import preset_for


@dataclass(frozen=True)
class StoredRun:
    folder: RunFolder
    settings: dict[str, Any]  # empty before the run has begun
    history: dict[str, np.ndarray]  # by column; NaN where a row has no value
    summary: dict[str, Any]  # empty until the run has ended

    @classmethod
    def read(cls, folder: RunFolder) -> "StoredRun":
        if not folder.path.is_dir():
            raise UsageError(f"There is no run folder {folder.path}.")
        if not folder.holds_a_run() and (inner := next(folder.path.glob(f"*/{folder.config.name}"), None)):
            raise UsageError(f"{folder.path} is no run, but holds some. Name them, such as {inner.parent}.")
        return cls(folder, folder.read_settings(), history.read_columns(folder.history), folder.read_summary())

    @property
    def generations(self) -> int:
        return len(self.history["generation"])

    @property
    def is_a_race(self) -> bool:
        return bool(np.isfinite(self.history.get(history.START, ())).any())

    @cached_property
    def course(self) -> dict[str, np.ndarray]:
        """The history. Of a race, only the generations of the start that led at the time."""
        if not self.is_a_race:
            return self.history
        starts = self.history[history.START]
        leaders = np.nan_to_num(self.history.get(history.LEADER, starts))
        leaders = np.where(leaders > 0, leaders, starts)
        leads = (starts == leaders) | (starts == np.append(leaders[1:], np.nan))  # its validation may take the lead
        return {name: values[leads] for name, values in self.history.items()}

    @property
    def surrogate(self) -> str | None:
        """If it has one, the population's returns are not on the scale of validation and test."""
        return Settings.of(self.settings).surrogate

    @property
    def is_rated(self) -> bool:
        """In self-play, a validation is a rating among the run's own champions."""
        return bool(self.settings.get("self_play"))

    @property
    def test(self) -> dict[str, Any] | None:
        """None unless it has a mean."""
        test = self.summary.get("test")
        return test if test and test["mean"] is not None else None

    @property
    def test_score(self) -> float | None:
        """On the scale of its validations."""
        return self.test.get("score", self.test["mean"]) if self.test else None

    @property
    def info(self) -> dict[str, float]:
        """The test's means of the metrics, by the names of their columns."""
        return {INFO_PREFIX + key: mean for key, mean in self.test["info"].items()} if self.test else {}

    @property
    def has_failed(self) -> bool:
        return self.summary.get("stop_reason") == "failed"

    @property
    def is_finished(self) -> bool:
        return has_finished(self.summary)

    @property
    def state(self) -> str:
        """The stop reason, or what stands in for it."""
        if self.summary:
            return str(self.summary["stop_reason"])
        if is_held(self.folder.lock):
            return "in progress"
        return "ended without a summary; --resume continues it" if self.generations else "no generation yet"

    @property
    def identity(self) -> Identity | None:
        return Identity(**self.summary["identity"]) if self.summary.get("identity") else None

    @cached_property
    def task(self) -> str:
        """Equal for runs whose scores mean the same, as far as their settings tell. Empty before it has begun."""
        if not self.settings:
            return ""
        chosen = TaskSettings.of(self.settings)
        code = [getattr(each, "short", each) for each in (preset_for(chosen.task).env_id, *chosen.wrapper)]
        conditions = {} if self.settings.get("nominal") else ConditionSettings.of(self.settings).given
        opponent = MatchSettings.of(self.settings).opponent_in_the_test
        return json.dumps([code, chosen.env_arg, chosen.action_mask, conditions, opponent], sort_keys=True)

    @cached_property
    def goal(self) -> GoalSettings:
        return GoalSettings.of(self.settings)

    @property
    def aim(self) -> tuple:
        """Equal for runs whose validations mean the same."""
        return self.goal.aims, self.goal.cvar

    @property
    def has_the_usual_aim(self) -> bool:
        """If not, its validations are on another scale than its returns."""
        return self.goal.aims[0] == (RETURN, 1) and not self.goal.cvar

    @property
    def validates_as_it_trains(self) -> bool:
        """Whether the population's returns are on the scale of its validations."""
        return self.measure == "return" and not self.surrogate

    @property
    def measure(self) -> str:
        """What its validations are."""
        return "rating" if self.is_rated else "return" if self.has_the_usual_aim else "score"

    @property
    def settings_that_apply(self) -> dict[str, Any]:
        """Without those of other optimizers and models, and the rarer ones that were left alone."""
        usual, optimizer = Settings.of({}), optimizers().get(self.settings.get("optimizer", ""))
        rare = {
            name
            for name, option in SETTINGS.items()
            if option.heading in (AIDS, CONDITIONS, GOAL, SIDES, TUNING, OLD_SCRIPTS)
        }
        rare |= {name for group in usual.of_plugins for name in group.options()}
        idle = {name for name, value in usual.as_table().items() if name in rare and self.settings.get(name) == value}
        if optimizer:
            idle |= {name for other in optimizers().values() for name in options_of(other)}
            idle -= set(options_of(optimizer))
        idle |= {"hidden", "recurrent", "output_gain", "symmetric"} if self.settings.get("model") else set()
        return {name: value for name, value in self.settings.items() if name not in idle}

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """Equal for runs that differ only in seed, or in what does not touch the result."""
        ignored = {"seed", "tensorboard", "info", "test_episodes", *LAUNCH_SETTINGS}
        complete = Settings.of(self.settings).as_table() if self.settings else {}
        arguments = {f"{name}.{key}": value for name in MAPPINGS for key, value in complete.pop(name, {}).items()}
        return {name: value for name, value in complete.items() if name not in ignored} | arguments
