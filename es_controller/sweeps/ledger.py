"""Which runs of a sweep need no more work, whichever job did them."""

import contextlib
from collections.abc import Iterable
from typing import Any

from es_controller.config.files import read_config
from es_controller.config.settings import STOP_RULES
from es_controller.errors import UsageError
from es_controller.store.run_folder import has_finished
from es_controller.sweeps.design import Design
from es_controller.sweeps.folder import SweepFolder


class Ledger:
    """A run is settled once it has finished under today's stop rules, or has failed since this start."""

    def __init__(self, folder: SweepFolder, design: Design) -> None:
        self._folder = folder
        self._rules = {name: design.flags[name] for name in (*STOP_RULES, "test_episodes") if name in design.flags}
        if design.trials:  # they have no test
            self._rules.pop("test_episodes", None)
        self._at_the_start = {path: path.stat().st_mtime_ns for path in folder.path.glob("*/summary.json")}
        self.settled: dict[str, dict[str, Any]] = {}  # the summaries by the runs' names, in the order of discovery

    def is_settled(self, name: str) -> bool:
        if name not in self.settled:
            with contextlib.suppress(UsageError, FileNotFoundError):  # a resume explains or repairs a damaged file
                self._look_at(name)
        return name in self.settled

    def accept(self, name: str) -> None:
        """A run that this job has just brought to an end is not started again, whatever its files say."""
        if not self.is_settled(name):
            self.settled[name] = self._folder.run(name).read_summary()

    def refresh(self, names: Iterable[str]) -> None:
        for name in names:
            self.is_settled(name)

    def _look_at(self, name: str) -> None:
        run = self._folder.run(name)
        summary = run.read_summary()
        if has_finished(summary):
            settled = not self._rules or self._rules.items() <= read_config(run.config).items()
        else:
            is_new = run.summary.stat().st_mtime_ns != self._at_the_start.get(run.summary)
            settled = is_new and summary.get("stop_reason") == "failed"
        if settled:
            self.settled[name] = summary
