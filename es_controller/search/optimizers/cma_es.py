"""CMA-ES through pycma."""

import operator
from typing import Any, ClassVar

import numpy as np

from es_controller.core.optimizer import Optimizer
from es_controller.search.integers import centred, least_stds, typical_std
from es_controller.search.pycma import import_cma

# pycma has no way to save its state but pickle. These attributes are all of it, under the options below.
_COMMON = {
    "mean": "mean",
    "sigma": "sigma",
    "covariance_path": "pc",
    "sigma_path": "adapt_sigma.ps",
    "scales": "sigma_vec.scaling",
    "generations": "countiter",
    "evaluations": "countevals",
}
_FULL = {
    "covariance": "sm.C",
    "eigenvectors": "sm.B",
    "axis_lengths": "sm.D",
    "updates": "sm.count_tell",
    "decomposed_at": "sm.last_update",
}


# A larger matrix is decomposed about ten times less often than pycma would, and while the other ranks play. It changes
# by less than 1% in between.
_SMALL_MATRIX, _PARAMETERS_PER_GENERATION_OF_DELAY = 300, 40
_NEVER = 10**15
_FAR_GROWN = 1e6  # times the first step size


class SeparableCma(Optimizer):
    """A diagonal covariance matrix (Ros and Hansen 2008): time and memory are linear in the parameters."""

    name = "sep-cma"
    minimum_population = 3
    grows_at_a_restart = True
    _diagonal: ClassVar[bool] = True

    def __init__(self, mean: np.ndarray, sigma: float, population: int) -> None:
        super().__init__(mean, sigma, population)
        self._first_sigma, self._population = sigma, population
        self._attributes = _COMMON if self._diagonal else _COMMON | _FULL
        self._rng = np.random.default_rng(0)
        self._start(sigma)

    @classmethod
    def memory_needed(cls, parameters: int, population: int) -> int:
        return 8 * parameters * (10 * population + 40)

    @classmethod
    def seconds_needed(cls, parameters: int, population: int) -> float:
        return 5e-8 * parameters * population

    def _start(self, sigma: float, **more_options: Any) -> None:
        cma = import_cma()
        options = {
            "popsize": self._population,
            "CMA_diagonal": self._diagonal,
            # The default rule depends on the size of the problem and on pycma's version.
            "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
            "CMA_mirrors": 0,  # mirrored pairs collapse the step size when returns are noisy
            "conditioncov_alleviate": False,
            "randn": lambda *shape: self._rng.standard_normal(shape),
            "seed": np.nan,  # leaves numpy's global generator alone
            "verbose": -9,
            "verb_disp": 0,
            "verb_log": 0,
            "signals_filename": "",
        }
        self._search = cma.CMAEvolutionStrategy(self.mean, sigma, options | more_options)
        self._search.timer = cma.utilities.utils.ElapsedWCTime()  # as its `ask` would

    def current_sigma(self) -> float:
        if self.spacing is not None and self.spacing.all():  # without the scales, which keep all steps from shrinking
            return float(np.mean(self._search.stds / self._search.sigma_vec.scaling))
        return typical_std(self._search.stds, self.spacing)

    def limit_sigma(self, largest: float) -> None:
        if (own := self._search.stds.max()) > largest:
            self._search.sigma *= largest / own

    def ask(self, rng: np.random.Generator) -> np.ndarray:
        self._rng = rng
        if self.spacing is not None:  # or it would pass over the scales that `tell` sets
            scales = self._search.sigma_vec
            scales.scaling, scales.is_identity = scales.scaling * np.ones(len(self.mean)), False
        # Its `ask` would also file each candidate, for features that we do not use.
        self._asked = np.ascontiguousarray(self._search.ask_geno())
        return self._asked.copy()

    def tell(self, fitness: np.ndarray) -> None:
        search = self._search
        if self.spacing is not None:
            best = np.argsort(-fitness)[: search.sp.weights.mu]
            self._asked[best] = centred(self._asked[best], self.mean, self.spacing)
        self._update(-fitness)
        self.mean = np.array(search.mean)
        if self.spacing is not None:
            shortfalls = least_stds(self.spacing, search.sp.weights.mueff) / search.stds
            search.sigma_vec.scaling = search.sigma_vec.scaling * np.maximum(shortfalls, 1)

    def _update(self, costs: np.ndarray) -> None:
        self._search.tell(list(self._asked), costs.tolist(), check_points=False)

    def state(self) -> dict[str, np.ndarray]:
        if not self._search.countiter:
            return {"mean": self.mean.copy()}
        state = {}
        for name, attribute in self._attributes.items():
            value = state[name] = np.array(operator.attrgetter(attribute)(self._search))
            if value.ndim == 2:  # the order in memory decides the order of BLAS's sums, and so the last bits
                state[f"{name}_by_column"] = np.array(value.flags.f_contiguous)
        return state

    def restore(self, state: dict[str, np.ndarray]) -> str | None:
        self.mean = state["mean"].copy()
        self._start(self._first_sigma)
        if "sigma" not in state:
            return None
        # Some attributes exist only after a first generation.
        self._search.tell(self._search.ask(), list(range(self._population)))
        try:
            for name, attribute in self._attributes.items():
                operator.attrgetter(attribute)(self._search)
                owner, _, last = attribute.rpartition(".")
                value = state[name].copy("F" if state.get(f"{name}_by_column") else "C")
                setattr(operator.attrgetter(owner)(self._search) if owner else self._search, last, value[()])
        except AttributeError:
            spread = state["scales"] * np.sqrt(1.0 if self._diagonal else state["covariance"].diagonal())
            self._start(float(state["sigma"]), CMA_stds=spread * np.ones(len(self.mean)))
            return "This version of pycma keeps its state differently: only the mean and the step sizes carry over."
        return None


