"""The training loop: ask, evaluate, tell, validate, record, until a stop rule is met. Then the test."""

from typing import Any

from es_controller.core.evaluator import Evaluator
from es_controller.core.events import Listener
from es_controller.core.problem import RETURN, Batch, Outcomes, Purpose
from es_controller.core.scores import score_of
from es_controller.errors import Interrupted
from es_controller.store.history import Row
from es_controller.store.run_folder import RunFolder
from es_controller.training.batches import Batches, with_new_failures
from es_controller.training.figures import fitness_of_candidates, history_row
from es_controller.training.meter import EpisodeMeter, TrainingMeter
from es_controller.training.plan import Plan
from es_controller.training.state import Snapshot
from es_controller.training.validation import Validator
from es_controller.training.writer import RunWriter


class Trainer:
    def __init__(self, plan: Plan, folder: RunFolder, evaluator: Evaluator, listener: Listener, restarts: int) -> None:
        settings, seed = plan.settings, plan.settings.search.seed
        self._plan, self._evaluator, self._listener = plan, evaluator, listener
        self._writer = RunWriter(folder, plan, listener, restarts)
        self._state = self._writer.load_state()
        self._batches = Batches(settings.episodes, settings.optimizer.population, seed, bool(settings.policy.init))
        self._validator = Validator(settings.evaluation, settings.stop.target_return, seed, self._evaluate_aside)
        self._meter = TrainingMeter(listener, plan.stop_rules, self._state.progress, settings.stand_in)
        self._results: dict[str, Any] = {}

    def train(self) -> dict[str, Any]:
        """Returns the summary."""
        state = self._state
        self._writer.begin(state)
        while not (reason := self._plan.stop_rules.reason(state.progress, state.search.sigma)):
            if scouting := self._batches.for_scouting(state):
                state.failed_seeds = with_new_failures(
                    state.failed_seeds, scouting, self._evaluate_aside(scouting).table
                )
            row = self._train_one_generation()
            if self._validator.is_due(state.progress.generations):
                policy = self._validator.validate(state)
                row["eval_return"] = policy.eval_return
                self._meter.validated(policy.eval_return, is_best=policy is state.best)
            row["seconds"] = self._meter.update_clock()
            self._writer.note_generation(state, row)
        self._writer.flush()
        self._results["ranks"] = self._evaluator.ranks()

        policy = self._validator.final_policy(state)
        self._writer.write_policy(policy)
        self._results["best_eval_return"] = policy.eval_return
        if episodes := self._plan.settings.evaluation.test_episodes:
            self._results["test"] = self._test(policy, range(episodes))
        return self._summarise(reason)

    def save_after(self, trouble: BaseException) -> dict[str, Any]:
        """Keep every finished generation, and drop the one that was under way."""
        self._writer.flush()
        if isinstance(trouble, Interrupted):
            return self._summarise("interrupted")
        return self._summarise("failed", error=str(trouble))

    def _train_one_generation(self) -> Row:
        state = self._state
        batch = self._batches.for_training(state)
        outcomes = self._evaluator.evaluate(batch, self._meter.in_training)
        state.search.tell(fitness_of_candidates(batch, outcomes.table), batch.generation)
        state.count_generation(outcomes)
        row = history_row(batch, outcomes.table, state.progress, state.search.sigma)
        self._meter.trained(row, batch.episodes)
        return row

    def _evaluate_aside(self, batch: Batch) -> Outcomes:
        """Episodes that count against no budget but time."""
        return self._evaluator.evaluate(batch, self._meter.in_validation)

    def _test(self, policy: Snapshot, seeds: range) -> dict[str, Any]:
        self._listener.say(f"Testing on {len(seeds):,} unseen episodes of {self._plan.task.id}.")
        meter = EpisodeMeter(self._listener, "testing")
        test = score_of(self._evaluator.evaluate(policy.batch(Purpose.TEST, seeds), meter).table[:, RETURN])
        if self._plan.on_simulator:
            simulated = self._evaluator.evaluate(policy.batch(Purpose.VALIDATION, seeds), meter).table[:, RETURN]
            test["simulator_returns"] = score_of(simulated)["returns"]
        self._writer.note_test(self._state.progress.generations, test["mean"])
        return test

    def _summarise(self, reason: str, **more: Any) -> dict[str, Any]:
        known = {"ranks": self._evaluator.ranks(), **self._results, **more}
        return self._writer.write_summary(reason, self._evaluator.workers, known)
