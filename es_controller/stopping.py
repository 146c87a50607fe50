"""The stop rules."""

from dataclasses import dataclass

from es_controller.config import Settings
from es_controller.units import counted, format_duration

_COLLAPSE = 1e-5  # of the first step size; smaller steps are lost in float32 parameters


@dataclass
class Progress:
    generations: int = 0
    episodes: int = 0
    env_steps: int = 0
    seconds: float = 0.0
    invalid_episodes: int = 0
    stale_evaluations: int = 0
    confirmed_return: float | None = None  # reached by the best policy in validation and again on fresh episodes


def stop_reason(settings: Settings, progress: Progress, step_size: float) -> str | None:
    """Why no further generation should start."""
    next_episodes = settings.population * settings.episodes_in(progress.generations)
    counters = (
        ("target_return", progress.confirmed_return),
        ("max_generations", progress.generations),
        ("max_episodes", progress.episodes + next_episodes - 1),
        ("max_env_steps", progress.env_steps),
        ("max_time", progress.seconds),
        ("patience", progress.stale_evaluations),
    )
    for rule, reached in counters:
        limit = getattr(settings, rule)
        if limit is not None and reached is not None and reached >= limit:
            return rule
    return "converged" if step_size < _COLLAPSE * settings.sigma else None


def budget_used(settings: Settings, progress: Progress, of_next_generation: float = 0.0) -> float:
    """The share used of the budget that is nearest its end."""
    episodes = progress.episodes + of_next_generation * settings.population * settings.episodes_in(progress.generations)
    pairs = (
        (episodes, _episodes_of(settings, settings.max_generations or 0)),  # as later generations may be longer
        (episodes, settings.max_episodes),
        (progress.env_steps, settings.max_env_steps),
        (progress.seconds, settings.max_time),
    )
    return min(max(used / limit for used, limit in pairs if limit), 1.0)


def _episodes_of(settings: Settings, generations: int) -> int:
    """The nth episode of a candidate is run in all generations but the first (n - 1) * ramp."""
    ramp = settings.episode_ramp
    if not ramp:
        return settings.population * settings.episodes * generations
    return settings.population * sum(range(generations, max(generations - ramp * settings.episodes, 0), -ramp))


def describe_rules(settings: Settings) -> dict[str, str]:
    """The rules in force, by their stop reason."""
    phrases = {
        "max_generations": lambda limit: counted(limit, "generation"),
        "max_episodes": lambda limit: counted(limit, "training episode"),
        "max_env_steps": lambda limit: counted(limit, "training step"),
        "max_time": lambda limit: f"{format_duration(limit)} of training",
        "target_return": lambda limit: f"a confirmed validation mean of {limit:g}",
        "patience": lambda limit: f"{counted(limit, 'validation')} without a new best",
    }
    rules = {rule: say(limit) for rule, say in phrases.items() if (limit := getattr(settings, rule)) is not None}
    return rules | {"converged": "a collapsed step size"}
