"""The contract of every back end: Gymnasium, a user's fast forms, each preset's simulator, frames and a dream."""

import dataclasses
import functools
import pickle

import numpy as np
import pytest
from samples import aids_of, dreamed, played_on, run_whole, simulated

from es_controller.config.settings import AidSettings, ConditionSettings
from es_controller.core.metrics import AIDED_RETURN, CUT, FAILED, RETURN, STALLED, STEPS
from es_controller.core.problem import Batch, Job, Purpose, Watcher
from es_controller.policies.architecture import Spaces
from es_controller.policies.network import NetworkArchitecture
from es_controller.problems.episodes import EpisodeProblem
from es_controller.support.code import Code
from es_controller.tasks.aids import Aids
from es_controller.tasks.backends.batched import BATCHED
from es_controller.tasks.backends.fast_forms import COMPILED
from es_controller.tasks.backends.plain import GYMNASIUM
from es_controller.tasks.task import Task
from es_controller.zoo.registry import presets

SIMULATED = [preset for preset in presets().values() if preset.simulator]
# Where staying alive is paid, every step would count as progress.
UNPAID = {name: {"healthy_reward": 0.0} for name in ("hopper", "walker2d", "ant", "humanoid")}
UNPAID["cartpole"] = {"sutton_barto_reward": True}


def on(backend, task, aids=None):
    return played_on(backend, task, NetworkArchitecture(*Spaces.of(task.make()), (4,), recurrent=True), aids)


def through_a_world_model(is_dreamed):
    from random_models import random_controller, random_model

    model = random_model()[0]
    model.arrays["head.bias"][-2:] = -1, -4  # a step costs, and seldom is the last
    architecture = random_controller(model, (3,), recurrent=True).architecture
    return dreamed(architecture, 150) if is_dreamed else simulated("car_racing", architecture)


BACKENDS = {
    "reused": lambda: on(GYMNASIUM, Task("Pendulum-v1", reuse=True)),
    "rebuilt": lambda: on(GYMNASIUM, Task("LunarLander-v3")),
    "wrapped": lambda: on(GYMNASIUM, Task("Pendulum-v1", wrappers=(Code("gymnasium.wrappers:ClipReward(-5, 0)"),))),
    "plant": lambda: on(COMPILED, Task("plants:Dial")),
    "batched": lambda: on(BATCHED, Task("plants:pendulums")),
    "frames": functools.partial(through_a_world_model, False),
    "dream": functools.partial(through_a_world_model, True),
}
for each in SIMULATED:
    task = Task(each.env_id, UNPAID.get(each.name, {}))
    BACKENDS[each.name] = functools.partial(on, each.simulator, task, aids_of(each.name))


class Case:
    """A problem as another rank gets it, and a batch of 15 episodes."""

    def __init__(self, name):
        self.name = name
        self.problem = pickle.loads(pickle.dumps(BACKENDS[name]()))
        self.problem.prepare()
        size, features = self.problem.architecture.parameter_count, self.problem.architecture.feature_count
        vectors = dict(enumerate(np.random.default_rng(0).normal(0, 0.5, (5, size)).astype("f")))
        normaliser = np.array([[0] * features, [0.01 if features > 100 else 1] * features], "f")
        self.batch = Batch(Purpose.TRAINING, 5, vectors, [7, 8, 9], normaliser, max_steps=40, observed=2)

    def play(self, aids=None, numbers=range(15), **changes):
        """With `aids`, these general aids take the place of all that the back end has."""
        venues = self.problem.venues
        if aids is not None:
            venues = {Purpose.TRAINING: dataclasses.replace(venues[Purpose.TRAINING], aids=Aids(AidSettings(**aids)))}
        problem = self.problem if aids is None else EpisodeProblem(self.problem.architecture, venues)
        return problem.run(Job(dataclasses.replace(self.batch, **changes), numbers), Watcher())


# Each is built by one process of the test run, and that one also compiles it.
@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in BACKENDS], scope="module")
def case(request):
    return Case(request.param)


