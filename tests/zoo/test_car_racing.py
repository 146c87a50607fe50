"""The simulator, held against Gymnasium."""

import gymnasium
import numba
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from samples import run_whole, simulated

from es_controller.core.environment import STEP_RESULT, Conditions
from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.problem import Batch, Job, Purpose, Watcher
from es_controller.formats.policy_file import read_policy
from es_controller.kernels.jit import new_struct
from es_controller.policies.actions import describe_actions
from es_controller.policies.network import NetworkArchitecture
from es_controller.policies.observations import Encoder, describe_observations
from es_controller.tasks.task import Task
from es_controller.zoo.car_racing import SIMULATOR, raster
from es_controller.zoo.car_racing.names import SCORE_BLOCKS
from es_controller.zoo.car_racing.simulator import CarSimulator
from es_controller.zoo.car_racing.track import centre_line

FAST = "es_controller/FastCarRacing-v0"


class Stepper:
    """The kernels that training uses, one step at a time."""

    def __init__(self, seed):
        self._simulator, self._result = CarSimulator(), np.zeros(1, STEP_RESULT)
        self._simulator.start([Conditions(seed)])
        self.car, self.track = self._simulator.world.cars, self._simulator.world.tracks
        self.blocks = np.zeros(256, np.float32)

    def step(self, action):
        self._simulator.advance(np.array([action], np.float32), self._result)
        self._simulator.observe(self.blocks[None])
        return self._result["reward"].item()


def original(draw=True, **arguments):
    env = Task("CarRacing-v3", arguments).make().unwrapped
    if not draw:
        env._render = lambda mode: None
    return env


def follow_the_road(env, rng, speed):
    hull, points = env.car.hull, np.array(env.track)[:, 2:]
    offsets = points - tuple(hull.position)
    ahead = offsets[(np.hypot(*offsets.T).argmin() + 4) % len(points)]
    steer = ahead @ (np.cos(hull.angle), np.sin(hull.angle)) / 15 + rng.normal(0, 0.1)
    return np.array(
        [np.clip(steer, -1, 1), 0.4 * (hull.linearVelocity.length < speed), 0.3 * (rng.random() < 0.05)], "f"
    )


def gap(env, car):
    return np.hypot(env.car.hull.position[0] - car["x"][0], env.car.hull.position[1] - car["y"][0])


def test_a_seed_gives_the_same_track_start_and_kerbs():
    env = original(draw=False)
    for seed in [*range(40), 2**31 - 1]:
        env.reset(seed=seed)
        ours = Stepper(seed)
        np.testing.assert_allclose(centre_line(np.random.default_rng(seed)), np.array(env.track)[:, 1:], atol=1e-9)
        assert gap(env, ours.car) < 1e-3
        assert ours.car["tiles_visited"][0] == env.tile_visited_count
        assert np.count_nonzero(ours.track["kerb"]) == len(env.road_poly) - len(env.road)


@pytest.mark.parametrize("seed", range(6))
def test_the_same_actions_give_the_same_path_and_rewards(seed):
    env, ours, rng = original(draw=False), Stepper(seed), np.random.default_rng(seed)
    env.reset(seed=seed)
    rewards = []
    for step in range(200):
        action = follow_the_road(env, rng, speed=50)
        rewards.append((env.step(action)[1], ours.step(action)))
        assert gap(env, ours.car) < (0.005 if step < 50 else 0.25)
    theirs, our_rewards = np.array(rewards).T
    assert theirs.sum() > 100
    assert np.isclose(theirs, our_rewards).mean() > 0.97
    assert abs(env.tile_visited_count - ours.car["tiles_visited"][0]) <= 1


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.slow), 1, pytest.param(2, marks=pytest.mark.slow)])
def test_leaving_the_field_at_top_speed_ends_the_episode_at_the_same_step(seed):
    env, fast = original(draw=False), gymnasium.make(FAST)
    ends = []
    for each in (env, fast):
        each.reset(seed=seed)
        steps = (each.step(np.array([0, 0.3, 0], "f")) for _ in range(1000))
        ends.append(next((number, step[1], step[4]) for number, step in enumerate(steps) if step[2]))
    assert ends[0] == ends[1]
    assert ends[0][1:] == (-100, {"lap_finished": False})


@pytest.mark.parametrize("seed", range(3))
def test_a_finished_lap_ends_both_with_the_same_return(seed):
    policy, env, fast = read_policy("car_racing").ready(), original(draw=False), gymnasium.make(FAST).unwrapped
    frame, _ = fast.reset(seed=seed)
    env.reset(seed=seed)
    ends = {}
    for step in range(1000):
        action = policy.act(frame)
        ours, theirs = fast.step(action), env.step(action)
        frame = ours[0]
        for name, result, score in (("ours", ours, fast._car["score"][0]), ("theirs", theirs, env.reward)):
            if result[2]:
                ends.setdefault(name, (step, result[4], score))
        if len(ends) == 2:
            break
        # Open loop, a tiny gap would grow: put the hull of one where the other's is, and compare step by step.
        car, hull = fast._car, env.car.hull
        assert gap(env, car) < 0.05
        car["x"], car["y"], car["heading"] = *hull.position, hull.angle
        car["cos"], car["sin"], car["yaw_rate"] = np.cos(hull.angle), np.sin(hull.angle), hull.angularVelocity
        car["velocity_x"], car["velocity_y"] = hull.linearVelocity
        for name, read in (("wheel_x", lambda w: w.position[0]), ("wheel_y", lambda w: w.position[1])):
            car[name] = [read(wheel) for wheel in env.car.wheels]
    assert ends["ours"] == (
        pytest.approx(ends["theirs"][0], abs=1),
        {"lap_finished": True},
        pytest.approx(ends["theirs"][2], abs=0.11),
    )
    assert ends["theirs"][1] == {"lap_finished": True}


