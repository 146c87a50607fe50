"""The options of `es-eval` and `evaluate`."""

from dataclasses import dataclass
from typing import Any

from es_controller.config.options import OPTIONS, read_value
from es_controller.config.values import whole, worker_count
from es_controller.core.seeds import MAX_EVALUATION_EPISODES


@dataclass(frozen=True)
class ScoringOptions:
    seeds: range
    workers: int | str = "auto"
    max_steps: int | None = None
    reuse_env: str = "auto"

    @classmethod
    def read(cls, episodes: Any, seed: Any, workers: Any, max_steps: Any, reuse_env: Any) -> "ScoringOptions":
        first = read_value("--seed", whole(0), seed)
        count = read_value("--episodes", whole(1, MAX_EVALUATION_EPISODES), episodes)
        return cls(
            range(first, first + count),
            read_value("--workers", worker_count, workers),
            None if max_steps is None else read_value("--max-steps", whole(1), max_steps),
            read_value("--reuse-env", OPTIONS["reuse_env"].read, reuse_env),
        )

    def as_flags(self) -> list[str]:
        """Those that change an episode."""
        return ["--max-steps", str(self.max_steps)] if self.max_steps else []
