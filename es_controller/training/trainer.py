"""The training loop: ask, evaluate, tell, validate, record, until a stop rule is met. Then the test."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from es_controller.core.evaluator import Evaluator
from es_controller.core.events import Listener, Reply
from es_controller.core.metrics import CUT, RETURN, STEPS, Metrics
from es_controller.core.problem import Batch, Outcomes, Purpose
from es_controller.errors import Interrupted, RunError
from es_controller.search.scores import score_of
from es_controller.store.history import SHORTFALL, Row
from es_controller.store.run_folder import RunFolder
from es_controller.support.clock import Stopwatch
from es_controller.tasks.task import Task
from es_controller.training.batches import batch_for_hard_seeds, scouting_batch, training_batch, with_new_failures
from es_controller.training.figures import history_row, score_on
from es_controller.training.meter import EpisodeMeter, TrainingMeter
from es_controller.training.plan import Plan, Snapshot
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.state import TrainingState
from es_controller.training.validation import Validator
from es_controller.training.writer import RunWriter

_HOPELESS_SIGMA = 1e-12


class Trainer:
    validator_type, meter_type = Validator, TrainingMeter
    state_type: Callable[[Any], TrainingState] = TrainingState
    digits = 6  # of the returns in the history
    narrowing = 0.3  # of the step size, after a generation that went too far
    least_gain = 0.01  # in validation, as a share of a search's earlier gain; with less it has stalled

    def __init__(self, plan: Plan, folder: RunFolder, evaluator: Evaluator, listener: Listener, restarts: int) -> None:
        self._plan, self._evaluator, self._listener = plan, evaluator, listener
        self._writer = RunWriter(folder, plan, listener, restarts)
        self._state = type(self).state_type(plan)
        self._writer.load(self._state)
        self._rules = self._state.stop_rules
        self._validator = self.validator_type(plan, self._evaluate_aside)
        self._meter = self.meter_type(
            listener, self._rules, self._state.progress, plan.settings.surrogate, self._validator.count_between
        )
        self._results: dict[str, Any] = {}
        self._optimizer_time = Stopwatch()
        self._last_validated: int | None = None
        self._tested_before: tuple[Snapshot, dict[str, Any] | None] | None = None

    def train(self, calls_back: bool = False) -> dict[str, Any]:
        """Returns the summary."""
        state, reason = self._state, None
        self._begin()
        while not (reason := reason or self._stop_reason()):
            if self._is_restart_due():
                self._restart_search()
            self._scout()
            row = self._train_one_generation()
            if self._is_validation_due():
                row |= self._validate()
            row["seconds"] = self._meter.update_clock()
            with self._optimizer_time:  # saving a large matrix can take longer than updating it
                self._writer.note_generation(state, row)
            reason = self._call_back(row) if calls_back else None
        with self._optimizer_time:
            self._writer.flush()
        share = self._meter.share_of(self._optimizer_time.seconds)
        self._results = {"ranks": self._evaluator.ranks(), "optimizer_share": share}

        self._give_the_last_generation_its_chance()
        self._writer.flush()
        self._results |= self._conclude()
        return self._summarise(reason)

    def _conclude(self) -> dict[str, Any]:
        """What the summary says about the result. A test is not dropped while its policy and its task stand."""
        assert isinstance(self._plan, PolicyPlan)
        kept, (tested, test) = self._writer.kept_policy, self._tested_before or (None, None)
        if episodes := self._plan.settings.evaluation.test_episodes:
            return {"test": self._test(self._plan.task, kept, range(episodes))}
        return {"test": test if tested and np.array_equal(tested.params, kept.params) else None}

    def save_after(self, trouble: BaseException) -> dict[str, Any]:
        """Keep every finished generation, and drop the one that was under way."""
        self._writer.flush()
        if isinstance(trouble, Interrupted):
            return self._summarise("interrupted")
        return self._summarise("failed", error=str(trouble))

    def _begin(self) -> None:
        state, plan = self._state, self._plan
        self._writer.begin(state)
        self._look_at_the_task()
        if plan.resumed_at is not None and isinstance(plan, PolicyPlan):
            self._score_the_best_again(plan)
        has_a_start = plan.settings.policy.init or plan.settings.policy.model
        if has_a_start and not state.progress.generations:  # it is the best until it is beaten
            self._consider(self._validator.scored(state))
            self._writer.flush()
        elif has_a_start and not plan.settings.policy.init and self._writer.has_lost_its_file:  # which alone held it
            params, normaliser = plan.start()
            first = dataclasses.replace(
                state.current(), params=params.astype(plan.parameter_type), normaliser=normaliser, generation=0
            )
            self._writer.offer_policy(self._validator.with_its_score(first))

    def _look_at_the_task(self) -> None:
        """Before any training, once there is a checkpoint."""

    def _score_the_best_again(self, plan: PolicyPlan) -> None:
        """Whatever may have changed since it was saved, it must compete on equal terms."""
        state, kept = self._state, self._writer.kept_policy if self._writer.has_a_policy else None
        if not kept or (was := kept.eval_return) is None:
            return
        again = self._validator.with_its_score(kept)
        if (
            again.eval_return is not None
            and math.isclose(again.eval_return, was, rel_tol=1e-9)
            and bool(again.shortfall) == bool(kept.shortfall)
        ):
            self._tested_before = None if plan.changes else (kept, plan.earlier_test)
            return
        if plan.findings.follows_its_seed is not False:
            now = "no finite score" if again.eval_return is None else f"{again.eval_return:.7g}"
            self._listener.warn(
                f"The environment does not behave as it did: the best policy now validates at {now}, not {was:.7g}. "
                "It competes with its new score."
            )
        state.forget_the_scores(again)
        self._writer.start_over_with(state)

    def _stop_reason(self) -> str | None:
        return self._rules.reason(self._state.progress, self._state.search.sigma, self._is_restart_due())

    def _is_validation_due(self) -> bool:
        return self._validator.is_due(self._state.progress.generations)

    def _validate(self) -> Row:
        with self._meter.validating():
            policy = self._validator.validate(self._state)
        return self._consider(policy)

    def _is_restart_due(self) -> bool:
        state = self._state
        return state.may_restart and (
            state.trend.has_stalled(self.least_gain) or self._rules.has_converged(state.progress, state.search.sigma)
        )

    def _restart_search(self) -> None:
        state = self._state
        self._give_the_last_generation_its_chance()
        state.restart_search()
        self._listener.say(
            f"The search has stalled after generation {state.progress.generations:,}. The best policy is kept, and "
            f"search {state.progress.search_restarts + 1} starts afresh with a population of {state.population:,}."
        )

    def _give_the_last_generation_its_chance(self) -> None:
        if self._last_validated != self._state.progress.generations:
            self._writer.offer_policy(self._validator.scored(self._state))

    def _consider(self, policy: Snapshot) -> Row:
        """Returns what the history says of its validation."""
        self._last_validated = policy.generation
        self._meter.validated(
            policy.eval_return,
            self._offer(policy),
            int(self._validator.metrics[CUT].sum()),
            bool(policy.shortfall),
        )
        return {"eval_return": policy.eval_return} | ({SHORTFALL: policy.shortfall} if self._plan.goal.require else {})

    def _offer(self, policy: Snapshot) -> bool:
        """Returns whether it is the best."""
        return self._writer.offer_policy(policy)

    def _scout(self) -> None:
        state, start = self._state, self._state.start
        if due := batch_for_hard_seeds(state):
            metrics = self._evaluate_aside(due[0]).by_candidate(1)
            start.hard_seeds = start.hard_seeds.after_scouting(self._plan.goal, due[1], metrics)
            state.count_steps(int(metrics[STEPS].sum()))
        elif not start.hard_seeds.scouted and (scouting := scouting_batch(state)):
            start.failed_seeds = with_new_failures(start.failed_seeds, scouting, self._evaluate_aside(scouting).metrics)

    def _train_one_generation(self) -> Row:
        state = self._state
        with self._optimizer_time:
            batch = training_batch(state)
        outcomes = self._evaluator.evaluate(self._opposed(batch), self._meter.in_training, self._while_waiting)
        with self._optimizer_time:
            self._learn_from(batch, self._fitness(outcomes.by_candidate(batch.size)))
        state.count_generation(outcomes)
        row = history_row(batch.size, outcomes.metrics, state.progress, state.search.sigma, self.digits)
        row |= {
            column: float(f"{state.search.average[at]:.10g}")
            for at, column in enumerate(self._writer.parameter_columns)
        }
        self._meter.trained(row, batch.episodes)
        return row

    def _while_waiting(self) -> None:
        with self._optimizer_time:
            self._state.search.while_waiting()

    def _fitness(self, metrics: Metrics) -> np.ndarray:
        hard, goal = self._state.start.hard_seeds, self._plan.goal
        return hard.fitness(goal, metrics) if hard.scouted else goal.fitness(metrics)

    def _learn_from(self, batch: Batch, fitness: np.ndarray) -> None:
        """If no candidate is valid, but their mean or an earlier policy is, then the steps were too large."""
        state = self._state
        if np.isfinite(fitness).any():
            return state.search.tell(fitness, batch.generation, state.trend.began_at)
        earlier = [state.best.params] if state.best and state.best.shape == batch.shape else []
        for params in (state.search.average, *earlier, state.start.plan.start()[0]):
            alone = dataclasses.replace(batch, size=1, candidates={0: params}, observed=0)
            valid = np.isfinite(self._evaluate_aside(alone).metrics[RETURN])
            if valid.all() and state.search.sigma > _HOPELESS_SIGMA:
                return state.search.rescale(self.narrowing, params)
        raise RunError(
            f"No candidate of generation {state.progress.generations + 1} has a valid result: each met "
            f"{self._plan.why_invalid()}, for example on seed {batch.seeds[int(valid.argmin())]}."
        )

    def _call_back(self, row: Row) -> str | None:
        """Returns a stop reason, if the user's callback gives one."""
        if (reply := self._listener.call_back(row)) is Reply.FAILED:
            raise RunError("The callback failed.")
        return "callback" if reply is Reply.STOP else None

    def _evaluate_aside(self, batch: Batch) -> Outcomes:
        """Episodes that count against no budget but time."""
        return self._evaluator.evaluate(self._opposed(batch), self._meter.in_validation)

    def _opposed(self, batch: Batch) -> Batch:
        """For self-play, which adds its champions."""
        return batch

    def _test(self, task: Task, policy: Snapshot, seeds: range) -> dict[str, Any]:
        meter = EpisodeMeter(self._listener, "testing")
        self._listener.say(f"The policy is saved as {self._writer.policy_path}. Stopping now would lose only the test.")
        self._listener.say(f"Testing on {len(seeds):,} unseen episodes of {task.label}.")
        metrics = self._evaluator.evaluate(policy.batch(Purpose.TEST, seeds), meter).metrics
        test = score_on(task, self._plan.goal, seeds, metrics)
        if self._plan.settings.task.on_simulator and not self._plan.settings.match.self_play:
            simulated = self._evaluator.evaluate(policy.batch(Purpose.VALIDATION, seeds), meter).metrics
            test["simulator_returns"] = score_of(simulated, None)["returns"]
        self._writer.note_test(self._state.progress.generations, test["mean"])
        return test

    def _summarise(self, reason: str, **more: Any) -> dict[str, Any]:
        known = {"ranks": self._evaluator.ranks(), **self._results, **more}
        return self._writer.write_summary(reason, self._evaluator.workers, known)