@pytest.mark.parametrize("seed", range(3))
def test_frames_and_block_means_match(seed):
    env, fast, small = original(), gymnasium.make(FAST), Stepper(seed)
    encoder, rng = Encoder(describe_observations(env.observation_space)), np.random.default_rng(seed)
    assert np.abs(env.reset(seed=seed)[0].astype(int) - fast.reset(seed=seed)[0]).mean() < 1
    draw, env._render = env._render, lambda mode: None
    for step in range(180):
        action = follow_the_road(env, rng, speed=60)
        env._render = draw if step % 6 == 0 else lambda mode: None
        frame, our_frame, _ = env.step(action)[0], fast.step(action)[0], small.step(action)
        if frame is not None:
            errors = np.abs(frame.astype(int) - our_frame)
            assert errors.mean() < 1
            assert errors[84:, :12].mean() < 4  # the score's digits
            block_errors = np.delete(np.abs(encoder.encode(frame) - small.blocks), SCORE_BLOCKS)
            assert block_errors.mean() < 1
            assert block_errors.max() < 12


def test_discrete_actions_and_video_frames_match():
    env = original(draw=False, continuous=False)
    fast = gymnasium.make(FAST, continuous=False, render_mode="rgb_array").unwrapped
    env.reset(seed=1), fast.reset(seed=1)
    for action in [3] * 40 + [1] * 5 + [2] * 9 + [0] * 3 + [4] * 3:
        assert env.step(action)[1] == pytest.approx(fast.step(action)[1])
    assert gap(env, fast._car) < 0.01
    video = type(env)._render(env, "rgb_array")
    assert np.abs(video.astype(int) - fast.render()).mean() < 2.5  # shrinking less, Gymnasium loses fewer levels


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("continuous", [True, False])
def test_the_environment_passes_gymnasiums_checker_and_refuses_bad_actions(continuous):
    env = gymnasium.make(FAST, continuous=continuous, render_mode="rgb_array").unwrapped
    check_env(env)
    with pytest.raises(gymnasium.error.InvalidAction):
        env.step(np.array([np.nan, 0, 0]) if continuous else 5)


def test_the_shipped_policy_scores_alike_in_the_compiled_loop_and_on_gymnasium():
    saved = read_policy("car_racing")
    batch = Batch.of_one(Purpose.VALIDATION, saved.params, saved.normaliser, [4])
    compiled = run_whole(simulated("car_racing", saved.architecture), batch).metrics[RETURN][0]
    policy, env = saved.ready(), saved.task.make()
    observation, earned, ended = env.reset(seed=4)[0], 0.0, False
    while not ended:
        observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
        earned, ended = earned + reward, terminated or truncated
    assert earned > 900
    assert earned == pytest.approx(compiled, abs=3)


def test_a_result_does_not_depend_on_what_ran_before():
    env, rng = gymnasium.make(FAST), np.random.default_rng(0)
    architecture = NetworkArchitecture(
        describe_observations(env.observation_space), describe_actions(env.action_space), (4,), True
    )
    vectors = dict(enumerate(rng.normal(0, 0.5, (3, architecture.parameter_count)).astype("f")))
    batch = Batch(Purpose.TRAINING, 3, vectors, [7, 8, 9], np.array([[128.0] * 256, [0.02] * 256], "f"))
    together = run_whole(simulated("car_racing", architecture), batch)
    problem = simulated("car_racing", architecture)
    backwards = [problem.run(Job(batch, range(n, n + 1)), Watcher()).table[0] for n in reversed(range(9))]
    np.testing.assert_array_equal(together.table, backwards[::-1])
    assert len(set(together.metrics[STEPS])) > 3


def test_a_gymnasium_that_draws_or_pays_differently_is_found(monkeypatch, es_train):
    assert SIMULATOR.disagreement(Task("CarRacing-v3")) is None
    car_racing = type(original())
    with monkeypatch.context() as patch:
        patch.setattr(car_racing, "_render_indicators", lambda self, width, height: None)
        assert "draws differently" in es_train("car_racing --dry-run", 2)
        assert "may score far lower" in es_train("car_racing --dry-run --simulator fast")
    step = car_racing.step
    monkeypatch.setattr(car_racing, "step", lambda self, action: (step(self, action)[0], 1.0, False, False, {}))
    assert "pays 1.00" in SIMULATOR.disagreement(Task("CarRacing-v3"))


@numba.njit
def draw_triangle(canvases, points):
    for i in range(3):
        start, end = points[i - 1], points[i]
        raster.add_edge(canvases[0], 0, 20, (start[0], start[1]), (end[0], end[1]), 1.0)


@given(st.lists(st.tuples(st.integers(-40, 170), st.integers(-40, 120)), min_size=3, max_size=3))
def test_the_rasteriser_gives_the_area_of_any_triangle_in_each_pixel(corners):
    points, canvas = np.array(corners, "f") / 4, new_struct(raster.canvas_type(32, 20))
    draw_triangle(canvas, points)
    y, x = (np.mgrid[: 20 * 32, : 32 * 32] + [[[0.47]], [[0.51]]]) / 32
    sides = [
        (b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0])
        for a, b in zip(points, np.roll(points, -1, 0), strict=True)
    ]
    inside = np.all(np.array(sides) > 0, axis=0) * 1.0 - np.all(np.array(sides) < 0, axis=0)
    expected = inside.reshape(20, 32, 32, 32).mean(axis=(1, 3))
    np.testing.assert_allclose(np.cumsum(canvas["change"][0, 0, :20], axis=0), expected, atol=0.03)
