"""The trainer of a race. A start's turn lasts from one validation to the next."""

import dataclasses
from typing import Any

import numpy as np

from es_controller.core.metrics import AIDED_RETURN, STEPS, Metrics
from es_controller.core.problem import Batch, Purpose
from es_controller.search.race import Standing
from es_controller.search.recipes import Recipe
from es_controller.store.history import LEADER, START, Row
from es_controller.support import seeds
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.racing import tuning
from es_controller.training.racing.state import RaceState
from es_controller.training.trainer import Trainer

_UNTRAINED_EPISODES = 4
_WIDENING, _WIDEST = 2.0, 6.0  # of the step size while all candidates score the same, and in all


class Racer(Trainer):
    state_type = RaceState

    _plan: PolicyPlan
    _state: RaceState
    _is_blind = False  # whether the last generation's episodes showed nothing of what matters

    def _look_at_the_task(self) -> None:
        state = self._state
        if not state.validation_steps:
            few = seeds.validation_seeds(self._plan.settings.search.seed, _UNTRAINED_EPISODES)
            state.note_untrained(self._evaluate_aside(state.current().batch(Purpose.VALIDATION, few)).metrics)
        self._name_the_leader()
        if "eval_every" in self._plan.settings.open:
            self._meter.seconds_between_lines = 1.0  # a turn may take milliseconds

    def _stop_reason(self) -> str | None:
        return super()._stop_reason() or (None if self._state.standing.is_live else "converged")

    def _train_one_generation(self) -> Row:
        state, row = self._state, super()._train_one_generation()
        if self._plan.goal.given:  # the return then says little of the ranking
            state.note_ties(self._is_blind)
        else:
            state.note_luck(row["return_noise"], row["return_std"])
            state.note_ties(not row["return_std"])
        return row | {START: state.turn, LEADER: state.leader.number}

    def _fitness(self, metrics: Metrics) -> np.ndarray:
        """The ranks know only a shift that the user has given."""
        shift, hard, goal = (
            self._state.standing.values.get("reward_shift", 0.0),
            self._state.start.hard_seeds,
            self._plan.goal,
        )
        if goal.given:
            self._is_blind = hard.hides_a_breach(goal, metrics) or not np.ptp(goal.earned(metrics).sum(axis=1))
        return super()._fitness({**metrics, AIDED_RETURN: metrics[AIDED_RETURN] + shift * metrics[STEPS]})

    def _learn_from(self, batch: Batch, fitness: np.ndarray) -> None:
        """Until a start has seen a difference between two candidates, its steps are too small."""
        state, standing = self._state, self._state.standing
        if not standing.has_seen_a_difference:
            if not (fitness == fitness[0]).all():
                state.standing = dataclasses.replace(standing, has_seen_a_difference=True)
            elif state.search.sigma < _WIDEST * standing.values.get("sigma", 0):
                return state.search.rescale(_WIDENING, state.search.average)
        super()._learn_from(batch, fitness)

    def _is_validation_due(self) -> bool:
        if "eval_every" in self._plan.settings.open:
            return self._state.can_afford_a_validation
        return super()._is_validation_due()

    def _validate(self) -> Row:
        state = self._state
        if state.wants_more_eval_episodes:
            self._double_the_validation()
        policy = self._validator.validate(state)
        state.note_validation(self._validator.metrics)
        self._name_the_leader()
        row = self._consider(policy)
        state.end_turn(policy.merit)
        self._name_the_leader()
        return row

    def _name_the_leader(self) -> None:
        turn, leader = self._state.turn, self._state.leader.number
        self._meter.standing = f"start {turn} leads" if leader == turn else f"start {turn}, behind {leader}"

    def _double_the_validation(self) -> None:
        """The best policy must compete on equal terms."""
        state, writer, best = self._state, self._writer, self._state.best
        state.eval_episodes *= 2
        kept = writer.kept_policy if writer.has_a_policy else None
        if kept and kept.episodes < state.eval_episodes and (not best or kept.generation != best.generation):
            # It was validated out of turn, so the state must not learn of it.
            writer.offer_policy(self._validator.with_its_score(dataclasses.replace(kept, episodes=state.eval_episodes)))
        if not best or best.eval_return is None:
            return
        state.best = again = self._validator.with_its_score(dataclasses.replace(best, episodes=state.eval_episodes))
        state.validation_steps += int(self._validator.metrics[STEPS].sum())
        writer.offer_policy(again)
        # Under requirements the best may be a far-off policy, whose change says nothing of the others.
        offset = 0.0 if again.eval_return is None or self._plan.goal.rules else again.eval_return - best.eval_return
        state.standings = [each.with_scores_moved(offset) for each in state.standings]
        if state.progress.score_to_beat is not None:
            state.progress.score_to_beat += offset

    def _give_the_last_generation_its_chance(self) -> None:
        if self._state.turn_began_at < self._state.progress.generations:
            super()._give_the_last_generation_its_chance()
        state, enough = self._state, self._plan.goal.enough_episodes
        if "eval_episodes" in self._plan.settings.open and state.measures.is_noisy and state.eval_episodes < enough:
            # The best on few episodes is often the boldest, so the leader's own policy competes too.
            for policy in (self._writer.kept_policy, state.of_the_leader()):
                self._writer.offer_policy(self._validator.with_its_score(dataclasses.replace(policy, episodes=enough)))

    def _summarise(self, reason: str, **more: Any) -> dict[str, Any]:
        starts = [self._entry_for(each) for each in self._state.standings]
        winner = self._writer.kept_policy.start if self._writer.has_a_policy else None
        if winner and winner > len(starts):  # it is from beyond the checkpoint that this run went back to
            winner = None
        population = self._state.standings[(winner or 1) - 1].values.get("population")
        more |= {"starts": starts, "winner": winner} | ({"population": population} if population else {})
        return super()._summarise(reason, **more)

    def _entry_for(self, standing: Standing) -> dict[str, Any]:
        first = standing.stages[0]
        label = [self._plan.shapes[tuning.shape_for(Recipe(*standing.recipe), self._plan)].label]
        label += [f"sigma {first['sigma']:g}"] if "sigma" in first else []
        label += [f"shift {first['reward_shift']:+g}"] if first.get("reward_shift") else []
        label += ["short episodes"] if first.get("max_steps") not in (None, self._plan.longest_allowed) else []
        return {
            "number": standing.number,
            "label": ", ".join(label),
            "generations": standing.generations,
            "env_steps": standing.steps,
            "best_eval_return": standing.best,
            "settings": tuning.values_that_mattered(standing, self._state.progress.first_score or 0.0),
        }
