"""The training loop: ask, evaluate, tell, validate, record, until a stop rule is met. Then the test."""

from typing import Any

from es_controller.core.evaluator import Evaluator
from es_controller.core.events import Listener, Reply
from es_controller.core.problem import Batch, Outcomes, Purpose
from es_controller.errors import Interrupted, RunError
from es_controller.search.scores import score_of
from es_controller.store.history import Row
from es_controller.store.run_folder import RunFolder
from es_controller.tasks.task import Task
from es_controller.training.batches import Batches, with_new_failures
from es_controller.training.figures import fitness_of_candidates, history_row
from es_controller.training.meter import EpisodeMeter, TrainingMeter
from es_controller.training.plan import Plan, Snapshot
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.validation import Validator
from es_controller.training.writer import RunWriter


class Trainer:
    validator_type, meter_type = Validator, TrainingMeter
    decimals = 6  # of the returns in the history
    least_gain = 0.01  # in validation, as a share of a search's earlier gain; with less it has stalled

    def __init__(self, plan: Plan, folder: RunFolder, evaluator: Evaluator, listener: Listener, restarts: int) -> None:
        self._plan, self._evaluator, self._listener, self._rules = plan, evaluator, listener, plan.stop_rules
        self._writer = RunWriter(folder, plan, listener, restarts)
        self._state = self._writer.load_state()
        self._batches = Batches(plan)
        self._validator = self.validator_type(plan, self._evaluate_aside)
        self._meter = self.meter_type(listener, self._rules, self._state.progress, plan.settings.surrogate)
        self._results: dict[str, Any] = {}
        self._last_validated: int | None = None

    def train(self, calls_back: bool = False) -> dict[str, Any]:
        """Returns the summary."""
        state, rules, reason = self._state, self._rules, None
        self._begin()
        while not (reason := reason or rules.reason(state.progress, state.search.sigma, self._is_restart_due())):
            if self._is_restart_due():
                self._restart_search()
            if scouting := self._batches.for_scouting(state):
                metrics = self._evaluate_aside(scouting).metrics
                state.failed_seeds = with_new_failures(state.failed_seeds, scouting, metrics)
            row = self._train_one_generation()
            if self._validator.is_due(state.progress.generations):
                row["eval_return"] = self._consider(self._validator.validate(state))
            row["seconds"] = self._meter.update_clock()
            with state.search.timed():  # saving a large matrix can take longer than updating it
                self._writer.note_generation(state, row)
            reason = self._call_back(row) if calls_back else None
        with state.search.timed():
            self._writer.flush()
        share = self._meter.share_of(state.search.seconds)
        self._results = {"ranks": self._evaluator.ranks(), "optimizer_share": share}

        self._give_the_last_generation_its_chance()
        self._writer.flush()
        if isinstance(self._plan, PolicyPlan) and (episodes := self._plan.settings.evaluation.test_episodes):
            self._results["test"] = self._test(self._plan.task, self._writer.kept_policy, range(episodes))
        return self._summarise(reason)

    def save_after(self, trouble: BaseException) -> dict[str, Any]:
        """Keep every finished generation, and drop the one that was under way."""
        self._writer.flush()
        if isinstance(trouble, Interrupted):
            return self._summarise("interrupted")
        return self._summarise("failed", error=str(trouble))

    def _begin(self) -> None:
        state, plan = self._state, self._plan
        self._writer.begin(state)
        known = state.known_episode if plan.check_environment else None
        if known and (mismatch := known.mismatch(self._evaluator)):
            self._listener.warn(mismatch)
        if plan.settings.policy.init and not state.progress.generations:  # it is the best until it is beaten
            self._consider(self._validator.scored(state))
            self._writer.flush()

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

    def _consider(self, policy: Snapshot) -> float | None:
        """Returns its validation mean."""
        self._last_validated = policy.generation
        self._meter.validated(policy.eval_return, self._writer.offer_policy(policy), self._validator.cut_episodes)
        return policy.eval_return

    def _train_one_generation(self) -> Row:
        state, plan = self._state, self._plan
        batch = self._batches.for_training(state)
        outcomes = self._evaluator.evaluate(batch, self._meter.in_training, state.search.while_waiting)
        fitness = fitness_of_candidates(batch, outcomes, plan)
        state.search.tell(fitness, batch.generation, state.trend.began_at)
        state.count_generation(batch, outcomes)
        row = history_row(batch, outcomes.metrics, state.progress, state.search.sigma, self.decimals)
        self._meter.trained(row, batch.episodes)
        return row

    def _call_back(self, row: Row) -> str | None:
        """Returns a stop reason, if the user's callback gives one."""
        if (reply := self._listener.call_back(row)) is Reply.FAILED:
            raise RunError("The callback failed.")
        return "callback" if reply is Reply.STOP else None

    def _evaluate_aside(self, batch: Batch) -> Outcomes:
        """Episodes that count against no budget but time."""
        return self._evaluator.evaluate(batch, self._meter.in_validation)

    def _test(self, task: Task, policy: Snapshot, seeds: range) -> dict[str, Any]:
        meter = EpisodeMeter(self._listener, "testing")
        self._listener.say(f"The policy is saved as {self._writer.policy_path}. Stopping now would lose only the test.")
        self._listener.say(f"Testing on {len(seeds):,} unseen episodes of {task.label}.")
        test = score_of(self._evaluator.evaluate(policy.batch(Purpose.TEST, seeds), meter).metrics, task.step_limit)
        if self._plan.settings.task.on_simulator:
            simulated = self._evaluator.evaluate(policy.batch(Purpose.VALIDATION, seeds), meter).metrics
            test["simulator_returns"] = score_of(simulated, None)["returns"]
        self._writer.note_test(self._state.progress.generations, test["mean"])
        return test

    def _summarise(self, reason: str, **more: Any) -> dict[str, Any]:
        known = {"ranks": self._evaluator.ranks(), **self._results, **more}
        return self._writer.write_summary(reason, self._evaluator.workers, known)
