"""The state of a race: its starts, whose turn it is, and what it has measured."""

import dataclasses
from typing import Any

import numpy as np

from es_controller.config.settings import EpisodeSettings
from es_controller.core.metrics import RETURN, STEPS, Metrics
from es_controller.core.problem import Outcomes
from es_controller.search import race, recipes
from es_controller.search.objectives import values_of
from es_controller.search.race import Standing
from es_controller.search.recipes import Recipe
from es_controller.store.container import arrays_under
from es_controller.store.run_folder import Checkpoint
from es_controller.support import seeds
from es_controller.training.plan import Snapshot
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.racing import tuning
from es_controller.training.racing.tuning import Measures
from es_controller.training.start import Start
from es_controller.training.state import TrainingState
from es_controller.training.stopping import StopRules

_COUNTERS = ("turn", "turn_began_at", "validation_steps", "eval_episodes")
_EVAL_DIVISOR, _MOST_EVAL_EPISODES = 14, 1024
_EPISODES_FOR_ONE_TO_JUDGE = 60  # of training; a tail or a rule needs a large validation sooner
_HURRYING_PLATEAU = 2.5
_LEAST_LENGTH = 0.1  # of the longest; a shorter episode counts as this long, as starting one costs time too
_MEMORY = 0.9  # of `luck`, from one generation to the next


