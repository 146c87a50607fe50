"""Scoring a saved policy: the raw return of full episodes on unmodified Gymnasium."""

import contextlib
import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.errors import UsageError
from es_controller.events import Listener
from es_controller.meter import EpisodeMeter
from es_controller.policies.actions import describe_actions
from es_controller.policies.architecture import Architecture
from es_controller.policies.observations import describe_observations
from es_controller.policy_file import SavedPolicy
from es_controller.pool.pool import Pool
from es_controller.tasks.base import RETURN, Batch
from es_controller.tasks.environments import DEFAULT_STEP_LIMIT, Environment, has_time_limit, open_for_inspection
from es_controller.tasks.spec import TaskSpec
from es_controller.units import counted, format_return

_FEW_EPISODES_T = {1: 12.7062, 2: 4.3027, 3: 3.1824}  # by degrees of freedom
_WORST_SHOWN = 5
_POLICYS_OWN = dict.fromkeys(("one_sided", "plain_tanh"))  # parts of a description that the space does not decide


def score_of(returns: np.ndarray) -> dict[str, Any]:
    """One episode that met NaN or infinity leaves no honest mean, so then it is None."""
    valid = np.isfinite(returns).all()
    return {
        "mean": float(returns.mean()) if valid else None,
        "std": float(returns.std()) if valid else None,
        "episodes": len(returns),
        "returns": [value if math.isfinite(value) else None for value in returns.tolist()],
    }


def describe_score(score: dict[str, Any]) -> str:
    if score["mean"] is None:
        return f"no mean, as {score['returns'].count(None)} of {score['episodes']} episodes met NaN or infinity"
    return (
        f"{format_return(score['mean'])} +/- {format_return(score['std'])} over {counted(score['episodes'], 'episode')}"
    )


def interval_of(returns: np.ndarray) -> list[float] | None:
    """Student's 95% interval of the mean."""
    freedom = len(returns) - 1
    if not freedom or not np.isfinite(returns).all():
        return None
    # The series is Abramowitz and Stegun's 26.7.5.
    series = 1.959964 + 2.372271 / freedom + 2.822499 / freedom**2 + 2.555850 / freedom**3 + 1.589534 / freedom**4
    reach = _FEW_EPISODES_T.get(freedom, series) * returns.std(ddof=1) / math.sqrt(len(returns))
    return [float(returns.mean() - reach), float(returns.mean() + reach)]


def worst_seeds(returns: np.ndarray, first_seed: int) -> list[int]:
    """The worst first; before all others, those that met NaN or infinity."""
    order = np.argsort(np.where(np.isfinite(returns), returns, -np.inf), kind="stable")
    return [first_seed + place for place in order[:_WORST_SHOWN].tolist()]


def check_fit(saved: Architecture, wanted: Architecture, owner: str) -> None:
    for side in ("observations", "actions"):
        theirs, ours = ({**getattr(each, side), **_POLICYS_OWN} for each in (saved, wanted))
        if theirs != ours:
            differing = next(key for key in (*theirs, *ours) if theirs.get(key) != ours.get(key))
            raise UsageError(
                f"{owner} was made for other {side} than this environment has: "
                f"{differing} {str(theirs.get(differing))[:100]}, not {str(ours.get(differing))[:100]}."
            )


def spec_for(policy: SavedPolicy, environment: Environment) -> TaskSpec:
    with contextlib.closing(open_for_inspection(environment)) as env:
        wanted = Architecture(describe_observations(env.observation_space), describe_actions(env.action_space))
        check_fit(policy.architecture, wanted, "The policy")
        limit = None if has_time_limit(env) else policy.environment.step_limit or DEFAULT_STEP_LIMIT
    return TaskSpec(dataclasses.replace(environment, step_limit=limit), policy.architecture)


@dataclass
class Evaluation:
    policy: SavedPolicy
    spec: TaskSpec
    seeds: range
    episode_timeout: float | None = None

    def carry_out(self, pool: Pool, listener: Listener, restarts: int) -> dict[str, Any]:
        pool.on_progress = EpisodeMeter(listener, "evaluating")
        table, _ = pool.run(Batch.of_one(self.policy.params, self.policy.normaliser, self.seeds, original=True))
        returns = table[:, RETURN]
        more = {"interval": interval_of(returns), "worst_seeds": worst_seeds(returns, self.seeds[0])}
        return {"env_id": self.spec.environment.id, **score_of(returns), **more}

    def save_after(self, trouble: BaseException) -> None:
        return None
