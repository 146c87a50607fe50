"""The compiled walker against Gymnasium's."""

import contextlib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.box2d import bipedal_walker
from helpers import TESTS, history
from samples import aids_of, only_episode, plan_for, played_on, run_whole, simulated

from es_controller import evaluate, load_policy
from es_controller.commands import doctor
from es_controller.config.settings import AidSettings
from es_controller.core.environment import STEP_RESULT, Conditions
from es_controller.core.metrics import AIDED_RETURN, FAILED, RETURN, STEPS
from es_controller.core.problem import Batch, Purpose
from es_controller.formats.policy_file import read_policy
from es_controller.store.run_folder import CHECKPOINT
from es_controller.tasks.aids import Aids
from es_controller.tasks.task import Task
from es_controller.zoo.bipedal_walker import SIMULATOR
from es_controller.zoo.bipedal_walker.aids import WalkerAids
from es_controller.zoo.bipedal_walker.simulator import WalkerSimulator
from es_controller.zoo.registry import preset_for
from es_controller.zoo.rigid_bodies.agreement import adopt_state, step_gaps

GAIT = TESTS / "released/walker-policy-1.h5"  # trained without the lidar and the feet's contacts, on another simulator
BRIEF = "--max-generations 2 --population 4 --eval-episodes 1 --test-episodes 0 --workers 1"


@contextlib.contextmanager
def original(seed, **arguments):
    with contextlib.closing(gymnasium.make("BipedalWalker-v3", **arguments)) as env:
        yield env, env.reset(seed=seed)[0]


def test_the_lidar_sees_stumps_stairs_and_pits_as_gymnasiums_does():
    simulator, features, gaps = WalkerSimulator(hardcore=True), np.zeros((1, 24), "f"), []
    with original(5, hardcore=True) as (env, _):
        simulator.start([Conditions(5, 1000)])
        walker = env.unwrapped
        for x in np.arange(5, 93, 0.21):
            ground = np.interp(np.linspace(x - 1.5, x + 1.5, 7), walker.terrain_x, walker.terrain_y).max()
            shift = (x, ground + 3.5) - np.array(walker.hull.position)
            for body in (walker.hull, *walker.legs):
                body.position, body.linearVelocity = body.position + tuple(shift), (0, 0)
            adopt_state(simulator, env)
            simulator.advance(np.zeros((1, 4), "f"), np.zeros(1, STEP_RESULT))
            simulator.observe(features)
            gaps.append(np.abs(features[0] - env.step(np.zeros(4))[0])[14:])
    assert np.mean(np.array(gaps) < 1e-3) > 0.998  # a ray may graze a corner


def test_a_trained_gait_scores_as_on_gymnasium():
    saved = read_policy(GAIT)
    batch = Batch.of_one(Purpose.VALIDATION, saved.params, saved.normaliser, range(10))
    ours = run_whole(simulated("bipedal_walker", saved.architecture), batch).metrics[RETURN]
    theirs = evaluate(GAIT, episodes=10, workers=1, quiet=True).returns
    # Medians, as a chance fall costs over 100. A wrong cost of effort or a wrong finish line moves them by more.
    assert np.median(theirs) > 310
    assert np.median(np.abs(ours - theirs)) < 1.5


@pytest.mark.slow
def test_training_teaches_it_to_stay_up_and_move_ahead(es_train):
    es_train("bipedal_walker --max-generations 200 --eval-episodes 1 --test-episodes 0 --workers 1 --out run")
    rows = history("run")
    assert float(rows[0]["return_mean"]) < -90  # all fall
    assert np.median([float(row["return_max"]) for row in rows[-20:]]) > 30  # standing still earns less than 0


def test_a_trained_gait_steps_as_on_gymnasium():
    with original(0) as (env, _):
        gaps = list(step_gaps(env, WalkerSimulator(), 0, load_policy(GAIT).act))
    assert len(gaps) > 200
    assert np.all(np.median(gaps, axis=0) < [0.005, 0.001])
    assert np.all(np.mean(gaps, axis=0) < [0.05, 0.005])


def test_only_training_ends_an_episode_before_the_hull_hits_the_ground(es_train):
    es_train(f"bipedal_walker {BRIEF} --out run")
    saved = read_policy("run")
    problem = simulated("bipedal_walker", saved.architecture, info=("fell", "crouch", "most_steps_at_a_stop"))
    limp, cut = (
        only_episode(problem, Batch.of_one(purpose, np.zeros_like(saved.params), saved.normaliser, [0]))
        for purpose in (Purpose.VALIDATION, Purpose.TRAINING)
    )
    assert limp["info_fell"] and cut[FAILED]
    assert limp[AIDED_RETURN] == limp[RETURN] == pytest.approx(-92, abs=10)
    assert cut[STEPS] < limp[STEPS]
    # As in Gymnasium, the step of the fall earns nothing else. The aided return counts that step too.
    for_posture = 0.8 * cut["info_crouch"] - (cut["info_most_steps_at_a_stop"] - cut[STEPS] / 2)
    assert cut[AIDED_RETURN] == pytest.approx(cut[RETURN] + 100 - 30 + for_posture, abs=0.3)
    assert 0 < cut["info_crouch"] < cut[STEPS]
    broken = Batch.of_one(Purpose.VALIDATION, saved.params * np.nan, saved.normaliser, [0])
    assert np.isnan(run_whole(problem, broken).metrics[RETURN][0])


