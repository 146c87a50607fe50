import re

import numpy as np
import pytest
import scipy
from helpers import repeat
from physics_envs import Pendulum, VanDerPol


@pytest.mark.parametrize("plant", [Pendulum, VanDerPol])
def test_it_follows_scipys_solution(plant):
    env, actions = plant(), np.random.default_rng(0).uniform(-2, 2, (100, 1))

    def slope(_, state, action):
        plant.derivative(state, env.c, action, out := np.zeros(2))
        return out

    exact = env.reset(seed=0)[0]
    for action in actions:
        exact = scipy.integrate.solve_ivp(slope, (0, 0.05), exact, "DOP853", args=[action], rtol=1e-12, atol=1e-12).y[
            :, -1
        ]
        assert env.step(action)[0] == pytest.approx(exact, abs=1e-6)
    assert env.runs_compiled


@pytest.mark.parametrize("stiff", [repeat("--env-arg stiffness=300"), "--randomize stiffness=1:300"])
def test_a_step_that_is_too_long_is_refused_with_the_substeps_that_would_do(stiff, es_train):
    line = f"physics_envs:VanDerPol {stiff} --dry-run"
    said = es_train(line, expected=2)
    enough = int(re.search(r"Set substeps = (\d+) \(.*physics_envs.py", said)[1])
    assert "in vector lanes" in es_train(f"{line} --env-arg substeps={enough}")
    es_train(f"{line} --env-arg substeps={enough // 2}", expected=2)
