import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import TESTS, history, repeat, summary
from physics_envs import Arm, Imported, Wrenched

import es_controller as es
from es_controller.cli import evaluate

mujoco = pytest.importorskip("mujoco")
FACTORS = {"body_mass": 1.5, "geom_friction": 0.5, "dof_damping": 2.0, "actuator_gear": 0.7}


@pytest.mark.parametrize("factors", [repeat({}), FACTORS])
def test_it_is_mujocos_own_simulation_with_current_positions_and_sensors(factors):
    env, model = Arm(**factors), mujoco.MjModel.from_xml_path(Arm.xml_file)
    for name, factor in (factors | {"body_inertia": factors.get("body_mass", 1)}).items():
        getattr(model, name)[:] *= factor
    mujoco.mj_setConst(model, data := mujoco.MjData(model))
    mujoco.mj_resetData(model, data)
    seen = env.reset(seed=1)[0]
    data.joint("elbow").qpos = np.random.default_rng(1).uniform(-1, 1)
    for action in np.random.default_rng(0).uniform(-1, 2, (30, 2)):
        mujoco.mj_forward(model, data)
        assert seen == pytest.approx(
            [*data.site("tip").xpos, *data.joint("elbow").qvel, data.sensor("felt").data[2], 0.8], 1e-5, 1e-6
        )
        data.ctrl = action
        mujoco.mj_step(model, data, 3)
        seen, *_, info = env.step(action)
    assert env.runs_compiled and info["seconds"] == data.time and env.state.qpos == pytest.approx(data.qpos, abs=1e-6)
    assert (env.action_space.low.tolist(), env.action_space.high.tolist()) == ([-4, -1], [4, 2])


def test_a_pose_that_the_reward_sets_shows_in_the_next_observation():
    (env := Wrenched()).reset(seed=0)
    tip = env.step([-1, 0])[0][:3]
    mujoco.mj_kinematics(env.model, env.data)
    assert env.data.joint("elbow").qpos == 0.5 and tip == pytest.approx(env.data.site("tip").xpos)


@pytest.mark.filterwarnings("ignore:MuJoCo")
def test_an_unstable_episode_is_invalid_and_leaves_nothing_behind():
    with es.Scorer(Wrenched, raw=True, hidden=0, quiet=True) as score:
        pushes, pulls = np.eye(score.size)[-2], -np.eye(score.size)[-2]
        np.testing.assert_equal(score([pulls, pushes, pulls], episodes=1).returns.ravel(), [40, np.nan, 40])


def test_a_urdf_gets_motors_and_keeps_its_fixed_links():
    assert Imported().action_space.high.tolist() == [7]
    run = es.train(Imported, max_generations=15, test_episodes=1, quiet=True)
    assert run.summary["test"]["mean"] > 5


@pytest.mark.parametrize("part", ["drives.xml", repeat("stone.obj")])
def test_an_edit_of_an_included_file_is_noticed_from_any_folder(part, es_train):
    shutil.copytree(TESTS / "models", "robot/models")
    Path("robot/own.py").write_text(
        "import physics_envs\nclass Arm(physics_envs.Arm):\n    xml_file = 'models/arm.xml'\n"
    )
    es_train("robot/own.py:Arm --randomize body_mass=0.5:2 --max-generations 2 --test-episodes 2 --out run")
    test = summary("run")["test"]
    assert test["returns"] == test["simulator_returns"] and history("run")[0]["info_height"]
    (file := Path("robot/models/parts", part)).write_text(
        file.read_text().replace("0.1", "0.2").replace("<gyro", "<velocimeter")
    )
    assert f"{part} has changed" in es_train("run --episodes 1", main=evaluate.main)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"names": {"tip": "site:top"}}, "no site 'top'. Did you mean tip"),
        ({"names": {"tip": "tip"}}, "must look like"),
        ({"xml_file": "nowhere.xml"}, "no such file"),
        ({"xml_file": __file__}, "MuJoCo cannot read"),
        ({"action_space": Arm.observation_space}, "for the 2 actuators"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        es.train(type("Mistaken", (Arm,), changes), dry_run=True)
