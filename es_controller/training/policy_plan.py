"""The plan of a run that trains a policy on an environment.

`minimize` comes through here too, so what needs numba is imported only when it is used.
"""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from es_controller.config.settings import PolicySettings, Settings
from es_controller.core.backend import SimulatorAids
from es_controller.core.problem import Purpose
from es_controller.core.search_space import SearchSpace
from es_controller.errors import UsageError
from es_controller.policies.architecture import Architecture
from es_controller.policies.family import ModelFamily
from es_controller.store.run_folder import FIXED_ARRAYS, RunFolder
from es_controller.support import seeds
from es_controller.support.boundary import place_of
from es_controller.support.code import Code
from es_controller.support.units import listed
from es_controller.tasks.findings import Findings
from es_controller.tasks.task import Task
from es_controller.training.plan import Plan, Snapshot

if TYPE_CHECKING:
    from es_controller.formats.policy_file import SavedPolicy
    from es_controller.problems.episodes import EpisodeProblem, Venue


@dataclass(frozen=True, kw_only=True)
class PolicyPlan(Plan):
    family: ModelFamily
    architecture: Architecture
    initial: "SavedPolicy | None"  # from --init
    findings: Findings
    venues: Mapping[Purpose, "Venue"]
    simulator_aids: SimulatorAids | None
    earlier_test: dict[str, Any] | None = None  # of the run that it resumes
    kept_opponent: Path | None = None  # by that run
    space_of: Callable[[Architecture, PolicySettings], SearchSpace]
    # Of a race.
    other_shapes: tuple[Architecture, ...] = ()
    longest_allowed: int | None = None  # for a training episode, if `max_steps` is open
    has_few_games: bool = False  # in self-play

    @property
    def shapes(self) -> tuple[Architecture, ...]:
        return self.architecture, *self.other_shapes

    def of_a_start(self, values: Mapping[str, Any], shape: int) -> "PolicyPlan":
        """The plain search that has these values for the open settings."""
        settings, architecture = Settings.of({**self.settings.as_table(), **values, "adapt": False}), self.shapes[shape]
        space = self.space_of(architecture, settings.policy)
        training = self.venues[Purpose.TRAINING]
        venues = {
            **self.venues,
            Purpose.TRAINING: replace(training, aids=replace(training.aids, general=settings.aids)),
        }
        return replace(self, settings=settings, architecture=architecture, space=space, shape=shape, venues=venues)

    @property
    def task(self) -> Task:
        """As the test has it."""
        return self.venues[Purpose.TEST].task

    @property
    def family_settings(self) -> Any:
        return self.settings.group(self.family.settings_group)

    @property
    def parameter_type(self) -> type[np.floating]:
        return self.architecture.parameter_type

    @property
    def info_keys(self) -> tuple[str, ...]:
        return self.task.info

    def problem(self) -> "EpisodeProblem":
        from es_controller.problems.episodes import EpisodeProblem

        return EpisodeProblem(self.architecture, self.venues, self.other_shapes)

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        if named := self.parameters:
            given = self.initial.params if self.initial else None
            return named.vector(self.settings.policy.param, given), self.normaliser(np.zeros((2, 0)), 0)
        if self.initial:
            return self.initial.params, self.initial.normaliser
        rng = seeds.generator(self.settings.search.seed, seeds.Stream.INITIAL_PARAMETERS)
        return self.architecture.build().initial(rng), self.normaliser(
            np.zeros((2, self.architecture.feature_count)), 0
        )

    def normaliser(self, sums: np.ndarray, count: int) -> np.ndarray:
        return self.architecture.normaliser(sums, count, self.settings.policy.variance_floor)

    def step_limit(self, generation: int) -> int | None:
        return self.venues[Purpose.TRAINING].aids.step_limit(generation)

    def why_invalid(self) -> str:
        if keys := [key for key, _ in self.goal.aims if key in self.goal.keys]:
            return f"NaN or infinity, or an episode whose last info has no number for {listed(keys, 'or')}"
        if not (code := self.architecture.users_code):
            return "a reward or an observation that is NaN or infinite"
        source = code.load()
        acting = getattr(source, "act", getattr(source, "control", source))
        return f"NaN or infinity, in a reward or from {code.short} ({place_of(acting)})"

    def checkpoint_entries(self) -> dict[str, Any]:
        own = {
            "ends_by_itself": self.venues[Purpose.VALIDATION].task.ends_by_itself,
            "simulator_aids": self.simulator_aids and dataclasses.asdict(self.simulator_aids),
            "other_shapes": [each.as_settings() for each in self.other_shapes],
            "longest_allowed": self.longest_allowed,
        }
        return super().checkpoint_entries() | own | self.family.checkpoint_entries(self.architecture)

    def keep_with_run(self, folder: RunFolder) -> None:
        from es_controller.formats.opponents import policy_behind

        self.family.keep_with_run(self.architecture, self.settings.policy, self.family_settings, folder.path)
        if self.initial:  # for the report, as the file may not last
            start = replace(self.initial, params=self.start()[0], signatures=self.signatures)
            folder.write(folder.start, start.encode())
        if opponent := policy_behind(self.task.opponent, self.kept_opponent):  # likewise
            folder.write(folder.opponent, opponent.encode())
        if arrays := self.family.arrays_of_a_run(self.architecture):
            folder.write(folder.fixed_arrays, FIXED_ARRAYS.encode({}, arrays))

    def write_best(self, folder: RunFolder, best: Snapshot) -> None:
        folder.write(folder.best, self.as_saved(best).encode())

    def as_saved(self, best: Snapshot) -> "SavedPolicy":
        from es_controller.formats.policy_file import SavedPolicy

        origin = self._origin() | {"generation": best.generation, "eval_return": best.eval_return}
        origin |= {"start": best.start, "eval_episodes": best.episodes} if best.start else {}
        origin |= {"eval_shortfall": best.shortfall} if best.shortfall else {}
        saved = SavedPolicy(self.task, self.shapes[best.shape], best.params, best.normaliser, origin)
        return dataclasses.replace(saved, identity=self.identity, signatures=self.signatures, goal=self.goal)

    def read_best(self, folder: RunFolder) -> Snapshot | None:
        """None unless best.h5 is this run's own."""
        from es_controller.formats.policy_file import read_policy

        try:
            saved = read_policy(folder.best)
        except UsageError:
            return None
        # The names of the user's code are left out, as its folder may have moved.
        ours = {key: value for key, value in self._origin().items() if not isinstance(value, Code)}
        shapes, origin = list(map(str, self.shapes)), saved.origin
        is_alike = saved.task.label == self.task.label and str(saved.architecture) in shapes
        if not (is_alike and ours.items() <= origin.items() and "generation" in origin):
            return None
        return Snapshot(
            *(saved.params, saved.normaliser, origin["generation"], origin.get("eval_return")),
            *(shapes.index(str(saved.architecture)), origin.get("start", 0), origin.get("eval_episodes", 0)),
            origin.get("eval_shortfall", 0.0),
        )

    def _origin(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "task": settings.task.task,
            "simulator": settings.task.simulator,
            **({} if "optimizer" in settings.open else {"optimizer": settings.optimizer.optimizer}),
            "seed": settings.search.seed,
            **self.family.origin(self.family_settings),
        }