@pytest.mark.parametrize("purpose", [Purpose.TRAINING, Purpose.VALIDATION], ids=["aided", "plain"])
def test_an_episode_depends_on_its_seed_and_its_policy_and_on_nothing_else(case, purpose):
    together = case.play(purpose=purpose)
    alone = [case.play(numbers=range(number, number + 1), purpose=purpose) for number in reversed(range(15))][::-1]
    assert np.isfinite(together.metrics[RETURN]).all()
    assert together.table.tobytes() == np.vstack([each.table for each in alone]).tobytes()
    assert sorted(together.extras) == [0, 4]
    for number, sums in together.extras.items():
        assert sums.tobytes() == alone[number].extras[number].tobytes()

    # Where each step pays -1 until a distant goal, only the sums of the observations tell the episodes apart.
    other_seed = case.play(numbers=range(1), purpose=purpose, seeds=[6, 8, 9])
    other_policy = case.play(numbers=range(1), purpose=purpose, candidates={0: -case.batch.candidates[0]})
    assert len({each.extras[0].tobytes() for each in (together, other_seed, other_policy)}) == 3
    rebuilt = EpisodeProblem(case.problem.architecture, case.problem.venues)
    assert (
        run_whole(rebuilt, dataclasses.replace(case.batch, purpose=purpose)).table.tobytes() == together.table.tobytes()
    )


def test_a_candidate_that_is_not_finite_spoils_only_its_own_episodes(case):
    vectors = case.batch.candidates
    spoiled = case.play(candidates=vectors | {1: vectors[1] * np.nan})
    metrics = {name: values[1] for name, values in spoiled.by_candidate(5).items()}
    assert np.isnan([metrics[RETURN], metrics[AIDED_RETURN]]).all() and metrics[FAILED].all()
    others = [0, 1, 2, *range(6, 15)]
    np.testing.assert_array_equal(spoiled.table[others], case.play().table[others])


def test_a_cut_episode_keeps_to_the_limit_and_says_so_and_has_no_aids_outside_training(case):
    begun = []

    class Noting(Watcher):
        episode_begins = staticmethod(begun.append)

        def episodes_begin(self, count, seed):
            begun.extend([None] * count)

    batch = dataclasses.replace(case.batch, purpose=Purpose.VALIDATION, max_steps=4)
    short = case.problem.run(Job(batch, range(2, 7)), Noting()).metrics
    longer = case.play(numbers=range(2, 7), purpose=Purpose.VALIDATION).metrics
    assert begun in ([9, 7, 8, 9, 7], [None] * 5)  # a plant's episodes are only counted
    np.testing.assert_array_equal(short[STEPS], np.minimum(longer[STEPS], 4))
    np.testing.assert_array_equal(short[CUT], longer[STEPS] > 4)
    assert short[CUT].any() and not short[STALLED].any()
    np.testing.assert_array_equal(short[AIDED_RETURN], short[RETURN])


def test_a_stalled_episode_is_the_start_of_the_whole_one_and_says_so(case):
    whole, stalling = (case.play(aids).metrics for aids in ({}, {"stall_steps": 3}))
    stalled = stalling[STALLED] == 1
    assert stalled.any() and not whole[STALLED].any() and not stalling[CUT][stalled].any()
    assert (stalling[STEPS][stalled] >= 3).all() and (stalling[STEPS] < whole[STEPS]).any()
    np.testing.assert_array_equal(stalling[RETURN][~stalled], whole[RETURN][~stalled])
    for number in np.flatnonzero(stalled)[:2]:
        cut = case.play({}, range(number, number + 1), max_steps=int(stalling[STEPS][number])).metrics
        assert cut[RETURN] == stalling[RETURN][number]


def test_a_reward_shift_changes_only_the_aided_return(case):
    plain, shifted = (case.play(aids).metrics for aids in ({}, {"reward_shift": -0.5}))
    np.testing.assert_array_equal(shifted[RETURN], plain[RETURN])
    np.testing.assert_allclose(shifted[AIDED_RETURN], plain[RETURN] - 0.5 * plain[STEPS])


