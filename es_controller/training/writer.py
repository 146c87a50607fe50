"""Keeping the run folder up to date, at a cost that does not depend on how short the generations are."""

import time
from typing import TYPE_CHECKING, Any

from es_controller.core.events import Listener
from es_controller.core.versions import versions
from es_controller.formats.policy_file import SavedPolicy
from es_controller.store import history
from es_controller.store.run_folder import SUMMARY_VERSION, Checkpoint, RunFolder
from es_controller.training.plan import Plan
from es_controller.training.state import Snapshot, TrainingState, best_of

if TYPE_CHECKING:
    from es_controller.store.tensorboard_log import TensorBoardLog

_AT_STAKE_SECONDS = 1.5  # of finished work that a kill may take


class RunWriter:
    def __init__(self, folder: RunFolder, plan: Plan, listener: Listener, restarts: int) -> None:
        self._folder, self._plan, self._listener, self._restarts = folder, plan, listener, restarts
        self._rows: list[history.Row] = []
        self._unsaved: Checkpoint | None = None
        self._saved_at = self._noted_at = time.monotonic()
        self._policy_on_disk: tuple[int, float | None] | None = None
        self._tensorboard: TensorBoardLog | None = None
        self._latest: Checkpoint

    def load_state(self) -> TrainingState:
        """From the folder's checkpoint, if it has one."""
        state = TrainingState(self._plan)
        if checkpoint := self._folder.read_checkpoint():
            if checkpoint.warning:
                self._folder.set_damaged_checkpoint_aside()
            if warning := state.restore(checkpoint):
                self._listener.say(warning)
        return state

    def begin(self, state: TrainingState) -> None:
        self._latest = self._unsaved = state.as_checkpoint(self._restarts)
        if aside := history.cut_back(self._folder.history, state.progress.generations):
            self._listener.say(f"history.csv had other columns than ours, and is kept as {aside.name}.")
        if self._plan.settings.output.tensorboard:
            from es_controller.store import tensorboard_log

            columns = history.read_columns(self._folder.history)
            self._tensorboard = tensorboard_log.TensorBoardLog(self._folder.tensorboard)
            self._tensorboard.add(dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        self.flush()

    def note_generation(self, state: TrainingState, row: history.Row) -> None:
        """It is written now, unless the next is likely to end soon enough."""
        self._latest = self._unsaved = state.as_checkpoint(self._restarts)
        self._rows.append(row)
        now = time.monotonic()
        took, self._noted_at = now - self._noted_at, now
        if now + took - self._saved_at >= _AT_STAKE_SECONDS:
            self.flush()

    def flush(self) -> None:
        """History first: a resume can drop rows that are too many, but not make up missing ones."""
        checkpoint, rows = self._unsaved, self._rows
        self._unsaved, self._rows = None, []
        if checkpoint:
            history.append_rows(self._folder.history, rows)
            self._folder.write_checkpoint(checkpoint)
            generation = checkpoint.description["progress"]["generations"]
            if generation:
                arrays = checkpoint.arrays
                self.write_policy(best_of(checkpoint) or Snapshot(arrays["average"], arrays["normaliser"], generation))
            self._listener.saved(generation)
            if self._tensorboard:
                self._tensorboard.add(rows)
        self._saved_at = time.monotonic()

    def note_test(self, generation: int, mean: float | None) -> None:
        self._listener.measured({"test_mean": mean})
        if self._tensorboard:
            self._tensorboard.add([{"generation": generation, "test_return": mean}])

    def write_policy(self, policy: Snapshot) -> None:
        if self._policy_on_disk == (policy.generation, policy.eval_return):
            return
        plan, settings = self._plan, self._plan.settings
        origin = {
            "task": settings.task.task,
            "simulator": settings.task.simulator,
            "optimizer": settings.optimizer.optimizer,
            "seed": settings.search.seed,
            **plan.family.origin(plan.family_settings),
            "generation": policy.generation,
            "eval_return": policy.eval_return,
        }
        SavedPolicy(plan.task, plan.architecture, policy.params, policy.normaliser, origin).write(self._folder.best)
        self._policy_on_disk = (policy.generation, policy.eval_return)

    def write_summary(self, reason: str, workers: int, known: dict[str, Any]) -> dict[str, Any]:
        summary = summarise(self._plan, self._latest, reason, self._restarts, workers, **known)
        if stand_in := self._plan.settings.stand_in:
            returns = history.read_columns(self._folder.history)["return_mean"]
            summary[f"{stand_in}_return"] = float(returns[-1]) if len(returns) else None
        self._folder.write_summary(summary)
        return summary


def summarise(
    plan: Plan, checkpoint: Checkpoint | None, reason: str, restarts: int, workers: int, **known: Any
) -> dict[str, Any]:
    """The content of summary.json. `known` holds what the checkpoint does not."""
    progress = checkpoint.description["progress"] if checkpoint else {}
    best = checkpoint and checkpoint.description["best"]
    return {
        "format_version": SUMMARY_VERSION,
        "stop_reason": reason,
        **{name: progress.get(name, 0) for name in ("generations", "episodes", "env_steps", "invalid_episodes")},
        "seconds": round(progress.get("seconds", 0.0), 3),
        "population": plan.settings.optimizer.population,
        "workers": workers,
        "restarts": restarts,
        "best_eval_return": best["eval_return"] if best else None,
        "test": None,
        "error": None,
        "ranks": [],
        "versions": versions(),
    } | known
