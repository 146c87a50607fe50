import numpy as np
import pytest
from fakes import Sums

from es_controller.core.problem import Batch, Purpose
from es_controller.evaluators.mpi.sharing import Sharing
from es_controller.evaluators.runner import WorkDone


class InSixteens(Sums):
    def episodes_at_once(self, purpose):
        return 16


def job_sizes(episodes, history, aside_seconds=0.0):
    """Of a batch on two ranks, after batches in which they took these seconds for an episode."""
    batch, sharing = Batch(Purpose.TRAINING, 1, {}, range(episodes), np.zeros(0)), Sharing(2)
    for count, seconds in enumerate(np.cumsum(history, axis=0), 1):
        sharing.note(batch, [WorkDone(count * episodes // 2, each * episodes / 2) for each in seconds], aside_seconds)
    schedule = sharing.schedule(batch, InSixteens())
    return [len(numbers) for numbers in iter(schedule.take, range(0))]


def test_rank_0_plays_a_short_batch_alone_unless_one_has_lately_been_slow():
    cheap = [(3e-6, 3e-6)] * 20
    assert job_sizes(320, cheap) == [320]
    assert len(job_sizes(320, [])) > 2 and len(job_sizes(320, [*cheap, (1, 1), cheap[0]])) > 2


def test_even_ranks_get_one_job_each_and_rank_0_less_for_its_other_work():
    assert job_sizes(16000, [(3e-6, 3e-6)] * 20) == [8000, 8000]
    assert job_sizes(16000, [(3e-6, 3e-6)] * 20, aside_seconds=0.0048) == [8800, 7200]


@pytest.mark.parametrize("seconds", [(2e-6, 4e-6), (1e-3, 1e-3)], ids=["uneven", "long"])
def test_otherwise_jobs_shrink_in_whole_groups_and_stay_worth_sending(seconds):
    *sizes, last = job_sizes(16005, [seconds] * 20)
    assert sizes == sorted(sizes, reverse=True) and sizes[0] < 4000 and sum(sizes) + last == 16005
    assert not any(size % 16 for size in sizes) and sizes[-1] * np.mean(seconds) > 5e-4
