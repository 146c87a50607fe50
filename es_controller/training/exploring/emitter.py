"""One of the searches that fill an archive. When it adds nothing any more, another takes its place."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.search import recipes
from es_controller.search.archives import Member
from es_controller.search.recipes import Recipe
from es_controller.search.search import Search
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.racing import tuning


def _E(n, d):
    return float(os.environ.get(n, d))


COUNT = int(_E("NE", 6))
_PATIENCE = _E("PA", 5)  # generations without a new member
_COLLAPSE = 1e-3  # of its first step size
_FROM_SCRATCH = _E("FS", 0.1)  # the share of the restarts that do not begin at a member
_WIDENING, _SPREAD = _E("WI", 1.5), _E("SP", 0.7)  # of a member's step size, and of its logarithm


@dataclass
class Emitter:
    search: Search
    recipe: Sequence[Any]
    shape: int
    first_sigma: float
    began_at: int  # generations of the run
    added_at: int

    @classmethod
    def of(cls, plan: PolicyPlan, recipe: Recipe, generation: int) -> "Emitter":
        values = tuning.first_values(recipe, plan, tuning.Measures())
        own = tuning.plan_of(recipe, values, plan)
        settings, params = own.settings, own.start()[0]
        search = Search(settings.optimizer, settings.search, params, own.space, own.parameter_type, own.largest_sigma)
        return cls(search, recipe, own.shape, settings.optimizer.sigma, generation, generation)

    @classmethod
    def anew(
        cls, plan: PolicyPlan, members: Sequence[Member], generation: int, rng: np.random.Generator, scores: Any = None
    ) -> "Emitter":
        """Those policies and step sizes that have won many places get most of the restarts."""
        if not members or rng.random() < _FROM_SCRATCH:
            return cls.of(plan, recipes.PLANNED[rng.integers(len(recipes.PLANNED))], generation)
        parent = members[max(rng.integers(len(members), size=int(_E("TO", 1))).tolist(), key=lambda row: scores[row])]
        emitter = cls.of(plan, recipes.PLANNED[0]._replace(policy=recipes.POLICIES[parent.shape]), generation)
        if "sigma" in plan.settings.open:
            wider = parent.sigma * _WIDENING * math.exp(_SPREAD * rng.standard_normal())
            emitter.first_sigma = min(wider, plan.largest_sigma)
        emitter.search.start_afresh(emitter.search.population, emitter.first_sigma, parent.params.astype(float))
        return emitter

    def is_spent(self, generation: int) -> bool:
        patience = max(_PATIENCE, _E("PS", 0.0) * (generation - self.began_at))
        return generation - self.added_at >= patience or self.search.sigma < _COLLAPSE * self.first_sigma

    def description(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "search"}

    @classmethod
    def restored(cls, plan: PolicyPlan, stored: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Emitter":
        search = cls.of(plan, Recipe(*stored["recipe"]), 0).search
        search.restore(arrays, search.population)
        return cls(search, **stored)
