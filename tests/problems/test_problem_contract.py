"""The contract of every problem, through both episode loops; and the aids that the loops apply."""

import dataclasses
import functools
import pickle

import numpy as np
import pytest
from samples import random_controller, random_model, run_whole, simulated

from es_controller.core.environment import EnvironmentSpec
from es_controller.core.problem import FAILED, FITNESS, RETURN, STEPS, Batch, Job, Purpose, Unwatched
from es_controller.tasks.backends.plain import on_gymnasium
from es_controller.zoo.reward_aids import RewardAids
from es_controller.tasks.backends.choice import with_simulators
from es_controller.tasks.task import Task
from es_controller.policies.architecture import Spaces
from es_controller.policies.network import NetworkArchitecture
from es_controller.problems.episodes import Environments, EpisodeProblem
from es_controller.world_models.family import dream_for


def network_for(task):
    return NetworkArchitecture(*Spaces.of(task.make()), (4,), recurrent=True)


def in_python():
    task = Task("LunarLander-v3")
    return EpisodeProblem(network_for(task), Environments.all_on(on_gymnasium(task)))


def compiled(preset):
    return simulated(preset.name, network_for(Task(preset.env_id)))


def in_lanes(dreamed):
    architecture = random_controller(random_model()[0], (3,), recurrent=True).architecture
    if not dreamed:
        return simulated("car_racing", architecture)
    dream = EnvironmentSpec(functools.partial(dream_for, architecture, 1.0, 150), "in a dream")
    return EpisodeProblem(architecture, Environments.all_on(dream))


BUILDERS = {
    "gymnasium": in_python,
    "encoded": functools.partial(in_lanes, False),
    "dream": functools.partial(in_lanes, True),
    **{preset.name: functools.partial(compiled, preset) for preset in with_simulators()},
}


@pytest.fixture(params=BUILDERS)
def case(request):
    """A problem as another rank gets it, and a batch of 15 episodes."""
    problem = pickle.loads(pickle.dumps(BUILDERS[request.param]()))
    problem.prepare()
    size, features = problem.architecture.parameter_count, problem.architecture.feature_count
    vectors = dict(enumerate(np.random.default_rng(0).normal(0, 0.5, (5, size)).astype("f")))
    normaliser = np.array([[0] * features, [0.01 if features > 100 else 1] * features], "f")
    return problem, Batch(Purpose.TRAINING, 5, vectors, [7, 8, 9], normaliser, max_steps=150, observed=2)


def test_an_outcome_does_not_depend_on_what_else_the_job_holds_or_what_ran_before(case):
    problem, batch = case
    together = run_whole(problem, batch)
    alone = [problem.run(Job(batch, range(number, number + 1)), Unwatched()) for number in reversed(range(15))][::-1]
    # Where each step pays -1 until a distant goal, only the sums of the observations tell the episodes apart.
    assert len(set(together.table[:, RETURN])) > 5 or (together.table[:, RETURN] <= 1 - together.table[:, STEPS]).all()
    assert together.extras[0].tobytes() != together.extras[4].tobytes()
    assert together.table.tobytes() == np.vstack([each.table for each in alone]).tobytes()
    assert sorted(together.extras) == [0, 4]
    for number, sums in together.extras.items():
        assert sums.tobytes() == alone[number].extras[number].tobytes()


def test_a_candidate_that_is_not_finite_spoils_only_its_own_episodes(case):
    problem, batch = case
    spoiled = dataclasses.replace(batch, candidates=batch.candidates | {1: batch.candidates[1] * np.nan})
    table = run_whole(problem, spoiled).table
    assert np.isnan(table[3:6, [RETURN, FITNESS]]).all() and table[3:6, FAILED].all()
    others = [0, 1, 2, *range(6, 15)]
    np.testing.assert_array_equal(table[others], run_whole(problem, batch).table[others])


def test_it_keeps_to_the_step_limit_names_each_seed_and_has_no_aids_outside_training(case):
    problem, batch = case
    begun = []

    class Watcher(Unwatched):
        episode_begins = staticmethod(begun.append)

    batch = dataclasses.replace(batch, purpose=Purpose.VALIDATION, max_steps=4)
    table = problem.run(Job(batch, range(2, 7)), Watcher()).table
    assert begun == [9, 7, 8, 9, 7]
    assert table[:, STEPS].max() == 4
    np.testing.assert_array_equal(table[:, FITNESS], table[:, RETURN])


def test_the_aids_change_only_the_fitness_and_length_of_training_episodes():
    task = Task("toy_envs:Echo-v0", {"reward": -2})
    plain, architecture = on_gymnasium(task), NetworkArchitecture(*Spaces.of(task.make()))
    aided = dataclasses.replace(plain, aids=RewardAids(fall_refund=2, step_cost=0.25, stall_steps=3))
    problem = EpisodeProblem(architecture, Environments(aided, plain, plain))
    rows = [
        run_whole(problem, Batch.of_one(purpose, np.zeros(6), np.ones((2, 2), "f"), [0])).table[0, :3].tolist()
        for purpose in (Purpose.TRAINING, Purpose.VALIDATION, Purpose.TEST)
    ]
    assert rows == [[-8, -8 + 2 - 1, 4], [-20, -20, 10], [-20, -20, 10]]
