"""Progress and time left, for the listener."""

import contextlib
import math
from collections.abc import Callable, Iterator

from es_controller.core.events import Listener
from es_controller.core.metrics import INFO_PREFIX, SUCCESS
from es_controller.search.scores import describe_info
from es_controller.store.history import LENGTH, Row
from es_controller.support.clock import awake_seconds
from es_controller.support.units import format_duration, format_return
from es_controller.training.stopping import Progress, StopRules
from es_controller.ui.pace import Pace


class EpisodeMeter:
    """Follows one batch of episodes, as an evaluator's `on_progress`."""

    def __init__(self, listener: Listener, activity: str) -> None:
        self._listener, self._activity, self._pace = listener, activity, Pace()
        self._finished, self._whole_seconds = 0, 0.0

    def __call__(self, finished: int, episodes: int) -> None:
        if finished > self._finished:  # between the ends of two long episodes, the work goes on unseen
            self._finished, self._whole_seconds = finished, self._pace.seconds * episodes / finished
        if self._pace.status_is_due():
            left = max(self._whole_seconds - self._pace.seconds, 0) if self._finished else None
            self._listener.status(f"{self._activity}: {finished:,} of {episodes:,} episodes", finished / episodes, left)


class TrainingMeter:
    """Follows the budget, within a generation too: on a slow environment one takes minutes. It keeps the run's time."""

    standing = ""  # in a race
    score_label = "validation"
    seconds_between_lines, _line_due = 0.0, -math.inf

    def __init__(
        self,
        listener: Listener,
        rules: StopRules,
        progress: Progress,
        surrogate: str | None,
        validations_between: Callable[[int, float], float],
    ) -> None:
        self._listener, self._rules, self._progress = listener, rules, progress
        self._pace = Pace(done_before=rules.budget_used(progress))
        self._validations_between, self._validation_seconds = validations_between, [0.0, 0.0]  # the last, and all
        self._clock_zero = awake_seconds() - progress.seconds
        self._return_label = f"{surrogate} return" if surrogate else "return"
        self._last_return: float | None = None
        self._remarks: list[str] = []  # on the last generation's episodes

    def update_clock(self) -> float:
        self._progress.seconds = round(awake_seconds() - self._clock_zero, 3)
        return self._progress.seconds

    def share_of(self, seconds: float) -> float:
        """Of the time since this launch."""
        return round(min(seconds / self._pace.seconds, 1.0), 4)

    @contextlib.contextmanager
    def validating(self) -> Iterator[None]:
        began = awake_seconds()
        yield
        self._validation_seconds = [took := awake_seconds() - began, self._validation_seconds[1] + took]

    def _seconds_left(self, used: float) -> float | None:
        """Validations do not keep step with the budget, so they are counted apart."""
        (last, spent), limits, progress = self._validation_seconds, self._rules.limits, self._progress
        if not (left := self._pace.seconds_left(used, but_for=spent)):
            return left
        final = min(limits.max_generations or math.inf, progress.generations / used)
        left += last * self._validations_between(progress.generations, final)
        return min(left, max((limits.max_time or math.inf) - progress.seconds, 0))

    def in_training(self, finished: int, episodes: int) -> None:
        if self._pace.status_is_due():
            where = f"generation {self._progress.generations + 1:,}, episode {finished:,} of {episodes:,}"
            self._show_status(where, finished / episodes)

    def in_validation(self, finished: int, episodes: int) -> None:
        if self._pace.status_is_due():
            self._show_status(f"generation {self._progress.generations:,}, validating", 0.0)

    def trained(self, row: Row, episodes: int) -> None:
        info = {name.removeprefix(INFO_PREFIX): mean for name, mean in row.items() if name.startswith(INFO_PREFIX)}
        known = {key: mean for key, mean in info.items() if mean is not None}
        if self._progress.generations == 1 and (absent := sorted(info.keys() - known.keys() - {SUCCESS})):
            self._listener.warn(f"No episode of this generation ended with a number in info[{absent[0]!r}].")
        self._last_return, self._remarks = row["return_mean"], [f"length {row[LENGTH]:.0f}", *describe_info(known)]
        if (invalid := row["invalid_episodes"]) and invalid == self._progress.invalid_episodes:  # the first time
            self._listener.say(f"{invalid} of {episodes} episodes met NaN or infinity. Their candidates rank last.")

    def validated(self, eval_return: float | None, is_best: bool, cut_episodes: int, falls_short: bool) -> None:
        generation, seconds = self._progress.generations, self.update_clock()
        self._listener.measured({"generation": generation, "return_mean": self._last_return, "eval_mean": eval_return})
        if seconds < self._line_due:
            return
        self._line_due = seconds + self.seconds_between_lines
        left = self._seconds_left(self._rules.budget_used(self._progress))
        score = "not finite " if eval_return is None else f"{format_return(eval_return):>7}{'*' if is_best else ' '}"
        trained = "-" if self._last_return is None else format_return(self._last_return)
        line = f"generation {generation:>5}  {self._return_label} {trained:>7}"
        line += f"  {self.score_label} {score} {format_duration(seconds):>6}"
        remarks = filter(
            None,
            [
                f"{format_duration(left)} left" if left else "",
                "breaks a rule" * falls_short,
                self.standing,
                *self._remarks,
            ],
        )
        self._listener.say(", ".join([line, *remarks]) + (f" ({cut_episodes} cut short)" if cut_episodes else ""))

    def _show_status(self, text: str, of_next_generation: float) -> None:
        text += f", {self.standing}" if self.standing else ""
        if self._last_return is not None:
            text += f", {self._return_label} {format_return(self._last_return)}"
        used = self._rules.budget_used(self._progress, of_next_generation)
        self._listener.status(text, used, self._seconds_left(used))