class FullCma(SeparableCma):
    """A full covariance matrix (Hansen and Ostermeier 2001)."""

    name = "cma"
    _diagonal = False

    def _start(self, sigma: float, **more_options: Any) -> None:
        self._is_large = len(self.mean) > _SMALL_MATRIX
        self._decomposition: tuple[np.ndarray, np.ndarray] | None = None
        super()._start(sigma, **more_options, **({"updatecovwait": _NEVER} if self._is_large else {}))

    def while_waiting(self) -> None:
        sampler, delay = self._search.sm, len(self.mean) // _PARAMETERS_PER_GENERATION_OF_DELAY
        if self._is_large and not self._decomposition and sampler.count_tell - sampler.last_update >= delay:
            self._decomposition = np.linalg.eigh(sampler.C)

    def tell(self, fitness: np.ndarray) -> None:
        self.while_waiting()
        super().tell(fitness)
        if self._decomposition:  # it is one generation old, but pycma takes it for that of its present matrix
            sampler, ready, self._decomposition = self._search.sm, [self._decomposition], None
            sampler.eigenmethod = lambda matrix: ready.pop() if ready else np.linalg.eigh(matrix)
            sampler.update_now(0)

    def _update(self, costs: np.ndarray) -> None:
        """pycma's `tell` to the last bit, without the records and checks that take most of a small generation."""
        search = self._search
        if not search.countiter or search.sigma > _FAR_GROWN * search.sigma0:  # it sets up, or may rescale
            return super()._update(costs)
        weights, rates, path_rate = search.sp.weights, search.sm.parameters(), search.sp.cc
        ranked, search.mean_old = self._asked[costs.argsort()], search.mean
        search.countiter += 1
        search.countevals += len(ranked)
        search.mean = np.dot(weights.positive_weights, ranked[: weights.mu])
        # Equations 45 to 47 and 44 of Hansen's "The CMA Evolution Strategy: A Tutorial".
        is_steady, variance, scales = search.adapt_sigma.hsig(search), path_rate * (2 - path_rate), search.sigma_vec
        shift = is_steady * ((variance * weights.mueff) ** 0.5 / search.sigma) * (search.mean - search.mean_old)
        search.pc = (1 - path_rate) * search.pc + shift / scales.scaling
        rank_one = rates["c1"] * (1 - (1 - is_steady**2) * path_rate * (2 - path_rate))
        path = (rates["c1"] / rank_one) ** 0.5 * search.pc
        steps = (ranked - search.mean_old) / (search.sigma * scales.scaling)
        search.sm.update(np.concatenate([path[None], steps]), [rank_one, *(rates["cmu"] * each for each in weights)])
        search.sigma *= search.adapt_sigma.update2(search)

    @classmethod
    def seconds_needed(cls, parameters: int, population: int) -> float:
        return 1e-9 * parameters**2 * (15 + population / 2) + super().seconds_needed(parameters, population)

    @classmethod
    def memory_needed(cls, parameters: int, population: int) -> int:
        # Two matrices of state, their copies for the checkpoint and its file image, and the eigensolver's.
        return 8 * 12 * parameters**2 + super().memory_needed(parameters, population)
