"""`es-eval --vary`: the score in every cell of a grid, from one launch."""

import dataclasses
import importlib
import itertools
import math
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from es_controller.commands.changed_task import task_to_score_on, with_params
from es_controller.config.axes import ENV_ARG, PARAM, as_pairs, read_axes, with_values
from es_controller.config.draws import Range
from es_controller.config.options import SETTINGS
from es_controller.config.scoring import MAY_VARY, ScoringOptions
from es_controller.core.events import Ending
from es_controller.core.metrics import INFO_PREFIX
from es_controller.errors import UsageError, writing
from es_controller.evaluators.workload import Workload
from es_controller.formats.policy_file import SavedPolicy
from es_controller.problems.episodes import Venue
from es_controller.store.atomic import write_atomically
from es_controller.support.units import counted
from es_controller.tasks.backends.fast_forms import COMPILED
from es_controller.tasks.backends.plain import GYMNASIUM
from es_controller.tasks.conditions import typed_like
from es_controller.tasks.findings import Findings
from es_controller.tasks.task import Task
from es_controller.training.scoring import GridScoring

_MOST_CELLS, _MOST_EPISODES = 100_000, 10_000_000
_STEPS_FOR_A_WORKER = 50_000_000  # on compiled code; fewer are over before another worker is up
_DRAWING = "es_controller.reports.map_picture"


class ScoreMap:
    def __init__(self, policy: SavedPolicy, task: Task, options: ScoringOptions) -> None:
        axes: dict[str, Any] = read_axes(options.vary, {name: SETTINGS[name] for name in MAY_VARY})
        self._labels = [str(name).strip() for name, _ in as_pairs(options.vary)]
        named = policy.architecture.parameters.declared if policy.architecture.parameters else {}
        pairs = zip(self._labels, axes.items(), strict=True)
        self._axes = {
            PARAM + label if label in named and name.startswith(ENV_ARG) else name: x for label, (name, x) in pairs
        }
        for label, axis in zip(self._labels, self._axes.values(), strict=True):
            if isinstance(axis, Range):
                raise UsageError(f"--vary {label} needs a number of steps, as in {axis.low:g}:{axis.high:g}:7.")
        cells = math.prod(map(len, self._axes.values()))
        if cells > _MOST_CELLS or cells * options.episodes > _MOST_EPISODES:
            limits = f"{_MOST_CELLS:,} cells and {_MOST_EPISODES:,} episodes in all"
            raise UsageError(f"The map has {cells:,} cells of {options.episodes:,} episodes. The limits are {limits}.")
        self._points = [dict(zip(self._axes, each, strict=True)) for each in itertools.product(*self._axes.values())]
        self._policy, self._task, self._options = policy, task, options
        self._out = options.out and Path(options.out)
        if self._out and self._out.exists() and not self._out.is_dir():
            raise UsageError(f"--out is for a folder, but {self._out} is a file.")

    @property
    def first_task(self) -> Task:
        """It stands for all in the check."""
        return task_to_score_on(self._task, self._changes_at(self._points[0]))[0]

    def _changes_at(self, point: dict[str, Any]) -> ScoringOptions:
        return ScoringOptions(**with_values({}, point))

    def run(self, settled: Task, findings: Findings, launch: Callable[[Workload, int], Ending]) -> Ending:
        """`launch` also gets the number of workers that could be of use."""
        architecture, seeds = self._policy.architecture, self._options.seeds
        is_compiled = findings.compiles and not (findings.not_covered or settled.wrappers or settled.action_mask)
        is_compiled = is_compiled and architecture.runs_on_simulators and architecture.observations["kind"] == "vector"
        is_compiled = is_compiled and settled.can_be_compiled
        policies, venues = [], []
        for changes in map(self._changes_at, self._points):
            policies.append(with_params(self._policy, changes.param))
            changed = task_to_score_on(self._task, changes)[0]
            task = dataclasses.replace(
                settled,
                arguments=changed.arguments,
                conditions=typed_like(changed.conditions, {**changed.arguments, **findings.defaults}),
                step_limit=changes.max_steps or settled.step_limit,
            )
            venues.append(Venue(task, COMPILED if is_compiled else GYMNASIUM))
        episodes = len(venues) * len(seeds)
        steps = episodes * (findings.time_limit or findings.first_episode_steps)
        if self._out:  # it takes as long as a small map
            threading.Thread(target=importlib.import_module, args=[_DRAWING]).start()
        ending = launch(
            GridScoring(policies, venues, seeds),
            1 + steps // _STEPS_FOR_A_WORKER if is_compiled and findings.fast_form == "compiled" else episodes,
        )
        if ending.result:
            rows = self._rows(ending.result["cells"])
            ending.result = {
                "env_id": str(settled.id),
                "episodes": len(seeds),
                "cells": rows,
                "written": self._write(rows, settled),
            }
        return ending

    def _rows(self, cells: list[tuple[dict, dict]]) -> list[dict[str, Any]]:
        keys = dict.fromkeys(key for _, info in cells for key in info)
        columns = {key: INFO_PREFIX * (key in (*self._labels, "mean", "worst")) + key for key in keys}
        return [
            dict(zip(self._labels, point.values(), strict=True))
            | scores
            | {name: info.get(key) for key, name in columns.items()}
            for point, (scores, info) in zip(self._points, cells, strict=True)
        ]

    def _write(self, rows: list[dict[str, Any]], task: Task) -> list[str]:
        if not self._out:
            return []
        drawing = importlib.import_module(_DRAWING)
        from es_controller.reports.tables import as_csv

        with writing(self._out):
            self._out.mkdir(parents=True, exist_ok=True)
        write_atomically(table := self._out / "scores.csv", as_csv(rows, self._labels).encode(errors="replace"))
        title = f"{task.label}, {counted(self._options.episodes, 'episode')} in each cell"
        write_atomically(
            picture := self._out / "map.png",
            drawing.map_png(dict(zip(self._labels, self._axes.values(), strict=True)), rows, title),
        )
        return [str(table), str(picture)]
