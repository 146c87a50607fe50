"""Every setting, once: the source of the flags, their help, the keywords of `train` and the keys of config.toml."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from es_controller.config import goals, values
from es_controller.config.draws import Draw, drawn, randomized
from es_controller.config.group import Group, setting
from es_controller.config.values import choice, duration, number, switch, whole
from es_controller.core.metrics import RETURN, STEPS
from es_controller.support.code import Code
from es_controller.support.registry import plugged_in
from es_controller.support.seeds import MAX_EVALUATION_EPISODES

# The headings of `es-train --help`, in order.
TASK, SEARCH, POLICY, EPISODES, AIDS = "Task", "Search", "Policy", "Episode budget", "Training aids"
EVALUATION, STOP, LAUNCH, RUN, TUNING = "Eval budget", "Stop rules", "Launch", "Run", "Tuning"
OLD_SCRIPTS = "Flags of estool and World Models"
CONDITIONS, GOAL, SIDES = "Conditions", "Goal", "Two sides"
HEADINGS = [TASK, CONDITIONS, GOAL, SIDES, SEARCH, POLICY, EPISODES, AIDS, EVALUATION, STOP]
HEADINGS += [LAUNCH, RUN, TUNING, OLD_SCRIPTS]

SomeGroup = TypeVar("SomeGroup", bound=Group)

_POSITIVE = number(0, 1e6, above=True)


@dataclass(frozen=True)
class TaskSettings(Group):
    task: str = setting("", TASK, values.task, "TASK", "a preset, a Gymnasium id, module:Name or file.py:Name")
    simulator: str = setting(
        "gymnasium", TASK, choice("fast", "gymnasium"), "fast|gymnasium", "what to train on, if the task has both"
    )
    env_arg: Mapping[str, Any] = setting(
        {}, TASK, values.users_arguments, "KEY=VALUE", "an argument of the environment; may be repeated"
    )
    reuse_env: str = setting(
        "auto",
        TASK,
        values.auto_or_switch,
        "auto|yes|no",
        "one environment for many episodes, whatever its reset leaves",
    )
    wrapper: tuple[Code, ...] = setting(
        (), TASK, values.codes, "CODE", "a wrapper that is part of the task; may be repeated"
    )
    train_wrapper: tuple[Code, ...] = setting(
        (), TASK, values.codes, "CODE", "a wrapper for training episodes only; may be repeated"
    )
    action_mask: bool = setting(False, TASK, switch, "", "choose only among the actions that the task's mask allows")
    info: tuple[str, ...] = setting(
        (), TASK, values.texts, "KEY", "record the mean of the last step's info[KEY]; may be repeated"
    )
    no_preset: bool = setting(False, TASK, switch, "", "the general defaults, and no training aids")

    @property
    def on_simulator(self) -> bool:
        return self.simulator == "fast"


@dataclass(frozen=True)
class ConditionSettings(Group):
    """They are a part of the task, so they hold in a test too. Each episode draws its own from its seed."""

    randomize: Mapping[str, Draw] = setting(
        {}, CONDITIONS, randomized, "NAME=VALUES", "draw an argument, as in mass=0.7:1.3; may be repeated"
    )
    action_delay: float | str = setting(0, CONDITIONS, drawn(whole(0, 10_000)), "STEPS", "one number, 0,1,2 or 0:3")
    observation_noise: float | str = setting(
        0.0, CONDITIONS, drawn(number(0, 1e30)), "X", "a standard deviation, or a range"
    )
    action_noise: float | str = setting(
        0.0, CONDITIONS, drawn(number(0, 1e30)), "X", "likewise, on what the task receives"
    )
    fixed_episode: int | None = setting(None, CONDITIONS, whole(0), "SEED", "every episode is that of this seed")

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value != getattr(NOMINAL, name)}

    @property
    def disturbs(self) -> bool:
        return bool(self.action_delay or self.observation_noise or self.action_noise)


NOMINAL = ConditionSettings()


@dataclass(frozen=True)
class GoalSettings(Group):
    cvar: float | None = setting(None, GOAL, number(0, 1, above=True), "X", "optimise the worst share X of episodes")
    require: tuple[str, ...] = setting(
        (), GOAL, goals.rules, "RULE", "'tilt<=0.3' or 'mean(cost)<=25'; may be repeated"
    )
    violations: float = setting(0.01, GOAL, number(0, 0.9), "X", "the share of episodes that may break a rule (0.01)")
    minimize: tuple[str, ...] = setting((), GOAL, goals.keys, "KEY", "a metric in place of the return; may be repeated")
    maximize: tuple[str, ...] = setting((), GOAL, goals.keys, "KEY", "likewise; two or three in all ask for a front")
    diversity: tuple[str, ...] = setting(
        (), GOAL, goals.grid_axes, "KEY=LOW:HIGH:CELLS", "the best policy for each cell of a grid; up to three"
    )

    @property
    def aims(self) -> tuple[tuple[str, int], ...]:
        """Each metric that is optimised, with the sign that makes more of it better."""
        return (*((key, -1) for key in self.minimize), *((key, 1) for key in self.maximize)) or ((RETURN, 1),)

    @property
    def rules(self) -> list[goals.Rule]:
        return list(map(goals.rule_of, self.require))

    @property
    def axes(self) -> list[goals.GridAxis]:
        return list(map(goals.axis_of, self.diversity))

    @property
    def named(self) -> list[str]:
        """All metrics that matter."""
        return list(dict.fromkeys(str(each[0]) for each in (*self.aims, *self.axes, *self.rules)))

    @property
    def keys(self) -> list[str]:
        """Those of them that come from `info`."""
        return [key for key in self.named if key not in (RETURN, STEPS)]

    @property
    def has_members(self) -> bool:
        """Whether it asks for a front or a grid."""
        return len(self.aims) > 1 or bool(self.diversity)

    @property
    def given(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.options()}
        return {name: x for name, x in values.items() if (self.require if name == "violations" else x)}


@dataclass(frozen=True)
class MatchSettings(Group):
    self_play: bool = setting(False, SIDES, switch, "", "candidates meet earlier champions")
    opponent: str | None = setting(
        None, SIDES, values.opponent, "WHO", "the other side: a policy, a model's code, or random"
    )
    champions: int = setting(64, SIDES, whole(1, 256), "N", "the most that self-play keeps (64)")

    @property
    def opponent_in_the_test(self) -> str | None:
        return self.opponent or (values.RANDOM if self.self_play else None)


@dataclass(frozen=True)
class OptimizerSettings(Group):
    optimizer: str = setting("", SEARCH, values.name_or_code, "NAME", "see the list below, or name your own code")
    population: int = setting(32, SEARCH, whole(2, 1_000_000), "N", "candidates per generation")
    sigma: float = setting(0.1, SEARCH, _POSITIVE, "X", "the first step size")
    # An optimizer gets those of the following that its constructor names.
    sigma_decay: float = setting(0.999, OLD_SCRIPTS, number(0, 1, above=True), "X", "factor on sigma per generation")
    antithetic: bool = setting(True, OLD_SCRIPTS, switch, "0|1", "sample in mirrored pairs")
    learning_rate: float = setting(0.01, TUNING, _POSITIVE, "X", "of openes, pepg, clipup and ars")
    mean_rate: float = setting(1.0, TUNING, number(0, 1, above=True), "X", "the learning rate of mirrored-cma")
    learning_rate_decay: float = setting(0.0, TUNING, number(0, 1), "X", "divides either by 1 + X * generations")


@dataclass(frozen=True)
class SearchSettings(Group):
    """What is done around the optimizer, whichever it is."""

    seed: int = setting(0, SEARCH, whole(0), "N", "the same seed gives the same policy on any number of workers")
    adapt: bool = setting(False, SEARCH, switch, "0|1", "race for what no flag fixes; on without a preset")
    search_restarts: int = setting(0, SEARCH, whole(0, 1000), "N", "start a stalled search afresh, up to N times")
    retrain: bool = setting(False, OLD_SCRIPTS, switch, "0|1", "go back to the best after a worse validation")
    weight_decay: float = setting(0.0, TUNING, number(0), "X", "penalty on the mean squared parameter")
    weight_decay_ramp: int = setting(0, TUNING, whole(0), "N", "that penalty grows from 0 over N generations")
    averaging: int = setting(1, TUNING, whole(1), "N", "the policy is the search mean averaged over N generations")

    def weight_decay_at(self, age: int) -> float:
        """Early fitnesses lie close together, so the full penalty would decide their order."""
        return self.weight_decay * (min(age / self.weight_decay_ramp, 1) if self.weight_decay_ramp else 1)


@dataclass(frozen=True)
class PolicySettings(Group):
    init: str | None = setting(None, POLICY, values.path, "POLICY", "start from a policy file or run folder")
    model: str | None = setting(None, POLICY, values.name_or_code, "CODE", "your own policy, in place of our network")
    param: Mapping[str, Any] = setting(
        {}, POLICY, values.parameter_values, "NAME=VALUE", "where a parameter of the model starts; may be repeated"
    )
    raw: bool = setting(False, POLICY, switch, "", "no normaliser, and outputs that are clipped and not squashed")
    hidden: tuple[int, ...] = setting((), POLICY, values.layers, "32,16", "sizes of the hidden layers; 0 is linear")
    recurrent: bool = setting(False, POLICY, switch, "", "the first hidden layer remembers its last values")
    observe_as: str = setting(
        "auto",
        POLICY,
        choice("auto", "vector", "image", "frames"),
        "KIND",
        "how to read an observation with several axes: auto, vector, image or frames",
    )
    symmetric: bool = setting(False, TUNING, switch, "0|1", "treat left and right alike, if the preset knows them")
    output_gain: float = setting(1.0, TUNING, _POSITIVE, "X", "the last layer takes steps this many times as large")
    variance_floor: float = setting(1e-8, TUNING, _POSITIVE, "X", "the normaliser assumes at least this variance")


@dataclass(frozen=True)
class EpisodeSettings(Group):
    """Of the training episodes."""

    episodes: int = setting(2, EPISODES, whole(1, 100_000), "N", "per candidate per generation")
    cap_time: bool = setting(False, OLD_SCRIPTS, switch, "0|1", "cut episodes at twice the last mean length")
    episode_ramp: int = setting(0, TUNING, whole(0), "N", "start with one episode, and add one every N generations")
    seeds_by_pair: bool = setting(False, TUNING, switch, "0|1", "each pair of candidates gets seeds of its own")

    def count_in(self, generation: int) -> int:
        """Per candidate, counting generations from 0. A young search needs many steps, an old one exact ones."""
        return min(self.episodes, 1 + generation // self.episode_ramp) if self.episode_ramp else self.episodes


@dataclass(frozen=True)
class AidSettings(Group):
    """What makes a training episode differ from a test, on any back end."""

    reward_shift: float = setting(0.0, AIDS, number(), "X", "added to the reward of each training step")
    max_steps: int | None = setting(None, AIDS, whole(1), "N", "cut training episodes here")
    stall_steps: int = setting(0, AIDS, whole(0), "N", "cut them after N steps without progress; 0 for never")
    train_action_noise: float = setting(0.0, AIDS, number(0), "X", "standard deviation of noise on each action")
    fall_refund: float = setting(0.0, AIDS, number(0), "X", "given back if an episode's last reward is -X")
    replay: float = setting(0.0, AIDS, number(0, 1), "X", "share of the seeds taken from those the policy failed")
    replay_below: float | None = setting(None, AIDS, number(), "X", "for --replay, a return below X is a failure")


@dataclass(frozen=True)
class EvaluationSettings(Group):
    eval_every: int = setting(10, EVALUATION, whole(1), "N", "generations between validations")
    eval_episodes: int = setting(32, EVALUATION, whole(1, MAX_EVALUATION_EPISODES), "N", "episodes of each validation")
    eval_doubling: bool = setting(False, TUNING, switch, "0|1", "validate whenever the run has doubled in length")
    nominal: bool = setting(False, CONDITIONS, switch, "", "validate and test without the conditions")
    test_episodes: int = setting(
        100, EVALUATION, whole(0, MAX_EVALUATION_EPISODES), "N", "episodes at the end; 0 for none"
    )


@dataclass(frozen=True)
class StopSettings(Group):
    max_generations: int | None = setting(None, STOP, whole(1), "N", "generations")
    max_episodes: int | None = setting(None, STOP, whole(1), "N", "training episodes; never exceeded")
    max_env_steps: int | None = setting(None, STOP, whole(1), "N", "training steps")
    max_time: float | None = setting(None, STOP, duration, "TIME", "such as 90s, 10m, 2h or 01:30:00")
    target_return: float | None = setting(None, STOP, number(), "X", "a validation mean, confirmed on fresh episodes")
    patience: int | None = setting(None, STOP, whole(1), "N", "validations in a row without a new best")
    plateau: float | None = setting(None, STOP, number(1, above=True), "X", "X times the steps at the last real gain")


@dataclass(frozen=True)
class LaunchSettings(Group):
    workers: int | str = setting("auto", LAUNCH, values.worker_count, "N|auto", "auto is one per physical core")
    oversubscribe: bool = setting(False, LAUNCH, switch, "", "allow more workers than cores")
    hostfile: str | None = setting(None, LAUNCH, values.path, "FILE", "hosts to run on: 'NAME slots=N' on each line")
    mpi_arg: tuple[str, ...] = setting((), LAUNCH, values.texts, "ARGS", "passed to mpirun; may be repeated")
    episode_timeout: float | None = setting(None, LAUNCH, duration, "TIME", "an episode this long counts as hung")


@dataclass(frozen=True)
class OutputSettings(Group):
    tensorboard: bool = setting(False, RUN, switch, "", "also write the history as TensorBoard events")


BUDGETS = ("max_generations", "max_episodes", "max_env_steps", "max_time")
STOP_RULES = tuple(StopSettings.options())
LAUNCH_SETTINGS = tuple(LaunchSettings.options())
MAPPINGS = ("env_arg", "param", "randomize")  # each of their keys is given, merged and varied by itself
# With `adapt`, those of these that have no value are open: the race finds them.
ADAPTED = frozenset(
    {"optimizer", "population", "sigma", "learning_rate", "averaging", "search_restarts", "episodes"}
    | {"hidden", "recurrent", "output_gain", "reward_shift", "max_steps", "eval_every", "eval_episodes"}
)


@dataclass(frozen=True)
class Settings:
    """All groups of one run. Outside the program they are one flat table."""

    task: TaskSettings
    conditions: ConditionSettings
    goal: GoalSettings
    match: MatchSettings
    optimizer: OptimizerSettings
    search: SearchSettings
    policy: PolicySettings
    episodes: EpisodeSettings
    aids: AidSettings
    evaluation: EvaluationSettings
    stop: StopSettings
    launch: LaunchSettings
    output: OutputSettings
    of_plugins: tuple[Group, ...]
    open: frozenset[str]  # their values in the groups mean nothing

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> "Settings":
        own: list[Any] = [field.type for field in dataclasses.fields(cls)][:-2]
        groups: list[Any] = [
            *(kind.of(table) for kind in own),
            tuple(kind.of(table) for kind in plugged_in("settings")),
        ]
        groups.append(ADAPTED - table.keys() if table.get("adapt") else frozenset())
        return cls(*groups)

    @property
    def groups(self) -> list[Group]:
        *own, of_plugins, _ = vars(self).values()
        return [*own, *of_plugins]

    def group(self, kind: type[SomeGroup]) -> SomeGroup:
        return next(group for group in self.groups if isinstance(group, kind))

    @property
    def surrogate(self) -> str | None:
        return next((group.surrogate for group in self.groups if group.surrogate), None)

    @property
    def users_code(self) -> list[Code]:
        task = self.task
        names = (task.task, *task.wrapper, *task.train_wrapper, self.policy.model, self.optimizer.optimizer)
        names += (self.match.opponent,)
        return [name for name in names if isinstance(name, Code)]

    def as_table(self) -> dict[str, Any]:
        """What `of` takes back. A setting that is open or None is left out."""
        table = {name: value for group in self.groups for name, value in vars(group).items() if value is not None}
        return {name: value for name, value in table.items() if name not in self.open}

    def as_stored(self) -> dict[str, Any]:
        """For TOML and JSON. `read_options` takes it back."""
        return self.as_table() | {"env_arg": values.storable(self.task.env_arg)}
