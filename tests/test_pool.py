import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from es_controller.candidates import Perturbations
from es_controller.errors import RankLostError
from es_controller.pool.messages import Done
from es_controller.pool.roster import Roster
from es_controller.pool.schedule import Schedule
from es_controller.tasks.base import Batch


@given(st.integers(1, 30), st.integers(1, 9), st.integers(1, 12), st.randoms())
def test_every_episode_goes_out_once_with_what_it_needs_and_nothing_twice(size, seeds, ranks, rng):
    vectors, scenes = {i: np.zeros(1) for i in range(size)}, dict.fromkeys(range(seeds), "track")
    batch = Batch(size, range(seeds), np.zeros(1), vectors, scenes=scenes)
    schedule, held, handed_out = Schedule(batch, ranks), {}, []
    while schedule.unassigned:
        job = schedule.job_for(rank := rng.randrange(ranks))
        assert (job.batch is None) == (rank in held)
        own = held.setdefault(rank, job.batch)
        assert not own.vectors.keys() & job.vectors.keys() and not own.scenes.keys() & job.scenes.keys()
        own.vectors |= job.vectors
        own.scenes |= job.scenes
        assert all(own.episode(e)[0] in own.vectors and own.episode(e)[1] in own.scenes for e in job.episodes)
        handed_out += job.episodes
    assert handed_out == list(range(size * seeds))


def test_a_large_policy_travels_once_to_each_rank_as_a_mean_and_a_seed():
    recipe = Perturbations(np.zeros(100_000), 0.1, 5, 200, antithetic=True)
    schedule, traffic = Schedule(Batch(200, [1], np.zeros(1), recipe=recipe), 2), 0
    while schedule.unassigned:
        traffic += len(pickle.dumps(schedule.job_for(1)))
    assert traffic < 1.1 * recipe.mean.nbytes
    np.testing.assert_array_equal(recipe[6], -recipe[7])
    np.testing.assert_array_equal(recipe.all_noise()[7], recipe.noise(7))


def test_the_default_timeout_follows_observed_times_and_spares_an_episode_that_keeps_stepping():
    roster = Roster(1)
    (member,) = roster.members
    roster.assign(member, 7, now=0)
    roster.check_for_hangs(500)
    roster.credit(member, Done(range(1), None, 4.0, 4.0, 0), now=500)
    roster.assign(member, 8, now=500)
    roster.hear(member, 8, now=5000, episode_age=4500)
    roster.check_for_hangs(5079)
    with pytest.raises(RankLostError, match="seed 8"):
        roster.check_for_hangs(5081)
