"""The history as TensorBoard events."""

import io
import math
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from es_controller.core.metrics import INFO_PREFIX
from es_controller.errors import writing
from es_controller.store.history import LENGTH

_TAGS = {
    **{f"return_{name}": f"population/{name}" for name in ("mean", "std", "min", "max")},
    LENGTH: "population/episode_length",
    "eval_return": "validation/mean",
    "test_return": "test/mean",
    "sigma": "search/sigma",
    **{name: f"spent/{name}" for name in ("episodes", "env_steps", "seconds")},
}


class TensorBoardLog:
    """Each start replaces the files before it, so the events repeat no generation that a kill took back."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns()}.es-controller"
        with writing(folder):
            folder.mkdir(exist_ok=True)
            for old in folder.glob("events.out.tfevents.*.es-controller"):
                old.unlink()
        # The second tells a running TensorBoard to forget what it has read.
        self._append([Event(file_version="brain.Event:2"), Event(session_log=SessionLog(status=SessionLog.START))])

    def add(self, rows: Iterable[Mapping[str, float | None]]) -> None:
        events = []
        for row in rows:
            events.append(Event(step=int(row["generation"] or 0)))
            infos = {name: f"info/{name.removeprefix(INFO_PREFIX)}" for name in row if name.startswith(INFO_PREFIX)}
            for column, tag in (_TAGS | infos).items():
                if (value := row.get(column)) is not None and math.isfinite(value):
                    events[-1].summary.value.add(tag=tag, simple_value=value)
        self._append(events)

    def _append(self, events: list[Event]) -> None:
        content = io.BytesIO()
        for event in events:
            event.wall_time = time.time()
            RecordWriter(content).write(event.SerializeToString())
        with writing(self._path), self._path.open("ab") as file:
            file.write(content.getvalue())
