import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from es_controller.core.candidates import Perturbations
from es_controller.core.problem import Batch, Purpose
from es_controller.errors import RankLostError
from es_controller.evaluators.mpi.groups import groups_among
from es_controller.evaluators.mpi.roster import Roster
from es_controller.evaluators.mpi.schedule import Schedule
from es_controller.evaluators.runner import Done


@given(st.integers(1, 30), st.integers(1, 9), st.integers(1, 12), st.randoms(), st.booleans())
def test_every_episode_goes_out_once_with_what_it_needs_and_nothing_twice(size, seeds, ranks, rng, as_a_matrix):
    vectors = np.arange(1.0, size + 1)[:, None]
    batch = Batch(
        Purpose.TRAINING, size, vectors if as_a_matrix else dict(enumerate(vectors)), range(seeds), np.zeros(1)
    )
    schedule, last_jobs, handed_out, sent = Schedule.of_all(batch, ranks), {}, [], []
    while schedule.unassigned:
        order = schedule.order_for(rank := rng.randrange(ranks), rng.randint(1, ranks))
        assert (order.outline is None) == (rank in last_jobs)
        assert not (order.outline and order.outline.candidates)
        sent += [] if order.vectors is None else [(rank, value) for (value,) in order.vectors]
        last_jobs[rank] = job = order.as_job(last_jobs.get(rank))
        assert all(episode.params.tolist() == [episode.number // seeds + 1] for episode in job)
        handed_out += job.numbers
    assert handed_out == list(range(size * seeds)) and len(sent) == len(set(sent))


def test_a_large_policy_travels_once_to_each_rank_as_a_mean_and_a_seed():
    recipe = Perturbations(np.zeros(100_000), 0.1, 5, 200, antithetic=True)
    schedule, traffic = Schedule.of_all(Batch(Purpose.TRAINING, 200, recipe, [1], np.zeros(1)), 2), 0
    while schedule.unassigned:
        traffic += len(pickle.dumps(schedule.order_for(1)))
    assert traffic < 1.1 * recipe.mean.nbytes
    np.testing.assert_array_equal(recipe[6], -recipe[7])
    np.testing.assert_array_equal(recipe.all_noise()[7], recipe.noise(range(7, 8))[0])


@given(st.integers(1, 5000))
def test_every_rank_is_in_one_group_and_rank_0_has_few_to_talk_to(ranks):
    groups = groups_among(ranks)
    assert [rank for group in groups for rank in group] == list(range(1, ranks))
    assert len(groups) <= max(15, ranks**0.5 + 1) and all(len(group) <= ranks**0.5 + 2 for group in groups)


def test_the_default_timeout_follows_observed_times_and_spares_an_episode_that_keeps_stepping():
    roster = Roster(range(1), [])
    member = roster.own
    roster.assign(member, 7, 1, now=0)
    roster.check_for_hangs(500)
    roster.credit(member, Done(range(1), None, 4.0, 4.0, 0), now=500)
    roster.assign(member, 8, 1, now=500)
    roster.hear(member, 8, now=5000, episode_age=4500)
    roster.check_for_hangs(5079)
    with pytest.raises(RankLostError, match="seed 8"):
        roster.check_for_hangs(5081)