@pytest.mark.parametrize(
    ("generation", "max_steps", "steps"), [(3000, 1400, 480), (4100, 1400, 940), (5000, 1400, 1400), (5000, 300, 300)]
)
def test_hardcores_training_course_grows_within_the_step_limit(generation, max_steps, steps):
    assert plan_for("bipedal_walker_hardcore", max_steps=max_steps).step_limit(generation) == steps
    saved = read_policy(preset_for("bipedal_walker_hardcore").pretrained)
    problem = simulated("bipedal_walker_hardcore", saved.architecture, info=("distance",))
    batch = Batch.of_one(
        Purpose.TRAINING, saved.params, saved.normaliser, range(16), generation=generation, max_steps=steps
    )
    metrics = run_whole(problem, batch).metrics
    assert metrics[STEPS].max() <= steps
    assert metrics["info_distance"].max() == pytest.approx(0.06 * steps)


def play_in_training(saved, aids, max_steps, params=None):
    task = Task("BipedalWalker-v3", info=("arrived", "crouch", "distance"))
    problem = played_on(SIMULATOR, task, saved.architecture, Aids(AidSettings(stall_steps=80), aids))
    params = saved.params if params is None else params
    return only_episode(problem, Batch.of_one(Purpose.TRAINING, params, saved.normaliser, [0], max_steps=max_steps))


def test_an_episode_that_runs_out_of_time_ends_without_a_fall():
    aids = WalkerAids(pace=((0,), (1.0,)), opening_noise=0)
    played = play_in_training(read_policy(GAIT), aids, 40)
    assert played[STEPS] == 40 and not played["info_arrived"] and not played[FAILED]


def test_each_preset_pays_for_the_crouch_of_its_own_trained_gait():
    presets = [preset_for(name) for name in ("bipedal_walker", "bipedal_walker_hardcore")]

    def crouch(gait, paying):
        aids = WalkerAids(crouch_angles=aids_of(paying.name).of_simulator.crouch_angles)
        return play_in_training(read_policy(gait.pretrained), aids, 200)["info_crouch"]

    for own, other in (presets, presets[::-1]):
        assert crouch(own, paying=own) > 1.1 * crouch(own, paying=other)


def test_a_joint_that_stays_at_its_stop_costs_fitness_but_a_trained_gait_pays_nothing():
    saved = read_policy(preset_for("bipedal_walker").pretrained)
    pushing = np.zeros_like(saved.params)
    saved.architecture.split(pushing)[-1][1][:] = 0, 3, 0, 3  # both knees straighten as far as they go

    def with_its_cost(params):
        free, played = (
            play_in_training(saved, WalkerAids(opening_noise=0, stiff_joint_cost=cost), 200, params) for cost in (0, 1)
        )
        return played, free[AIDED_RETURN] - played[AIDED_RETURN]

    stiff, cost = with_its_cost(pushing)
    assert stiff[STEPS] / 4 < cost <= stiff[STEPS] / 2
    walking, cost = with_its_cost(None)
    assert walking["info_distance"] > 15 and cost == 0


def test_the_simulator_covers_hardcore_and_a_policy_that_reads_everything(es_train):
    assert "on the fast simulator" in es_train(f"bipedal_walker {BRIEF} --env-arg hardcore=True --out seeing")
    assert not read_policy("seeing").architecture.ignored
    assert "on the fast simulator" in es_train("bipedal_walker --init seeing --simulator fast --dry-run")
    assert "does not cover max_episode_steps" in es_train("bipedal_walker --env-arg max_episode_steps=50 --dry-run")


def test_a_stored_blind_gait_stays_blind():
    policy, observation = load_policy(GAIT), np.zeros(24, np.float32)
    action = policy.act(observation)
    observation[[8, 13, *range(14, 24)]] = 1
    assert action.any()
    assert np.array_equal(policy.act(observation), action)


def test_a_blind_gait_gets_its_lidar_back_on_hardcore(es_train):
    line = f"BipedalWalkerHardcore-v3 --init {GAIT} --max-steps 30 {BRIEF}"
    start = plan_for("BipedalWalkerHardcore-v3", init=GAIT).initial
    observation = np.random.default_rng(0).random(24, np.float32)
    np.testing.assert_array_equal(start.ready().act(observation), load_policy(GAIT).act(observation))
    es_train(f"{line} --out run")
    arrays = CHECKPOINT.read(Path("run/checkpoint.h5"))[1]
    on_the_lidar = start.architecture.split(arrays["average"])[0][0][:, 14:]
    assert on_the_lidar.all() and arrays["normaliser"][1].all() and not read_policy("run").architecture.ignored


@pytest.mark.parametrize(
    ("constant", "value", "part"), [("TERRAIN_GRASS", 12, "ground"), ("SPEED_HIP", 5, "observation")]
)
def test_a_gymnasium_with_another_walker_is_found(constant, value, part, monkeypatch, es_train):
    assert preset_for("bipedal_walker").simulator.disagreement(Task("BipedalWalker-v3")) is None
    monkeypatch.setattr(bipedal_walker, constant, value)
    assert f"its {part} is" in es_train("bipedal_walker --dry-run", 2)
    assert doctor._simulator_check().detail.startswith("BipedalWalker-v3: Gymnasium")