class RaceState(TrainingState):
    _plan: PolicyPlan

    def __init__(self, plan: PolicyPlan) -> None:
        self._planned, self.measures = tuning.planned_recipes(plan), Measures()
        self.standings: list[Standing] = []
        self._live: dict[int, Start] = {}
        self._paused: dict[int, Checkpoint] = {}  # so that a generation copies only its own start
        self.turn, self.turn_began_at = 0, 0  # a start's number, and the run's generation
        self.validation_steps = 0
        is_open = "eval_episodes" in plan.settings.open
        self.eval_episodes = tuning.FIRST_EVAL_EPISODES if is_open else plan.settings.evaluation.eval_episodes
        super().__init__(plan)
        self._enter(self._planned[0])

    @property
    def standing(self) -> Standing:
        return self.standings[self.turn - 1]

    @standing.setter
    def standing(self, standing: Standing) -> None:
        self.standings[self.turn - 1] = standing

    @property
    def leader(self) -> Standing:
        """The first, if the best policy is from beyond the checkpoint that the run has gone back to."""
        return self.standings[self.best.start - 1 if self.best and self.best.start <= len(self.standings) else 0]

    @property
    def stop_rules(self) -> StopRules:
        def episodes(restarts: int) -> int:
            return self.population * self.start.plan.settings.episodes.count_in(self.generations_of_start)

        return StopRules(self._plan.settings.stop, EpisodeSettings.of({"episodes": 1}), lambda _: None, episodes, 0.0)

    @property
    def generations_of_start(self) -> int:
        return self.standing.generations

    @property
    def may_restart(self) -> bool:
        """Not in the way of a plain run."""
        return False

    @property
    def population(self) -> int:
        return self.start.plan.settings.optimizer.population

    def current(self) -> Snapshot:
        return dataclasses.replace(super().current(), start=self.turn, episodes=self.eval_episodes)

    def of_the_leader(self) -> Snapshot:
        """Its policy as it stands now."""
        start = self._live.get(number := self.leader.number, self.start)
        params, number = (
            start.search.average.astype(start.search.parameter_type),
            number if number in self._live else self.turn,
        )
        return Snapshot(params, start.normaliser, self.progress.generations, shape=start.plan.shape, start=number)

    def has_found(self, policy: Snapshot) -> bool:
        return policy.start == self.turn

    def forget_the_scores(self, best: Snapshot) -> None:
        super().forget_the_scores(best)
        blank: dict[str, Any] = {"highs": (), "to_beat": None, "plateaus": 0}
        self.standings = [dataclasses.replace(each, quiet_since=each.generations, **blank) for each in self.standings]
        self.standings[self.leader.number - 1] = self.leader.with_score(best.merit, best.eval_return or 0.0)

    # What is measured.

    def note_untrained(self, metrics: Metrics) -> None:
        """The episodes of the policy that every start begins with."""
        self.note_validation(metrics)
        if (valid := np.isfinite(metrics[RETURN])).any():
            idle_reward = metrics[RETURN][valid].sum() / metrics[STEPS][valid].sum()
            self.measures = self.measures._replace(idle_reward=float(idle_reward))
        if (valid := np.isfinite(earned := self._plan.goal.earned(metrics))).any():
            self.progress.first_score = float(earned[valid].mean())
        self.standings, self.turn = [], 0
        self._enter(self._planned[0])

    def note_validation(self, metrics: Metrics) -> None:
        steps = metrics[STEPS]
        self.validation_steps += int(steps.sum())
        self.standing = dataclasses.replace(self.standing, validation_length=float(steps.mean()))
        self._note_lengths(metrics)
        for values in (values_of(metrics, key) for key in self._plan.goal.named):
            if np.isfinite(values).any() and np.nanmin(values) < np.nanmax(values):
                self.measures = self.measures._replace(is_noisy=True)

    def count_generation(self, outcomes: Outcomes) -> None:
        super().count_generation(outcomes)
        self._note_lengths(metrics := outcomes.metrics)
        standing, steps, longest = self.standing, int(metrics[STEPS].sum()), self.measures.longest
        episodes = max(steps / longest, _LEAST_LENGTH * len(metrics[STEPS]))
        rounds = standing.rounds + episodes / tuning.episodes_in_a_round(self._plan)
        self.standing = dataclasses.replace(standing, generations=standing.generations + 1, rounds=rounds)

    def count_steps(self, steps: int) -> None:
        super().count_steps(steps)
        self.standing = dataclasses.replace(self.standing, steps=self.standing.steps + steps)

    def note_luck(self, noise: float | None, spread: float | None) -> None:
        """The standard deviations among the candidates: that which noise alone would give, and the real one."""
        if noise is not None and spread:
            luck, earlier = min(noise / spread, 1.0) ** 2, self.standing.luck
            luck = luck if earlier is None else _MEMORY * earlier + (1 - _MEMORY) * luck
            self.standing = dataclasses.replace(self.standing, luck=luck)

    def note_ties(self, all_tie: bool) -> None:
        """Short episodes may end before any reward comes, or before any candidate fails."""
        standing = self.standing = dataclasses.replace(self.standing, ties=(self.standing.ties + 1) * all_tie)
        longer = standing.ties >= tuning.MOST_TIES and tuning.longer_episodes(standing, self._plan, self.measures)
        if longer:
            self.standing = dataclasses.replace(standing, ties=0, quiet_since=standing.generations)
            self.change(longer)

    def _note_lengths(self, metrics: Metrics) -> None:
        if len(steps := metrics[STEPS][np.isfinite(metrics[RETURN])]):
            longest, differ = int(steps.max()), self.measures.lengths_differ
            longest, differ = max(longest, self.measures.longest), differ or bool(steps.min() < longest)
            self.measures = self.measures._replace(longest=longest, lengths_differ=differ)

    @property
    def can_afford_a_validation(self) -> bool:
        length = max(self.standing.validation_length, self.start.mean_steps)
        episodes = self.eval_episodes * (4 if self.wants_more_eval_episodes else 1)  # the best is scored again too
        return self.validation_steps + episodes * length <= tuning.VALIDATION_SHARE * self.progress.env_steps

    @property
    def wants_more_eval_episodes(self) -> bool:
        """A longer run has finer differences to tell."""
        length = max(self.leader.validation_length, _LEAST_LENGTH * self.measures.longest)
        episodes = self.progress.env_steps / length
        affordable = max(
            min(episodes**0.75 / _EVAL_DIVISOR, _MOST_EVAL_EPISODES),
            min(episodes / _EPISODES_FOR_ONE_TO_JUDGE, 2 * self._plan.goal.enough_episodes - 1),
        )
        is_open = "eval_episodes" in self._plan.settings.open
        return is_open and self.measures.is_noisy and 2 * self.eval_episodes <= affordable

    # What follows from it.

    def change(self, changes: dict[str, Any]) -> None:
        """The search goes on from where it is, under other settings."""
        if changes:
            self.standing, old = self.standing.with_values(changes), self.start.as_checkpoint()
            self.start = self._live[self.turn] = self._start_for(self.standing)
            self.start.restore(old.description, old.arrays, self.population)

    def end_turn(self, score: float | None) -> None:
        """After a validation. If no start is left, the turn stays with one that is not live."""
        self.standing = standing = self.standing.with_score(score, self.progress.first_score or 0.0)
        if standing.is_on_a_plateau:
            plateaus = standing.plateaus + 1
            self.standing = dataclasses.replace(standing, quiet_since=standing.generations, plateaus=plateaus)
        self.change(tuning.after_a_turn(standing, self.start, self.measures, leads=self.turn == self.leader.number))
        self._paused[self.turn], self.turn_began_at = self.start.as_checkpoint(), self.progress.generations
        if self._plan.stop_rules.collapse * self.start.plan.settings.optimizer.sigma > self.search.sigma:
            self._retire(self.standing)
        if recipe := self._next_recipe():
            self._enter(recipe)
        elif self._live:
            self._give_turn_to(race.next_turn(self.standings).number)
        newest = self.standings[-1]
        self.progress.has_more_to_try = newest.number < len(self._planned) + race.is_on_trial(newest)

    def _next_recipe(self) -> Recipe | None:
        """Planned starts enter early while nothing is gained. Restarts enter only while the leader has stalled."""
        count, settings, progress = len(self.standings), self._plan.settings, self.progress
        if race.is_on_trial(self.standings[-1]):
            return None
        is_due = not self._live or race.is_an_entry_due(self.standings)
        if count < len(self._planned):
            return self._planned[count] if is_due or progress.plateau >= _HURRYING_PLATEAU else None
        has_stalled = self.leader.plateaus or not self.leader.is_live
        is_allowed = "search_restarts" in settings.open or progress.search_restarts < settings.search.search_restarts
        if not (is_due and has_stalled and is_allowed):
            return None
        progress.search_restarts += 1
        rng = seeds.generator(settings.search.seed, seeds.Stream.RACE, count)
        return recipes.another(Recipe(*self.leader.recipe), rng)

    def _enter(self, recipe: Recipe) -> None:
        if len(self._live) >= race.MOST_LIVE:
            self._retire([each for each in race.by_promise(self.standings) if each is not self.leader][-1])
        number, values = len(self.standings) + 1, tuning.first_values(recipe, self._plan, self.measures)
        trial, length = race.trial_for_a_newcomer(self.standings), self.measures.longest
        self.standings.append(standing := Standing(number, recipe, (values,), trial=trial, validation_length=length))
        self._live[standing.number] = start = self._start_for(standing)
        start.normaliser = self.normaliser  # or its first generation would meet the task's raw units
        self._give_turn_to(standing.number)

    def _retire(self, standing: Standing) -> None:
        self.standings[standing.number - 1] = dataclasses.replace(standing, is_live=False)
        del self._live[standing.number], self._paused[standing.number]

    def _give_turn_to(self, number: int) -> None:
        self.turn, self.start = number, self._live[number]
        self._paused.pop(number, None)

    def _start_for(self, standing: Standing) -> Start:
        return Start(tuning.plan_of(Recipe(*standing.recipe), standing.values, self._plan))

    # The checkpoint.

    def _starts_as_checkpoint(self) -> Checkpoint:
        starts = dict(sorted((self._paused | {self.turn: self.start.as_checkpoint()}).items()))
        description = {
            "planned": self._planned,
            "measures": self.measures._asdict(),
            "standings": list(map(vars, self.standings)),
            "starts": {number: each.description for number, each in starts.items()},
            **{name: getattr(self, name) for name in _COUNTERS},
        }
        arrays = {f"{number}.{name}": array for number, each in starts.items() for name, array in each.arrays.items()}
        return Checkpoint({"race": description}, arrays)

    def _restore_starts(self, checkpoint: Checkpoint) -> str | None:
        stored, warning = checkpoint.description["race"], None
        self._planned, self.measures = [Recipe(*each) for each in stored["planned"]], Measures(**stored["measures"])
        self.standings, self._live, self._paused = [Standing(**each) for each in stored["standings"]], {}, {}
        vars(self).update({name: stored[name] for name in _COUNTERS})
        for number, description in stored["starts"].items():
            standing, arrays = self.standings[int(number) - 1], arrays_under(f"{number}.", checkpoint.arrays)
            start = self._start_for(standing)
            warning = start.restore(description, arrays, start.plan.settings.optimizer.population) or warning
            if standing.number == self.turn:
                self.start = start
            if standing.is_live:
                self._live[standing.number], self._paused[standing.number] = start, Checkpoint(description, arrays)
        self._paused.pop(self.turn, None)
        return warning
