"""MuJoCo without Python in the loop."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import TWO, outcome, summary
from samples import aids_of

from es_controller.core.environment import STEP_RESULT, Conditions
from es_controller.core.metrics import AIDED_RETURN, RETURN, STEPS
from es_controller.tasks.backends.comparison import first_difference, random_outputs, trace_gymnasium, trace_last_row
from es_controller.tasks.task import Task
from es_controller.zoo.mujoco_tasks.aids import MujocoAids
from es_controller.zoo.registry import presets

pytest.importorskip("mujoco")

NAMES = ["swimmer", "hopper", "half_cheetah", "walker2d", "ant", "humanoid"]
SHORT = "--population 4 --max-generations 2 --eval-episodes 1 --test-episodes 2 --env-arg max_episode_steps=40"
GOES_ON = {"terminate_when_unhealthy": False}


def difference(name, arguments, aids=None):
    task = Task(presets()[name].env_id, arguments)
    env, simulator = task.make(), presets()[name].simulator.build(task, aids and aids.for_arguments(arguments))
    outputs = random_outputs(env.action_space, 120)
    trace_last_row(simulator, env.observation_space, outputs, [1])  # it must leave nothing behind
    ours = trace_last_row(simulator, env.observation_space, outputs)
    return first_difference(trace_gymnasium(env, outputs), ours, 1e-6)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, {}) for name in NAMES),
        *((name, {"exclude_current_positions_from_observation": False, "frame_skip": 3}) for name in NAMES),
        ("swimmer", {"forward_reward_weight": 2.0, "ctrl_cost_weight": 0.3, "reset_noise_scale": 0.0}),
        ("hopper", GOES_ON | {"healthy_state_range": (-3, 3), "healthy_reward": 2.5}),
        ("walker2d", GOES_ON | {"healthy_angle_range": (-0.1, 0.1)}),
        ("ant", GOES_ON | {"main_body": 2, "contact_force_range": (-0.5, 3), "healthy_z_range": (0.5, 0.7)}),
        ("ant", {"include_cfrc_ext_in_observation": False}),
        ("humanoid", GOES_ON | {"include_cinert_in_observation": False, "contact_cost_range": (0.001, 0.01)}),
    ],
)
def test_observations_rewards_and_ends_are_those_of_gymnasium(name, arguments):
    assert difference(name, arguments) is None


def test_the_cheaper_integrator_is_for_training_on_the_usual_model_only():
    aids = aids_of("hopper").of_simulator
    assert "differ" in difference("hopper", {}, aids)
    usual = Path(gymnasium.__file__).parent / "envs/mujoco/assets/hopper.xml"
    Path("mine.xml").write_text(usual.read_text().replace('gear="200.0"', 'gear="90.0"'))
    assert Path("mine.xml").read_text() != usual.read_text()
    assert difference("hopper", {"xml_file": str(Path("mine.xml").absolute())}, aids) is None


def test_cheap_physics_stay_near_the_true_ones_and_give_way_to_them():
    aids = MujocoAids(cheap_physics=((3, 4, "EULER"), (5, 1, "EULER")))
    simulator = presets()["hopper"].simulator.build(Task("Hopper-v5"), aids)
    env, outputs = gymnasium.make("Hopper-v5"), np.full((1, 3), 0.3, np.float32)
    env.reset(seed=7)
    true, errors = [env.step(outputs[0])[0] for _ in range(5)][-1], {}
    for generation in (5, 0, 2, 3, 4, 6):
        simulator.start([Conditions(seed=7, step_limit=5, generation=generation)])
        for _ in range(5):
            simulator.advance(outputs, np.zeros(1, STEP_RESULT))
        errors[generation] = np.abs(simulator.world.views.seen_positions - true[:5]).max()
    assert errors[5] == errors[6] < 1e-9 < errors[3] == errors[4] < errors[0] == errors[2] < 0.05


@pytest.mark.parametrize("name", ["walker2d", "ant", "humanoid"])
def test_a_mirrored_body_moves_as_the_mirror_image(name):
    symmetry, rng = presets()[name].hints.symmetry, np.random.default_rng(0)
    env = gymnasium.make(presets()[name].env_id, reset_noise_scale=0.0)

    def mirrored(values, twins, negated):
        return np.where(np.isin(np.arange(len(twins)), negated), -1, 1) * values[..., list(twins)]

    def last_observation(actions):
        env.reset(seed=0)
        return [env.step(action)[0] for action in actions][-1]

    actions = rng.uniform(-0.2, 0.2, (3, *env.action_space.shape))
    seen = last_observation(actions)
    image = last_observation(mirrored(actions, symmetry.action_twins, symmetry.negated_actions))
    assert image != pytest.approx(seen, rel=0.05, abs=0.02)
    assert image == pytest.approx(mirrored(seen, symmetry.twins, symmetry.negated_features), rel=0.05, abs=0.02)


@pytest.mark.parametrize(
    "arguments",
    [
        "ant --env-arg include_cfrc_ext_in_observation=False",
        "humanoid --env-arg include_cinert_in_observation=False",
        "walker2d --env-arg exclude_current_positions_from_observation=False",
    ],
)
def test_a_preset_trains_with_an_argument_that_changes_the_observation(arguments, es_train):
    said = es_train(f"{arguments} {SHORT} --workers 1 --out run")
    assert "on MuJoCo without Python" in said and ", symmetric" not in said


@pytest.mark.parametrize(("steps", "fitness"), [(3, 900 - 3 * 5), (100, 100 * 0.75)])
def test_the_humanoid_earns_little_for_its_speed_if_it_falls(steps, fitness):
    aids, metrics = aids_of("humanoid"), {RETURN: np.array([900.0]), STEPS: np.array([steps])}
    simulator = presets()["humanoid"].simulator.build(Task("Humanoid-v5"), aids.of_simulator)
    simulator.start([Conditions(seed=0, step_limit=steps)])
    for _ in range(steps):
        simulator.advance(np.full((1, 17), 0.2, np.float32), np.zeros(1, STEP_RESULT))
    aids.judge(metrics, np.array([5.0]), [simulator.finish(0)], generation=0)
    assert (metrics[RETURN], metrics[AIDED_RETURN]) == (900, fitness)


def test_on_cheap_physics_the_bodies_that_a_humanoid_observes_do_not_lag_behind_its_joints():
    task = Task("Humanoid-v5")
    env, simulator = (
        task.make().unwrapped,
        presets()["humanoid"].simulator.build(task, aids_of("humanoid").of_simulator),
    )
    simulator.start([Conditions(seed=0, step_limit=10)])
    simulator.advance(np.full((1, 17), 0.2, np.float32), np.zeros(1, STEP_RESULT))
    views = simulator.world.views
    env.set_state(views.positions, views.velocities)
    assert views.seen_of_bodies[0] == pytest.approx(env.data.cinert[1:].ravel())
    assert views.seen_of_bodies[1] == pytest.approx(env.data.cvel[1:].ravel())


def test_an_unstable_simulation_warns_and_leaves_no_log():
    usual = Path(gymnasium.__file__).parent / "envs/mujoco/assets/hopper.xml"
    Path("wild.xml").write_text(usual.read_text().replace('gear="200.0"', 'gear="1e14"'))
    task = Task("Hopper-v5", {"xml_file": str(Path("wild.xml").absolute())})
    env, simulator = task.make(), presets()["hopper"].simulator.build(task, None)
    with pytest.warns(UserWarning, match="MuJoCo: .* unstable"):
        trace_last_row(simulator, env.observation_space, random_outputs(env.action_space))
    assert not Path("MUJOCO_LOG.TXT").exists()


@pytest.mark.parametrize("name", NAMES)
def test_a_preset_trains_without_python_and_validates_on_the_true_physics(name, es_train):
    assert "on MuJoCo without Python" in es_train(f"{name} {SHORT} --workers 1 --out run")
    test = summary("run")["test"]
    assert test["simulator_returns"] == pytest.approx(test["returns"], abs=1e-4)


@pytest.mark.parametrize("name", [pytest.param("hopper", marks=pytest.mark.slow), "humanoid"])
def test_the_same_bytes_on_any_ranks(name, es_train):
    es_train(f"{name} {SHORT} --workers 1 --out one")
    es_train(f"{name} {SHORT} {TWO} --out two")
    assert outcome("one") == outcome("two")


def test_what_it_cannot_honour_falls_back_and_says_so(es_train, monkeypatch):
    assert "does not cover --info" in es_train("hopper --info x_velocity --dry-run")
    monkeypatch.setattr("es_controller.zoo.mujoco_tasks.simulator.library", object)
    said = es_train("hopper --dry-run")
    assert "cannot run this task (AttributeError" in said and "without Python" not in said
