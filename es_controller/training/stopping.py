"""The stop rules."""

from dataclasses import dataclass

from es_controller.config.settings import EpisodeSettings, StopSettings
from es_controller.core.units import counted, format_duration

_FLAT_GENERATIONS = 10


@dataclass
class Progress:
    generations: int = 0
    episodes: int = 0
    env_steps: int = 0
    seconds: float = 0.0
    invalid_episodes: int = 0
    stale_evaluations: int = 0
    confirmed_return: float | None = None  # reached by the best policy in validation and again on fresh episodes
    flat_generations: int = 0  # of `minimize`: how many in a row had values that differ only by rounding


@dataclass(frozen=True)
class StopRules:
    limits: StopSettings
    episodes: EpisodeSettings
    population: int
    first_sigma: float
    collapse: float = 1e-5  # of the first step size; smaller steps are lost in float32 parameters

    def reason(self, progress: Progress, sigma: float) -> str | None:
        """Why no further generation should start."""
        counters = (
            ("target_return", progress.confirmed_return),
            ("max_generations", progress.generations),
            ("max_episodes", progress.episodes + self.episodes_in(progress.generations) - 1),
            ("max_env_steps", progress.env_steps),
            ("max_time", progress.seconds),
            ("patience", progress.stale_evaluations),
        )
        for rule, reached in counters:
            limit = getattr(self.limits, rule)
            if limit is not None and reached is not None and reached >= limit:
                return rule
        converged = sigma < self.collapse * self.first_sigma or progress.flat_generations >= _FLAT_GENERATIONS
        return "converged" if converged else None

    def budget_used(self, progress: Progress, of_next_generation: float = 0.0) -> float:
        """The share used of the budget that is nearest its end."""
        episodes = progress.episodes + of_next_generation * self.episodes_in(progress.generations)
        pairs = (
            (episodes, self._episodes_up_to(self.limits.max_generations or 0)),  # as later generations may be longer
            (episodes, self.limits.max_episodes),
            (progress.env_steps, self.limits.max_env_steps),
            (progress.seconds, self.limits.max_time),
        )
        return min(max(used / limit for used, limit in pairs if limit), 1.0)

    def episodes_in(self, generation: int) -> int:
        return self.population * self.episodes.count_in(generation)

    def _episodes_up_to(self, generations: int) -> int:
        """The nth episode of a candidate is run in all generations but the first (n - 1) * ramp."""
        ramp, most = self.episodes.episode_ramp, self.episodes.episodes
        if not ramp:
            return self.population * most * generations
        return self.population * sum(range(generations, max(generations - ramp * most, 0), -ramp))


def describe_rules(limits: StopSettings) -> dict[str, str]:
    """The rules in force, by their stop reason."""
    phrases = {
        "max_generations": lambda limit: counted(limit, "generation"),
        "max_episodes": lambda limit: counted(limit, "training episode"),
        "max_env_steps": lambda limit: counted(limit, "training step"),
        "max_time": lambda limit: f"{format_duration(limit)} of training",
        "target_return": lambda limit: f"a confirmed validation mean of {limit:g}",
        "patience": lambda limit: f"{counted(limit, 'validation')} without a new best",
    }
    rules = {rule: say(limit) for rule, say in phrases.items() if (limit := getattr(limits, rule)) is not None}
    return rules | {"converged": "a collapsed step size"}
