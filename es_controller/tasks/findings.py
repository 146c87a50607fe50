"""What the check of an environment found, and what follows from that."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium

from es_controller.core.metrics import OUTCOMES
from es_controller.support.identity import Digests, Identity, digests_of_code, digests_of_files
from es_controller.support.units import format_duration
from es_controller.tasks.conditions import typed_like
from es_controller.tasks.task import Task

LONGEST_EPISODE = 100_000  # steps, in an environment with no time limit that can end by itself
USUAL_STEP_LIMIT = 1000  # in one that never ends
COSTLY_SECONDS = 0.005  # to construct


@dataclass(frozen=True)
class Findings:
    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    time_limit: int | None
    memory: int  # bytes that making it took
    construction_seconds: float
    defaults: Mapping[str, float]  # of those of its arguments that are numbers
    can_be_filmed: bool
    useless_actions: str | None  # why
    metrics: tuple[str, ...]  # of a `CompiledEnv`
    agents: Mapping[str, int] = field(default_factory=dict)  # as a `Task` has them
    is_zero_sum: bool = False
    # The rest is known only if it was stepped.
    step_seconds: float | None = None
    episode_seconds: float | None = None  # roughly, with a trained policy
    first_episode_steps: int = 0
    ends_by_itself: bool = False
    stacked_frames: bool = False
    has_action_mask: bool | None = None
    follows_its_seed: bool | None = None
    has_chance: bool = True  # or else two seeds have given the same episode
    copies_pay: bool = False  # a copy of a new one plays as that does, and is quicker to make
    files: Digests = field(default_factory=dict)  # that it imports or reads
    episode: Mapping[str, list[float]] = field(default_factory=dict)  # as `Identity` has it
    known_to_be_reusable: bool = False
    fast_form: str | None = None  # see backends/fast_forms.py
    not_covered: str | None = None  # what keeps that form from being used
    compiles: bool = False  # whether numba takes the code of a `CompiledEnv`
    depends_on_its_batch: bool = False
    trouble: str | None = None  # what cut the check short

    @property
    def has_several_kinds(self) -> bool:
        return any(self.agents.values())

    def identity(self, task: Task, others: Iterable[Any]) -> Identity:
        """`others` are the names of a model, an optimizer and wrappers for training."""
        code = digests_of_code([task.id, *task.wrappers])
        files = {name: digest for name, digest in self.files.items() if not any(f"{name}:" in each for each in code)}
        return Identity(files | code | digests_of_files(task.files), digests_of_code(others), self.episode)

    def settle(self, task: Task, reuse_env: str, endless_limit: int | None) -> Task:
        """The task with its step limit and its reuse decided. `endless_limit` is for one that never ends."""
        limit = LONGEST_EPISODE if self.ends_by_itself else endless_limit or USUAL_STEP_LIMIT
        return dataclasses.replace(
            task,
            step_limit=None if self.time_limit else limit,
            ends_by_itself=None if self.time_limit else self.ends_by_itself,
            info=tuple(dict.fromkeys((*task.info, *self.metrics, *task.needed, *OUTCOMES * bool(task.opponent)))),
            agents=self.agents,
            conditions=typed_like(task.conditions, {**task.arguments, **self.defaults}),
            reuse=self.known_to_be_reusable if reuse_env == "auto" else reuse_env == "yes",
            copies=self.copies_pay and reuse_env == "auto",
            depends_on_its_batch=self.depends_on_its_batch,
        )

    def describe_reuse(self, reuse_env: str) -> str:
        if reuse_env != "auto":
            choice = "the environment is reused" if reuse_env == "yes" else "a new environment each episode"
            return f"{choice}, as asked"
        if self.known_to_be_reusable:
            return "the environment is reused, as its reset leaves nothing behind"
        if self.copies_pay:
            return "each episode gets a copy of a new environment"
        if self.construction_seconds < COSTLY_SECONDS:
            return "a new environment each episode, which costs little"
        return f"a new environment each episode ({format_duration(self.construction_seconds)}; see --reuse-env)"

    def describe_limit(self, task: Task) -> list[str]:
        if task.step_limit is None:
            return []
        if self.ends_by_itself:
            return [
                f"The environment has no time limit, but ends by itself. An episode may take {task.step_limit:,} steps."
            ]
        tried = f" and did not end within {self.first_episode_steps:,} steps" if self.first_episode_steps else ""
        return [
            f"The environment has no time limit{tried}, so episodes are cut at {task.step_limit:,} steps."
            " --max-steps changes that."
        ]

    @property
    def warnings(self) -> list[str]:
        found = []
        if self.follows_its_seed is False:
            found.append(
                "The environment ignores its seed, so results will not repeat. Call super().reset(seed=seed), and draw "
                "all random numbers from self.np_random."
            )
        if self.trouble:
            found.append(f"The check of the environment did not finish: {self.trouble}.")
        return found
