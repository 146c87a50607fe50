"""What a sweep is to run. It is kept in sweep.json, so that a resume needs no flags."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from es_controller.config import values
from es_controller.config.axes import (
    ENV_ARG,
    MOST_RUNS,
    MOST_SETTINGS,
    Axis,
    read_axes,
    read_seeds,
    read_typed,
    with_values,
)
from es_controller.config.draws import Range
from es_controller.config.options import SETTINGS, flag, read_options, read_value
from es_controller.config.settings import LAUNCH_SETTINGS, MAPPINGS, STOP_RULES, ConditionSettings, GoalSettings
from es_controller.errors import UsageError
from es_controller.support.code import codes_in, same_code, tell_apart
from es_controller.support.trust import Use
from es_controller.support.units import brief
from es_controller.training.request import Request
from es_controller.training.resolve import MAY_CHANGE, overlay, uses_in

Values = dict[str, Any]  # by the name of an axis

_MAY_BE_STORED = SETTINGS.keys() - set(LAUNCH_SETTINGS)  # a file must not choose what mpirun runs
_DEFAULT_SEEDS = (1, 2, 3, 4, 5)
_TRIALS_FOR_A_FINAL, _FINALISTS, _SEEDS_OF_THE_FINAL = 20, 4, 3
_TUNING_SEED_OFFSET = 1_000_000


@dataclass(frozen=True)
class Design:
    flags: Mapping[str, Any]  # the settings that all runs share
    axes: Mapping[str, Axis]
    seeds: tuple[int, ...]
    trials: int | None
    tuning_seed: int  # the training seed of every trial

    @classmethod
    def asked_for(cls, request: Request, seeds: Any, vary: Any, trials: Any, stored: Self | None) -> "Design":
        """On a resume, what is left out stays as it was."""
        if request.given.get("init_opt"):
            raise UsageError("--init_opt carries on a single run. To start every run from a policy, use --init.")
        if "seed" in request.flags and seeds is not None:
            raise UsageError("Give either --seed or --seeds.")
        seeds = request.flags.get("seed") if seeds is None else seeds
        axes = read_axes(vary) if vary else dict(stored.axes if stored else {})
        fixed = {*request.flags, *(f"{name}.{key}" for name in MAPPINGS for key in request.flags.get(name, ()))}
        if twice := sorted(fixed & axes.keys()):
            raise UsageError(f"{twice[0]} is both given and varied. Keep one of the two.")
        flags = {
            name: value for name, value in request.settings.items() if name not in ("seed", *LAUNCH_SETTINGS, *axes)
        }
        seeds = read_seeds(seeds) if seeds is not None else stored.seeds if stored else _DEFAULT_SEEDS
        trials = None if trials is None else read_value("--trials", values.whole(1, MOST_SETTINGS), trials)
        design: Design = cls(flags, axes, seeds, trials, _TUNING_SEED_OFFSET + max(seeds))
        design = stored._extended_by(design) if stored else design
        design._check()
        return design

    def _extended_by(self, asked: "Design") -> "Design":
        """More seeds, values or trials, and other stop rules. Nothing that has been run drops out."""
        may_change = set(MAY_CHANGE) - {"eval_every", *(STOP_RULES if self.trials else ())}
        for name, value in asked.flags.items():
            if name not in may_change and not same_code(value, was := self.flags.get(name)):
                raise _no_resume(f"another {flag(name)}: the sweep has {brief(was)}, not {brief(value)}")
        if asked.trials and asked.trials < (self.trials or math.inf):
            raise _no_resume(f"--trials {asked.trials}: the sweep has {self.trials or 'none'}")
        if asked.axes.keys() != self.axes.keys():
            raise _no_resume(f"other settings to vary: the sweep varies {', '.join(self.axes) or 'none'}")
        axes = {name: self._axis_extended_by(name, asked.axes[name]) for name in self.axes}
        seeds = tuple(dict.fromkeys(self.seeds + asked.seeds))
        flags = overlay(self.flags, dict(asked.flags))
        return dataclasses.replace(self, flags=flags, axes=axes, seeds=seeds, trials=asked.trials or self.trials)

    def _axis_extended_by(self, name: str, asked: Axis) -> Axis:
        own = self.axes[name]
        if isinstance(own, Range) or isinstance(asked, Range):
            if own != asked:
                raise _no_resume(f"another range of {name}")
            return own
        merged = list(own)
        for value in asked:
            places = [place for place, known in enumerate(own) if _stands_for(value, known)]
            if places:
                merged[places[0]] = value
            else:
                merged.append(value)
        tell_apart(codes_in(merged))
        return tuple(merged)

    def typed_like(self, defaults: Mapping[str, float]) -> "Design":
        """`defaults` are those of the environment's arguments."""
        usual = {ENV_ARG + name: value for name, value in defaults.items()}
        typed = {name: axis.like(usual.get(name)) for name, axis in self.axes.items() if isinstance(axis, Range)}
        return dataclasses.replace(self, axes={**self.axes, **typed})

    @property
    def changes_the_task(self) -> bool:
        """Then the scores of its settings do not compare."""
        changing = {"task", "wrapper", "action_mask", "env_arg", "nominal", *GoalSettings.options()}
        changing |= set() if self.flags.get("nominal") else ConditionSettings.options().keys()
        return any(name.partition(".")[0] in changing for name in self.axes)

    @property
    def uses(self) -> list[Use]:
        """The code that any of its runs names. A task's arguments are all that it may get."""
        settings = [(name, value) for name, value in self.flags.items() if name != "env_arg"]
        settings += [(name, value) for name, axis in self.listed.items() for value in axis if value is not None]
        arguments = {name: axis for name, axis in self.listed.items() if name.startswith(ENV_ARG)}
        arguments |= self.flags.get("env_arg", {})
        return [use for name, value in settings for use in uses_in({name: value, "env_arg": arguments})]

    def _check(self) -> None:
        ranges = [name for name, axis in self.axes.items() if isinstance(axis, Range)]
        if "task" not in self.flags and not all(self.listed.get("task", [None])):
            raise UsageError("Name a task, such as: es-sweep pendulum --seeds 1-10")
        if ranges and not self.trials:
            raise UsageError(f"--vary {ranges[0]} is a range, which needs --trials. Or list values, as in 0.1,0.3.")
        if self.trials and not self.axes:
            raise UsageError("--trials needs something to choose, such as --vary sigma=0.01:1:log.")
        if self.trials and "task" in self.axes:
            raise UsageError("--trials cannot choose among tasks, as their scores do not compare.")
        if self.trials and (stale := {self.tuning_seed, *self.seeds_of_the_final} & set(self.seeds)):
            raise UsageError(f"The trials train with seed {min(stale)}, so it is not fresh. Leave it out.")
        if self.setting_count > MOST_SETTINGS:
            raise UsageError(f"The grid has {self.setting_count:,} settings; the limit is {MOST_SETTINGS:,}.")
        if self.run_count > MOST_RUNS:
            raise UsageError(f"The sweep has {self.run_count:,} runs; the limit is {MOST_RUNS:,}.")

    @property
    def listed(self) -> dict[str, tuple[Any, ...]]:
        """The values of each axis; of a range, its ends."""
        return {
            name: (read_typed(name, axis.low), read_typed(name, axis.high)) if isinstance(axis, Range) else axis
            for name, axis in self.axes.items()
        }

    @property
    def setting_count(self) -> int:
        return self.trials or math.prod(map(len, self.listed.values()))

    @property
    def finalists(self) -> int:
        """How many trials train again with other seeds, as the best of many is often only the luckiest."""
        return _FINALISTS if (self.trials or 0) >= _TRIALS_FOR_A_FINAL else 0

    @property
    def seeds_of_the_final(self) -> range:
        return range(self.tuning_seed + 1, self.tuning_seed + 1 + _SEEDS_OF_THE_FINAL)

    @property
    def run_count(self) -> int:
        if self.trials and self.changes_the_task:
            return self.trials
        if self.trials:
            return self.trials + self.finalists * _SEEDS_OF_THE_FINAL + len(self.seeds)
        return self.setting_count * len(self.seeds)

    def grid(self) -> Iterator[Values]:
        listed = self.listed
        return (dict(zip(listed, choice, strict=True)) for choice in itertools.product(*listed.values()))

    def to_check(self) -> list[Values]:
        """Every setting of a grid. For trials, every value and every end of a range once."""
        if not self.trials:
            return list(self.grid())
        listed = self.listed
        places = range(max(map(len, listed.values())))
        return [{name: axis[min(place, len(axis) - 1)] for name, axis in listed.items()} for place in places]

    def flags_for(self, varied: Values) -> dict[str, Any]:
        return with_values(self.flags, varied)

    def as_stored(self) -> dict[str, Any]:
        axes = {
            name: vars(axis) if isinstance(axis, Range) else [stored_values({name: each})[name] for each in axis]
            for name, axis in self.axes.items()
        }
        return vars(self) | {"flags": stored_values(self.flags), "axes": axes}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        axes = {
            name: Range(**axis) if isinstance(axis, dict) else read_axes({name: axis})[name]
            for name, axis in stored["axes"].items()
        }
        trials = stored["trials"] and values.whole(1, MOST_SETTINGS)(stored["trials"])
        flags = {name: each for name, each in read_options(stored["flags"]).items() if name in _MAY_BE_STORED}
        design = cls(flags, axes, read_seeds(stored["seeds"]), trials, stored["tuning_seed"])
        design._check()
        return design


def _stands_for(value: Any, known: Any) -> bool:
    """The same value, or the same code after its file has moved."""
    has_moved = any(not code.is_object and code.digest is None for code in codes_in(known))
    return repr(value) == repr(known) or (has_moved and same_code(value, known))


def stored_values(given: Mapping[str, Any]) -> dict[str, Any]:
    """For JSON and TOML."""
    return {name: values.storable(value) if name.startswith("env_arg") else value for name, value in given.items()}


def _no_resume(why: str) -> UsageError:
    return UsageError(f"Cannot resume with {why}. For a new sweep, give a new --out.")
