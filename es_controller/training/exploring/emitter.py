"""One of the searches that fill an archive. When it adds nothing any more, another takes its place."""

import math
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

COUNT = 6
_PATIENCE = 2  # generations without a new member
_COLLAPSE = 1e-3  # of its first step size
_FROM_SCRATCH = 0.05  # the share of the restarts that do not begin at a member
_SPREAD = 0.7  # of the logarithm of a member's step size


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
    def anew(cls, plan: PolicyPlan, members: Sequence[Member], generation: int, rng: np.random.Generator) -> "Emitter":
        """Those policies and step sizes that have won many places get most of the restarts."""
        if not members or rng.random() < _FROM_SCRATCH:
            return cls.of(plan, recipes.PLANNED[rng.integers(len(recipes.PLANNED))], generation)
        parent = members[int(rng.integers(len(members)))]
        emitter = cls.of(plan, recipes.PLANNED[0]._replace(policy=recipes.POLICIES[parent.shape]), generation)
        if "sigma" in plan.settings.open:
            emitter.first_sigma = min(parent.sigma * math.exp(_SPREAD * rng.standard_normal()), plan.largest_sigma)
        emitter.search.start_afresh(emitter.search.population, emitter.first_sigma, parent.params.astype(float))
        return emitter

    def is_spent(self, generation: int) -> bool:
        return generation - self.added_at >= _PATIENCE or self.search.sigma < _COLLAPSE * self.first_sigma

    def description(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "search"}

    @classmethod
    def restored(cls, plan: PolicyPlan, stored: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Emitter":
        search = cls.of(plan, Recipe(*stored["recipe"]), 0).search
        search.restore(arrays, search.population)
        return cls(search, **stored)
