"""Progress and time left, for the listener."""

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

    def __call__(self, finished: int, episodes: int) -> None:
        if self._pace.status_is_due():
            text = f"{self._activity}: {finished:,} of {episodes:,} episodes"
            self._listener.status(text, finished / episodes, self._pace.seconds_left(finished / episodes))


class TrainingMeter:
    """Follows the budget, within a generation too: on a slow environment one takes minutes. It keeps the run's time."""

    def __init__(self, listener: Listener, rules: StopRules, progress: Progress, surrogate: str | None) -> None:
        self._listener, self._rules, self._progress = listener, rules, progress
        self._pace = Pace(done_before=rules.budget_used(progress))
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
        if self._last_return is None and (absent := sorted(info.keys() - known.keys() - {SUCCESS})):
            self._listener.warn(f"No episode of this generation ended with a number in info[{absent[0]!r}].")
        self._last_return, self._remarks = row["return_mean"], [f"length {row[LENGTH]:.0f}", *describe_info(known)]
        if (invalid := row["invalid_episodes"]) and invalid == self._progress.invalid_episodes:  # the first time
            self._listener.say(f"{invalid} of {episodes} episodes met NaN or infinity. Their candidates rank last.")

    def validated(self, eval_return: float | None, is_best: bool, cut_episodes: int) -> None:
        generation, seconds = self._progress.generations, self.update_clock()
        left = self._pace.seconds_left(self._rules.budget_used(self._progress))
        score = "not finite " if eval_return is None else f"{format_return(eval_return):>7}{'*' if is_best else ' '}"
        trained = "-" if self._last_return is None else format_return(self._last_return)
        line = f"generation {generation:>5}  {self._return_label} {trained:>7}"
        line += f"  validation {score} {format_duration(seconds):>6}"
        remarks = [*([f"{format_duration(left)} left"] if left else []), *self._remarks]
        self._listener.say(", ".join([line, *remarks]) + (f" ({cut_episodes} cut short)" if cut_episodes else ""))
        self._listener.measured({"generation": generation, "return_mean": self._last_return, "eval_mean": eval_return})

    def _show_status(self, text: str, of_next_generation: float) -> None:
        if self._last_return is not None:
            text += f", {self._return_label} {format_return(self._last_return)}"
        used = self._rules.budget_used(self._progress, of_next_generation)
        self._listener.status(text, used, self._pace.seconds_left(used))
