import re
import shutil

import numpy as np
import pytest
from helpers import repeat, run, summary
from physics_envs import Tank

import es_controller as es
from es_controller.cli import evaluate

pytest.importorskip("fmpy")
pytestmark = [
    pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc"),
    pytest.mark.filterwarnings("ignore:The FMU"),
]
from fmus import build_fmu  # noqa: E402

FAILS, DISCARDS, STOPS, IS_FATAL, CRASHES, HANGS = range(1, 7)
KINDS = pytest.mark.parametrize(("version", "is_single"), [(2, False), repeat(3, False), repeat(2, True), (3, True)])


@KINDS
@pytest.mark.parametrize("in_python", [False, True])
def test_values_of_each_type_cross_and_nothing_passes_between_episodes(version, is_single, in_python):
    build_fmu("Tank.fmu", version, is_single)
    for _ in range(2):
        (env := Tank(tank_area=4)).in_python = in_python
        for seed in (0, 1):
            level = np.random.default_rng(seed).uniform(0, 1)
            assert env.reset(seed=seed)[0] == pytest.approx([level, 0, 0, 20.5])
            for step, (valve, pumps, drain) in enumerate([(1, 1.6, 0.4), (0.5, 0.4, 0.6)] * 4, 1):
                level += 0.5 / 4 * (valve * (1 + round(pumps)) - (0.3 + 0.1 * round(drain)) * level)
                assert env.step([valve, pumps, drain])[0] == pytest.approx([level, -step, float(level > 1), 20.5])
        assert env.runs_compiled != in_python and env.state.is_high is True
        env.close()


@KINDS
@pytest.mark.parametrize("fault", [FAILS, DISCARDS, STOPS])
def test_a_failed_step_is_an_invalid_episode_and_a_wish_to_stop_ends_it(version, is_single, fault):
    build_fmu("Tank.fmu", version, is_single)
    with es.Scorer(Tank, env_arg={"fault": fault}, raw=True, hidden=0, quiet=True) as score:
        floods, rests = np.r_[np.zeros(12), 1, 2, 0], np.zeros(15)
        scores = score([rests, floods, rests], episodes=1)
    before, flooded, after = scores.returns.ravel()
    assert before == after and np.isnan(flooded) == (fault != STOPS) and scores.metrics["steps"][1] < 5


def test_it_learns_with_drawn_parameters_and_notices_a_new_fmu(es_train):
    build_fmu("Tank.fmu", 3, is_single=True)
    es_train("physics_envs:Tank --randomize tank_area=1:3 --max-generations 150 --test-episodes 5 --out run")
    test = summary("run")["test"]
    assert test["mean"] > -4 and test["returns"] == test["simulator_returns"]
    build_fmu("Tank.fmu", 2)
    assert "Tank.fmu has changed" in es_train("run --episodes 1", main=evaluate.main)


@pytest.mark.launches
@pytest.mark.parametrize(("fault", "message"), [(IS_FATAL, "fatal error"), (CRASHES, "SIGABRT")])
def test_a_crash_is_named_and_does_not_reach_the_users_process(fault, message):
    build_fmu("Tank.fmu", 2)
    assert message in run(f"es-train physics_envs:Tank --env-arg fault={fault} --workers 1", expected=2)


@pytest.mark.parametrize(
    ("built", "changes", "message"),
    [
        ({"kind": "ModelExchange"}, {}, "Tank.fmu is for model exchange only"),
        ({"platform": "win64"}, {}, "it has binaries for win64"),
        ({}, {"outputs": {"level": "level"}}, "no variable 'level', but has tank.level, countdown"),
        ({}, {"inputs": ["valve", "pumps", "T"]}, "no input 'T', but has valve, pumps, drain"),
        ({}, {"inputs": ["valve"]}, "the action has 3 numbers"),
        ({}, {"starts": {"n": "countdown"}}, "no start value 'countdown'"),
        ({}, {"constants": {"fault": 0.5}}, "takes one Integer"),
        ({}, {"constants": {"tank_area": -1.0}}, "cannot be initialised. It says: the area must be positive"),
    ],
)
def test_what_does_not_fit_gets_a_sentence_on_what_the_fmu_has(built, changes, message):
    build_fmu("Tank.fmu", 2, **built)
    with pytest.raises(ValueError, match=re.escape(message)):
        es.train(type("Mistaken", (Tank,), changes), dry_run=True)
