"""The trainer of a front or a grid. In each generation every emitter asks, and is told what its candidates add."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from es_controller.core.candidates import rows_of
from es_controller.core.evaluator import OnProgress
from es_controller.core.metrics import RETURN, STEPS, Metrics
from es_controller.core.problem import Batch, Outcomes, Purpose
from es_controller.errors import RunError
from es_controller.search.archives import Member
from es_controller.search.objectives import excess_over
from es_controller.store.history import MEMBERS, Row
from es_controller.support import seeds
from es_controller.training.exploring.emitter import COUNT, Emitter
from es_controller.training.exploring.members import episodes_to_judge, write_members
from es_controller.training.exploring.state import ArchiveState, Round
from es_controller.training.figures import history_row
from es_controller.training.meter import EpisodeMeter
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.trainer import Trainer

_OBSERVED_EPISODES = 8  # of a generation, for the normaliser
_SCOUTS, _SCOUTING_SHARE = 4, 0.3  # members, and of the episodes of the last round
_HOPELESS = 30  # generations without one valid candidate


class Explorer(Trainer):
    state_type = ArchiveState

    _plan: PolicyPlan
    _state: ArchiveState

    def _stop_reason(self) -> str | None:
        return self._rules.reason(self._state.progress, math.inf)

    def _scout(self) -> None:
        """A new round has new seeds. The members must then earn their places again, which luck does not do twice."""
        state, run_seed = self._state, self._plan.settings.search.seed
        if not state.is_a_round_due:
            return
        state.normaliser_in_use = state.start.normaliser
        fresh = seeds.training_seeds(run_seed, state.progress.generations, state.episodes_of_a_round)
        state.round = Round(fresh, self._hard_seeds())
        if members := state.archive.members:
            figures, shortfalls, outcomes = self._judge(members, self._meter.in_validation)
            state.count_steps(int(outcomes.metrics[STEPS].sum()))
            kept = np.flatnonzero(shortfalls == 0)
            state.archive.start_over([members[row] for row in kept], figures[kept])

    def _hard_seeds(self) -> list[int]:
        """For each rule and each of a few members, the worst of many seeds."""
        state, members = self._state, self._state.archive.members
        rules = [rule for rule in self._plan.goal.rules if not rule.is_of_the_mean]
        if not (rules and members and state.progress.is_noisy):
            return state.round.hard_seeds
        count = math.ceil(_SCOUTING_SHARE * state.round.candidates * len(state.round.seeds) / _SCOUTS)
        fresh = seeds.training_seeds(
            self._plan.settings.search.seed, state.progress.generations, count, seeds.Stream.TAILS
        )
        tried = np.array([*state.round.hard_seeds, *fresh])
        scouts = [members[row] for row in np.linspace(0, len(members) - 1, _SCOUTS).astype(int)]
        metrics = self._play(scouts, Purpose.TRAINING, tried.tolist(), self._meter.in_validation).by_candidate(_SCOUTS)
        state.count_steps(int(metrics[STEPS].sum()))
        return sorted({seed for rule in rules for seed in tried[excess_over(rule, metrics).argmax(axis=1)].tolist()})

    def _play(
        self,
        members: Sequence[Member],
        purpose: Purpose,
        episode_seeds: Sequence[int],
        meter: OnProgress,
        observed: int = 0,
    ) -> Outcomes:
        """As if they were one batch, although each shape needs its own."""
        shapes, tables, extras = np.array([each.shape for each in members]), [], dict[int, Any]()
        for shape in np.unique(shapes).tolist():
            rows, count = np.flatnonzero(shapes == shape), len(episode_seeds)
            params = np.array([members[row].params for row in rows.tolist()])
            more: dict[str, Any] = {"parameter_type": self._plan.parameter_type, "shape": shape, "observed": observed}
            batch = Batch(purpose, len(rows), params, episode_seeds, self._state.normaliser, **more)
            names, table, sums = self._evaluator.evaluate(batch, meter)
            tables.append(table.reshape(len(rows), count, -1))
            extras |= {int(rows[number // count]) * count + number % count: each for number, each in sums.items()}
        in_order = np.concatenate(tables)[np.argsort(np.argsort(shapes, kind="stable"))]
        return Outcomes(names, in_order.reshape(-1, len(names)), extras)

    def _judge(
        self, members: Sequence[Member], meter: OnProgress, observed: int = 0
    ) -> tuple[np.ndarray, np.ndarray, Outcomes]:
        """On the round's seeds: their figures, their shortfalls, and the episodes behind the figures."""
        state, goal, this = self._state, self._plan.goal, self._state.round
        outcomes = self._play(members, Purpose.TRAINING, this.seeds, meter, observed)
        every: Metrics = (metrics := outcomes.by_candidate(len(members)))
        if this.hard_seeds:
            hard = self._play(members, Purpose.TRAINING, this.hard_seeds, meter).by_candidate(len(members))
            every = {name: np.hstack([values, hard[name]]) for name, values in metrics.items()}
            state.count_steps(int(hard[STEPS].sum()))
        state.note_noise(metrics)
        figures = goal.figures(metrics)
        is_valid = np.isfinite(figures[:, : len(goal.aims)]).all(axis=1) & ~np.isnan(figures).any(axis=1)
        return figures, np.where(is_valid, goal.shortfall(every), math.inf), outcomes

    def _train_one_generation(self) -> Row:
        state, generation, candidates = self._state, self._state.progress.generations, list[Member]()
        with self._optimizer_time:
            for number, emitter in enumerate(state.emitters):
                asked = emitter.search.ask(generation * COUNT + number)
                rows = rows_of(asked, range(len(asked))).astype(self._plan.parameter_type)
                candidates += [Member(row.copy(), emitter.shape, emitter.search.sigma) for row in rows]
        observed = _OBSERVED_EPISODES * state.learns_its_normaliser
        figures, shortfalls, outcomes = self._judge(candidates, self._meter.in_training, observed)
        with self._optimizer_time:
            self._fill_the_archive(candidates, figures, shortfalls)
        state.count_generation(outcomes)
        state.round = dataclasses.replace(state.round, candidates=state.round.candidates + len(candidates))
        sigma = float(np.median([each.search.sigma for each in state.emitters]))
        row = history_row(len(candidates), outcomes.metrics, state.progress, sigma, self.digits)
        self._meter.standing = f"{len(state.archive.members):,} members"
        self._meter.trained(row, len(outcomes.metrics[RETURN]))
        return row | {MEMBERS: len(state.archive.members)}

    def _fill_the_archive(self, candidates: list[Member], figures: np.ndarray, shortfalls: np.ndarray) -> None:
        """Those that keep the requirements rank by their gain, and the others after them, by their shortfall."""
        state, progress, kept = self._state, self._state.progress, np.flatnonzero(shortfalls == 0)
        progress.blind_generations = (
            0 if state.archive.members or np.isfinite(shortfalls).any() else progress.blind_generations + 1
        )
        if progress.blind_generations >= _HOPELESS:
            raise RunError(f"No candidate has a valid result: each met {self._plan.why_invalid()}.")
        gains, is_added = np.zeros(len(candidates)), np.zeros(len(candidates), bool)
        if len(kept):
            gains[kept] = state.archive.gains(figures[kept])
            is_added[kept] = state.archive.admit([candidates[row] for row in kept], figures[kept])
        ranks = np.unique(np.c_[-shortfalls, gains], axis=0, return_inverse=True)[1].ravel().astype(float)
        rng = seeds.generator(self._plan.settings.search.seed, seeds.Stream.ARCHIVE, progress.generations)
        first = 0
        for number, emitter in enumerate(state.emitters):
            own, now = slice(first, first := first + emitter.search.population), progress.generations + 1
            emitter.search.tell(ranks[own], progress.generations, emitter.began_at)
            is_on_its_way = not state.archive.members and np.ptp(ranks[own])  # to the requirements
            emitter.added_at = now if is_added[own].any() or is_on_its_way else emitter.added_at
            if emitter.is_spent(now):
                state.emitters[number] = Emitter.anew(self._plan, state.archive.members, now, rng)
                progress.search_restarts += 1

    def _validate(self) -> Row:
        """It steers nothing. The headline has earned its place in the archive, so it is kept whatever it scores."""
        self._state.best = policy = self._validator.scored(self._state)
        self._state.note_noise(self._validator.metrics)
        self._writer.keep(policy)
        return self._consider(policy)

    def _give_the_last_generation_its_chance(self) -> None:
        """The members get their figures from unseen episodes, and those whose place was luck lose it."""
        plan, state = self._plan, self._state
        members = state.archive.members or [Member((only := state.current()).params, only.shape, 0.0)]
        unseen = range(episodes_to_judge(plan, len(members), state.progress))
        meter = EpisodeMeter(self._listener, "scoring the members")
        metrics = self._play(members, Purpose.VALIDATION, unseen, meter).by_candidate(len(members))
        headline, about = write_members(self._writer.folder, plan, list(map(state.as_policy, members)), metrics)
        self._writer.keep(self._validator.with_its_score(headline))
        self._results |= {"members": about}
