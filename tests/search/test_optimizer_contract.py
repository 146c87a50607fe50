"""The contract of every optimizer."""

import functools
from inspect import stack

import numpy as np
import pytest
from helpers import repeat
from numpy.random import default_rng

from es_controller.config.settings import OptimizerSettings
from es_controller.search.fitness import centred_ranks, with_failures_last, with_weight_decay
from es_controller.search.optimizers import cma_es
from es_controller.search.optimizers.registry import build_optimizer, optimizers
from es_controller.store.run_folder import CHECKPOINT

every_optimizer = pytest.mark.parametrize("name", optimizers())


def make(name, size=8, population=24):
    return build_optimizer(OptimizerSettings(name, population, learning_rate=0.05), np.ones(size))


def search(optimizer, fitness, generations, weight_decay=0.0, waits=False):
    """With the shaping that training applies."""
    for generation in generations:
        candidates = optimizer.ask(np.random.default_rng(generation))
        if waits:
            optimizer.while_waiting()
        values = np.array([fitness(candidates[i]) for i in range(len(candidates))], float)
        optimizer.tell(with_failures_last(with_weight_decay(values, candidates, weight_decay)))
    return optimizer


@functools.cache
def _steepness(size):
    return np.linspace(1, 3, size)


def valley(x):
    return -_steepness(len(x)) @ (x - 0.25) ** 2


@every_optimizer
@pytest.mark.parametrize("population", [24, 5])
def test_improves_a_known_function(name, population):
    assert valley(search(make(name, population=population), valley, range(150)).mean) > valley(np.ones(8)) / 10


@every_optimizer
@pytest.mark.parametrize("value", [0.0, np.nan, repeat(np.inf), repeat(-np.inf)])
def test_survives_ties_and_values_that_are_not_finite(name, value):
    optimizer = search(make(name), lambda x: value, range(20))
    assert all(np.isfinite(array).all() for array in optimizer.state().values())
    assert valley(search(optimizer, valley, range(20, 200)).mean) > valley(np.ones(8)) / 10


@every_optimizer
@pytest.mark.parametrize("failure", [np.nan, np.inf])
def test_a_failure_never_wins(name, failure):
    optimizer = search(make(name), lambda x: failure if x[0] > 1 else 0.0, range(5))
    assert optimizer.mean[0] < 1


@every_optimizer
def test_weights_shrink_under_decay_with_zero_reward(name):
    optimizer = search(make(name), lambda x: 0.0, range(60), weight_decay=0.005)
    assert np.linalg.norm(optimizer.mean) < np.linalg.norm(np.ones(8)) / 2


@every_optimizer
@pytest.mark.parametrize("size", [5, 320])
def test_resumes_to_the_same_bytes_after_every_generation(name, size, tmp_path):
    global_state = np.random.get_state()[1].copy()
    resumed = make(name, size)
    for generation in range(12):
        (tmp_path / "state.h5").write_bytes(CHECKPOINT.encode({}, resumed.state()))
        resumed = make(name, size)
        assert resumed.restore(CHECKPOINT.read(tmp_path / "state.h5")[1]) is None
        search(resumed, valley, [generation], waits=True)
    assert resumed.mean.tobytes() == search(make(name, size), valley, range(12)).mean.tobytes()
    np.testing.assert_array_equal(np.random.get_state()[1], global_state)


def test_mirrored_cma_keeps_its_step_size_when_each_pair_shares_its_noise():
    optimizer, rng = build_optimizer(OptimizerSettings("mirrored-cma", 32, sigma_decay=1), np.ones(100)), default_rng(0)
    for _ in range(150):
        optimizer.ask(rng)
        optimizer.tell(np.repeat(rng.normal(size=16), 2) + 0.1 * rng.normal(size=32))
    assert 0.05 < optimizer.current_sigma() < 0.2


def test_mirrored_cma_learns_the_scale_of_each_parameter():
    scales = np.logspace(0, 3, 10)
    optimizer = search(make("mirrored-cma", 10), lambda x: -np.sum((scales * x) ** 2), range(250))
    assert np.abs(optimizer.mean).max() < 1e-6 and optimizer.sigma[0] > 100 * optimizer.sigma[-1]


def test_a_large_covariance_matrix_is_decomposed_seldom_and_only_while_waiting(monkeypatch):
    optimizer, callers, eigh = make("cma", 320), [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: callers.append(stack()[1].function) or eigh(matrix))
    search(optimizer, valley, range(20), waits=True)
    assert callers == ["while_waiting"] * 2
    state = optimizer.state()
    sampled = state["eigenvectors"] * state["axis_lengths"] ** 2 @ state["eigenvectors"].T
    assert np.linalg.norm(sampled - state["covariance"]) < np.linalg.norm(np.eye(320) - state["covariance"]) / 2


def test_a_pycma_with_other_attributes_gets_a_warm_start(monkeypatch):
    before = search(make("cma"), valley, range(10))
    state = before.state()
    monkeypatch.setitem(cma_es._COMMON, "sigma_path", "adapt_sigma.renamed")
    after = make("cma")
    assert "only the mean" in after.restore(state)
    assert after.current_sigma() == pytest.approx(before.current_sigma(), rel=0.05)
    np.testing.assert_array_equal(after.mean, before.mean)


def test_ties_share_a_rank():
    np.testing.assert_allclose(centred_ranks(np.array([5.0, 1, 5, 9, 5])), [0, -0.5, 0, 0.5, 0])