def test_action_noise_follows_the_seed(case):
    if case.problem.architecture.actions["kind"] != "box":
        return pytest.skip("it is refused for a choice")
    noise = {"train_action_noise": 0.3}
    noisy = case.play(noise)
    assert noisy.extras[0].tobytes() != case.play({}).extras[0].tobytes()
    assert noisy.table[4:5].tobytes() == case.play(noise, range(4, 5)).table.tobytes()


@pytest.mark.parametrize("aids", [{}, {"train_action_noise": 0.5}, {"stall_steps": 1, "reward_shift": 2.0}], ids=str)
@pytest.mark.parametrize("form", ["preset", "batched"])
def test_one_task_gives_the_same_metrics_on_each_of_its_back_ends(form, aids):
    forms = {"preset": (presets()["pendulum"].simulator, "Pendulum-v1"), "batched": (BATCHED, "plants:pendulums")}
    params, normaliser = np.random.default_rng(0).normal(0, 0.1, 37), np.array([[0] * 3, [1] * 3], "f")
    batch = Batch.of_one(Purpose.TRAINING, params, normaliser, range(5))
    theirs, ours = (
        run_whole(on(backend, Task(name), Aids(AidSettings(**aids))), batch)
        for backend, name in ((GYMNASIUM, "Pendulum-v1"), forms[form])
    )
    np.testing.assert_allclose(ours.table, theirs.table, rtol=1e-3)
    assert not ours.metrics[CUT].any()  # the task's own time limit is no cut


def test_the_aids_change_only_the_aided_return_and_the_length_of_training_episodes():
    aids = Aids(AidSettings(fall_refund=2, reward_shift=-0.25, stall_steps=3))
    problem = on(GYMNASIUM, Task("toy_envs:Echo-v0", {"reward": -2}), aids)
    params = np.zeros(problem.architecture.parameter_count)
    for purpose, expected in ((Purpose.TRAINING, [-8, -8 + 2 - 1, 4]), (Purpose.VALIDATION, [-20, -20, 10])):
        metrics = run_whole(problem, Batch.of_one(purpose, params, np.ones((2, 2), "f"), [0])).metrics
        assert [metrics[name][0] for name in (RETURN, AIDED_RETURN, STEPS)] == expected


@pytest.mark.parametrize("preset", SIMULATED, ids=lambda preset: preset.name)
def test_a_simulator_agrees_with_gymnasium_and_ignores_no_unknown_argument(preset):
    assert preset.simulator.disagreement(Task(preset.env_id)) is None
    if preset.simulator.uncovered({"unheard_of": 1}) != ["unheard_of"]:
        with pytest.raises(Exception, match="unheard_of"):  # then it must hand the argument to Gymnasium
            preset.simulator.build(Task(preset.env_id, {"unheard_of": 1}), None)


DRAWN = {"reused": "g", "rebuilt": "gravity", "pendulum": "g", "lunar_lander": "gravity", "hopper": "ctrl_cost_weight"}


def test_conditions_change_an_episode_but_not_with_the_job_that_holds_it(case):
    venue, is_a_box = case.problem.venues[Purpose.TRAINING], case.problem.architecture.actions["kind"] == "box"
    draws = {key: "-11.0:-5.0" if key == "gravity" else "5.0:11.0" for key in DRAWN.get(case.name, "").split()}
    conditions = ConditionSettings(draws, "0,1,3", "0.05:0.1", 0.1 * is_a_box)
    venue = dataclasses.replace(venue, task=dataclasses.replace(venue.task, conditions=conditions))
    problem = EpisodeProblem(case.problem.architecture, {Purpose.TRAINING: venue})
    whole, *parts = (problem.run(Job(case.batch, each), Watcher()) for each in (range(15), range(4), range(4, 15)))
    np.testing.assert_array_equal(whole.table, np.concatenate([part.table for part in parts]))
    assert not np.array_equal(whole.extras[0], case.play().extras[0])
