"""The progress of a whole sweep: a line for each run that ends, and the time left."""

import itertools
from typing import Any

from es_controller.search.scores import unmet_by_run
from es_controller.support.clock import awake_seconds
from es_controller.support.units import format_duration, format_return
from es_controller.sweeps.run_list import RunList
from es_controller.ui.console import Console
from es_controller.ui.pace import Pace

_REFRESH_SECONDS, _TIMES_ITS_COST = 1.0, 50


class SweepMeter:
    def __init__(self, run_list: RunList, console: Console, warned: set[str], follows_others: bool) -> None:
        self._run_list, self._console, self._warned, self._follows_others = run_list, console, warned, follows_others
        run_list.ledger.refresh(run_list.names())
        self._told, self._total = len(run_list.ledger.settled), run_list.design.run_count
        self._pace, self._refresh_at = Pace(done_before=self._told / self._total), 0.0

    def warn(self, line: str) -> None:
        if line not in self._warned:
            self._warned.add(line)
            self._console.warn(line)

    def update(self, under_way: float) -> None:
        """`under_way` is the sum of the shares that our own unfinished runs have done."""
        if self._follows_others and (began := awake_seconds()) >= self._refresh_at:
            self._run_list.ledger.refresh(self._run_list.names())
            self._refresh_at = began + max(_REFRESH_SECONDS, _TIMES_ITS_COST * (awake_seconds() - began))
        self.tell_news()
        if self._pace.status_is_due():
            done = min((self._told + under_way) / self._total, 1.0)
            self._console.status(f"{self._told:,} of {self._total:,} runs", done, self._pace.seconds_left(done))

    def tell_news(self) -> None:
        for name, summary in itertools.islice(self._run_list.ledger.settled.items(), self._told, None):
            self._told += 1
            left = self._pace.seconds_left(min(self._told / self._total, 1.0))
            count = f"{self._told:>{len(str(self._total))}}/{self._total}"
            self._console.say(
                f"{count}  {name}  {_outcome(summary)}{f', {format_duration(left)} left' if left else ''}"
            )


def _outcome(summary: dict[str, Any]) -> str:
    if summary["stop_reason"] == "failed":
        return f"failed: {str(summary.get('error')).rstrip('.')}"
    test = summary["test"]
    measure, score = ("test", test["mean"]) if test else ("validation", summary["best_eval_return"])
    pruned = ", pruned" if summary["stop_reason"] == "callback" else ""
    unmet = ", a requirement is NOT MET" if unmet_by_run(summary) else ""
    shown = "not finite" if score is None else format_return(score)
    return f"{measure} {shown} after {format_duration(summary['seconds'])}{pruned}{unmet}"
