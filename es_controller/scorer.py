"""`Scorer`: our workers and compiled loops, for a search of the user's own."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from es_controller.config.options import OPTIONS, read_value
from es_controller.config.settings import CONDITIONS, LAUNCH, POLICY, TASK
from es_controller.config.values import whole
from es_controller.core.metrics import INFO_PREFIX, RETURN, STEPS, SUCCESS
from es_controller.core.problem import Batch, Purpose
from es_controller.errors import UsageError
from es_controller.support.seeds import training_seeds
from es_controller.support.units import brief

if TYPE_CHECKING:
    from es_controller.commands.service import Service
    from es_controller.formats.policy_file import WholePolicy

_MOST_EPISODES = 10_000_000  # of one call
_MANY_CANDIDATES = 1024  # for the plan, which gives no more workers than a generation has episodes


@dataclass(frozen=True, eq=False)
class Scores:
    """Each array has a row for each candidate and a column for each episode."""

    returns: np.ndarray  # NaN where an episode met NaN or infinity
    metrics: dict[str, np.ndarray]  # `return`, `steps`, and the task's own


class Scorer:
    """`with Scorer(task) as score:` starts the workers once, and `score(params)` then plays episodes on them.

    The keywords are those of `train` for the task, its conditions, the opponent, the policy and the launch, and
    `seed`. Nothing is normalised. Under your own mpirun, `score` is None on every rank but 0.
    """

    def __init__(self, task: str | Callable[..., Any], **flags: Any) -> None:
        for name in flags.keys() & OPTIONS.keys() - {"seed", "trust", "quiet", "opponent"}:
            if OPTIONS[name].heading not in (TASK, CONDITIONS, POLICY, LAUNCH) or name in ("train_wrapper", "nominal"):
                raise UsageError(f"A Scorer only plays episodes, so it takes no {name}.")
        search = {"adapt": False, "optimizer": "openes", "population": 2, "episodes": _MANY_CANDIDATES // 2}
        self._flags, self._running = {"task": task, **flags, **search}, contextlib.ExitStack()
        self._service: Service | None = None

    def __enter__(self) -> "Scorer | None":
        from es_controller.commands.service import serving

        self._service = self._running.enter_context(serving(self._flags))
        if self._service:
            normaliser = self._plan.start()[1]
            self._normaliser = (
                normaliser if self._plan.initial else np.stack([0 * normaliser[0], np.sign(normaliser[1])])
            )
        return self if self._service else None

    def __exit__(self, *_: object) -> None:
        self._running.close()
        self._service = None

    @property
    def _plan(self) -> Any:
        if not self._service:
            raise UsageError("Use a Scorer in a block: with es.Scorer(task) as score:")
        return self._service.plan

    @property
    def size(self) -> int:
        """The number of a candidate's parameters."""
        return self._plan.architecture.parameter_count

    @property
    def start(self) -> np.ndarray:
        """Those at which our own search would begin."""
        return np.array(self._plan.start()[0], np.float64)

    def __call__(self, params: Any, episodes: int = 8, round: int = 0) -> Scores:
        """All candidates play the same training seeds, and each `round` has its own."""
        candidates, plan = self._checked(params), self._plan
        episodes = read_value("episodes", whole(1, _MOST_EPISODES // len(candidates)), episodes)
        seeds = training_seeds(plan.settings.search.seed, read_value("round", whole(0, 2**32 - 1), round), episodes)
        batch = Batch(
            Purpose.VALIDATION, len(candidates), candidates, seeds, self._normaliser, parameter_type=plan.parameter_type
        )
        assert self._service
        played = self._service.play(batch).by_candidate(len(candidates))
        keys = [*plan.task.info, *[SUCCESS] * bool(np.isfinite(played[INFO_PREFIX + SUCCESS]).any())]
        metrics = {name: played[name] for name in (RETURN, STEPS)} | {key: played[INFO_PREFIX + key] for key in keys}
        return Scores(metrics[RETURN], metrics)

    def policy(self, params: Any) -> "WholePolicy":
        """Of one candidate, to act or to save."""
        from es_controller.formats.policy_file import SavedPolicy

        plan, (vector,) = self._plan, self._checked([params])
        origin = {"identity": plan.identity, "signatures": plan.signatures}
        return SavedPolicy(plan.task, plan.architecture, vector, self._normaliser, **origin).ready()

    def _checked(self, params: Any) -> np.ndarray:
        plan, found = self._plan, brief(params) if not isinstance(params, np.ndarray) else f"shape {params.shape}"
        with contextlib.suppress(ValueError, TypeError), np.errstate(over="ignore"):
            candidates = np.array(params, plan.parameter_type)
            if candidates.ndim == 2 and len(candidates) and candidates.shape[1] == self.size:
                if np.isfinite(candidates).all():
                    return plan.parameters.with_valid_choices(candidates) if plan.parameters else candidates
                found = "NaN or infinity"
        raise UsageError(f"params must be finite numbers of shape (candidates, {self.size}), not {found}.")
