"""Starting from a controller that the user has already: a linear law, or a torch module."""

import numpy as np
import pytest
import scipy.linalg
from helpers import QUADROTOR

import es_controller as es
from es_controller.store.run_folder import CHECKPOINT
from es_controller.tasks.task import Task

HOVER = 9.81 / 2


def lqr_gain():
    a, b = np.eye(6, k=3), np.zeros((6, 2))
    a[3, 2], b[4], b[5] = -9.81, [1, 1], [-10, 10]
    cost = scipy.linalg.solve_continuous_are(a, b, np.diag([1, 1, 1, 0, 0, 0.02]), np.eye(2))
    return b.T @ cost


def by_hand(act, seed):
    env, earned, ended = Task(QUADROTOR).make(), 0.0, False
    observation = env.reset(seed=seed)[0]
    while not ended:
        observation, reward, _, ended, _ = env.step(np.clip(act(observation), 0, 10))
        earned += reward
    return earned


def test_an_lqr_scores_as_a_loop_by_hand_does_and_training_improves_on_it():
    gain = lqr_gain()
    policy = es.linear_policy(QUADROTOR, -gain, HOVER)
    assert policy.act(np.array([0, 9, 0, 0, 0, 0])).tolist() == [0, 0]
    policy.save("lqr.h5")
    before = es.evaluate("lqr.h5", episodes=30)
    assert before.returns[:3] == pytest.approx(
        [by_hand(lambda x: HOVER - gain @ x, seed) for seed in range(3)], rel=1e-5
    )
    run = es.train(QUADROTOR, init=policy, max_env_steps=3e6, test_episodes=30, quiet=True)
    assert run.summary["test"]["mean"] > 0.9 * before.mean
    assert es.load_policy(run.path / "start.h5").params.tolist() == policy.params.tolist()


@pytest.mark.parametrize(("weights", "bias"), [(np.zeros((6, 2)), 0), (np.zeros((2, 6)), [1, 2, 3]), ("K", 0)])
def test_weights_that_do_not_fit_are_refused(weights, bias):
    with pytest.raises(ValueError, match=r"(weights|bias) must be finite numbers of shape \(2,"):
        es.linear_policy(QUADROTOR, weights, bias)


def test_a_raw_module_keeps_its_score():
    torch = pytest.importorskip("torch")
    module = torch.nn.Linear(6, 2)
    module.load_state_dict({"weight": torch.tensor(-lqr_gain()), "bias": torch.full([2], HOVER)})
    small = {"population": 4, "eval_episodes": 1, "test_episodes": 1, "max_generations": 2}
    run = es.train(QUADROTOR, model=module, raw=True, sigma=1e-9, quiet=True, **small)
    assert run.summary["test"]["mean"] == pytest.approx(by_hand(lambda x: HOVER - lqr_gain() @ x, 0), rel=1e-4)


def test_a_presets_tuning_does_not_move_a_raw_policy():
    policy = es.linear_policy("pendulum", [0, -1, -1])
    run = es.train("pendulum", init=policy, sigma=1e-9, max_generations=5, test_episodes=0, quiet=True)
    assert CHECKPOINT.read(run.path / "checkpoint.h5")[1]["1.average"] == pytest.approx(policy.params, abs=1e-6)


def test_our_raw_network_is_its_weights():
    policy = es.train("pendulum", raw=True, hidden=0, max_generations=3, test_episodes=0, quiet=True).policy
    for observation in ([0.1, 0.2, -0.3], [50, 50, 50]):
        assert policy.act(np.float32(observation)) == pytest.approx(
            np.clip(policy.params @ [*observation, 1], -2, 2), abs=1e-6
        )
