"""Keeping the run folder up to date, at a cost that does not depend on how short the generations are."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from es_controller.core.events import Listener
from es_controller.core.metrics import INFO_PREFIX
from es_controller.store import history
from es_controller.store.run_folder import SUMMARY_VERSION, Checkpoint, RunFolder
from es_controller.support.versions import versions
from es_controller.training.plan import Plan, Snapshot
from es_controller.training.state import TrainingState

if TYPE_CHECKING:
    from es_controller.store.tensorboard_log import TensorBoardLog

_AT_STAKE_SECONDS = 1.5  # of finished work that a kill may take
_MOST_PARAMETER_COLUMNS = 64


class RunWriter:
    def __init__(self, folder: RunFolder, plan: Plan, listener: Listener, restarts: int) -> None:
        self.folder, self._plan, self._listener, self._restarts = folder, plan, listener, restarts
        self._rows: list[history.Row] = []
        self._unsaved: Checkpoint | None = None
        self._saved_at = self._noted_at = time.monotonic()
        self._kept: Snapshot | None = None  # what best.h5 is to hold
        self._written: Snapshot | None = None
        self._tensorboard: TensorBoardLog | None = None
        self._latest: Checkpoint
        self._columns: list[str] = []
        self.has_lost_its_file = False  # best.h5, before a resume
        labels = (
            plan.parameters.labels()[:_MOST_PARAMETER_COLUMNS] if plan.parameters and not plan.goal.has_members else []
        )
        self.parameter_columns = [history.PARAMETER_PREFIX + label for label in labels]

    def load(self, state: TrainingState) -> None:
        """From the folder's checkpoint, if it has one."""
        if checkpoint := self.folder.read_checkpoint():
            if checkpoint.warning:
                self.folder.set_damaged_checkpoint_aside()
            if warning := state.restore(checkpoint):
                self._listener.warn(warning)
            # It may be better than the checkpoint's: the start and the end of a run are validated out of turn.
            self._kept = self._plan.read_best(self.folder)
            self.has_lost_its_file = self._kept is None
            if state.best:
                self.offer_policy(state.best)

    @property
    def policy_path(self) -> Path:
        return self.folder.best

    @property
    def has_a_policy(self) -> bool:
        return self._kept is not None

    @property
    def kept_policy(self) -> Snapshot:
        assert self._kept, "no generation has ended"
        return self._kept

    def offer_policy(self, policy: Snapshot) -> bool:
        """So the validation score of best.h5 never falls. Of two equal ones, the later is kept."""
        if is_best := self._kept is None or _standing(policy) >= _standing(self._kept):
            self._kept = policy
        return is_best

    def keep(self, policy: Snapshot) -> None:
        """For a front or a grid, whose best.h5 is a member."""
        self._kept = policy

    def start_over_with(self, state: TrainingState) -> None:
        """After the task has changed, the best policy has another score."""
        self._kept, self._latest = state.best, state.as_checkpoint(self._restarts)
        self._unsaved = self._latest
        self.flush()

    def begin(self, state: TrainingState) -> None:
        self._latest = self._unsaved = state.as_checkpoint(self._restarts)
        self.folder.check_ownership()
        if state.progress.generations:
            self.offer_policy(state.current())
        further = [INFO_PREFIX + key for key in self._plan.info_keys] + self.parameter_columns
        goal = self._plan.goal
        further += (
            [history.MEMBERS]
            if goal.has_members
            else [history.START, history.LEADER] * self._plan.settings.search.adapt
        )
        further += [history.SHORTFALL] * bool(goal.require)
        self._columns, aside = history.cut_back(self.folder.history, state.progress.generations, further)
        if aside:
            self._listener.warn(f"history.csv was not as we wrote it. The edited file is kept as {aside.name}.")
        if self._plan.settings.output.tensorboard:
            from es_controller.store import tensorboard_log

            columns = history.read_columns(self.folder.history)
            self._tensorboard = tensorboard_log.TensorBoardLog(self.folder.tensorboard)
            self._tensorboard.add(dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        self.flush()

    def note_generation(self, state: TrainingState, row: history.Row) -> None:
        """It is written now, unless the next is likely to end soon enough."""
        self._latest = self._unsaved = state.as_checkpoint(self._restarts)
        self._rows.append(row)
        if self._kept is None or self._kept.eval_return is None:  # it counts only until one has been validated
            self.offer_policy(state.current())
        now = time.monotonic()
        took, self._noted_at = now - self._noted_at, now
        if now + took - self._saved_at >= _AT_STAKE_SECONDS:
            self.flush()

    def flush(self) -> None:
        """History first: a resume can drop rows that are too many, but not make up missing ones."""
        checkpoint, rows = self._unsaved, self._rows
        self._unsaved, self._rows = None, []
        self.folder.check_ownership()
        if checkpoint:
            history.append_rows(self.folder.history, rows, self._columns)
            self.folder.write_checkpoint(checkpoint)
        if (policy := self._kept) and policy is not self._written:
            self._plan.write_best(self.folder, policy)
            self._written = policy
        if checkpoint:
            self._listener.saved(checkpoint.description["progress"]["generations"])
            if self._tensorboard:
                self._tensorboard.add(rows)
        self._saved_at = time.monotonic()

    def note_test(self, generation: int, mean: float | None) -> None:
        self._listener.measured({"test_mean": mean})
        if self._tensorboard:
            self.folder.check_ownership()
            self._tensorboard.add([{"generation": generation, "test_return": mean}])

    def write_summary(self, reason: str, workers: int, known: dict[str, Any]) -> dict[str, Any]:
        known = known | {
            "best_eval_return": self._kept and self._kept.eval_return,
            "identity": vars(self._plan.identity),
        }
        if self._plan.goal.require and self._kept:
            known["best_eval_shortfall"] = self._kept.shortfall
        if (named := self._plan.parameters) and self._kept:
            params = np.array(known.get("x", self._kept.params))
            known |= {"parameters": named.plain(params), "parameters_on_bounds": named.on_bounds(params)}
        population = known.pop("population", self._plan.settings.optimizer.population)
        summary = summarise(population, self._latest, reason, self._restarts, workers, **known)
        if surrogate := self._plan.settings.surrogate:
            returns = history.read_columns(self.folder.history)["return_mean"]
            summary[f"{surrogate}_return"] = float(returns[-1]) if len(returns) else None
        self.folder.write_summary(summary)
        return summary


def _standing(policy: Snapshot) -> tuple[float, ...]:
    """A score on fewer episodes is out of date."""
    return policy.episodes, *policy.standing, policy.generation


def summarise(
    population: int | None, checkpoint: Checkpoint | None, reason: str, restarts: int, workers: int, **known: Any
) -> dict[str, Any]:
    """The content of summary.json. `known` holds what the checkpoint does not."""
    progress = checkpoint.description["progress"] if checkpoint else {}
    best = checkpoint and checkpoint.description["best"]
    return {
        "format_version": SUMMARY_VERSION,
        "stop_reason": reason,
        **{name: progress.get(name, 0) for name in ("generations", "episodes", "env_steps", "invalid_episodes")},
        "seconds": round(progress.get("seconds", 0.0), 3),
        "population": population,
        "workers": workers,
        "restarts": restarts,
        "search_restarts": progress.get("search_restarts", 0),
        "best_eval_return": best["eval_return"] if best else None,
        "test": None,
        "error": None,
        "ranks": [],
        "optimizer_share": None,
        "versions": versions(),
    } | known
