"""The contract of the evaluator, on a fake problem. Its ranks run here on threads; launcher/ has real ranks."""

import contextlib
import signal
import threading
import time

import numpy as np
import pytest
from fakes import Idle, MemoryLink, Sums
from helpers import wait_until

from es_controller.core.candidates import Perturbations
from es_controller.core.metrics import RETURN
from es_controller.core.problem import Batch, Purpose
from es_controller.errors import Interrupted, RankLostError, RunError
from es_controller.evaluators.mpi.evaluator import MpiEvaluator
from es_controller.evaluators.mpi.worker import Worker
from es_controller.processes.board import Board

VECTORS = {candidate: np.array([1000.0 * candidate], "f") for candidate in range(20)}
BATCH = Batch(Purpose.TRAINING, 20, VECTORS, [3, 1, 2], np.zeros((2, 0)), observed=4)
every_evaluator = pytest.mark.parametrize("ranks", [1, 3, 17], ids=["mpi-1", "mpi-3", "mpi-in-groups"])


def serve_until_abandoned(worker):
    with contextlib.suppress(RankLostError):
        worker.serve()


@contextlib.contextmanager
def started(ranks, problem, signals=(), **limits):
    """`signals` holds the number of a signal by the rank that has got it."""
    own, *others = MemoryLink.between(ranks)
    workers = [Worker(link, Board(None), lambda rank=link.rank: dict(signals).get(rank, 0)) for link in others]
    for worker in workers:
        threading.Thread(target=serve_until_abandoned, args=[worker], daemon=True).start()
    evaluator = MpiEvaluator(own, Board(None), lambda: dict(signals).get(0, 0))
    try:
        evaluator.start(Idle(problem, **limits), print, give_up=print)
        yield evaluator
    finally:
        evaluator.close()


@every_evaluator
def test_outcomes_come_in_episode_order_batch_after_batch(ranks):
    recipe = Perturbations(np.zeros(2), 1.0, 5, 6, antithetic=True)
    with started(ranks, Sums()) as evaluator:
        for batch in (BATCH, Batch(Purpose.TRAINING, 6, recipe, [9], np.zeros((2, 0))), BATCH):
            outcomes = evaluator.evaluate(batch)
            expected = [
                np.float32(batch.candidates[each][0]) + seed for each in range(batch.size) for seed in batch.seeds
            ]
            assert outcomes.metrics[RETURN].tolist() == expected
        assert list(outcomes.extras.items()) == [(0, 3), (4, 1), (8, 2), (9, 3)]
        episodes = [rank["episodes"] for rank in evaluator.ranks()]
        assert (sum(episodes), len(episodes)) == (126, evaluator.workers) and all(episodes)


@every_evaluator
def test_progress_is_reported_while_a_batch_runs(ranks):
    seen = []
    with started(ranks, Sums()) as evaluator:
        evaluator.evaluate(
            Batch(Purpose.TEST, 20, VECTORS, range(20), np.zeros((2, 0))), lambda *both: seen.append(both)
        )
    assert {total for _, total in seen} == {400}
    assert any(0 < finished < 400 for finished, _ in seen)


@every_evaluator
def test_a_failure_names_its_seed_and_its_cause(ranks):
    with started(ranks, Sums(bad_seed=2)) as evaluator, pytest.raises(RunError, match=r"seed 2: KeyError") as failure:
        evaluator.evaluate(BATCH)
    assert "fakes.py" in failure.value.details


@pytest.mark.parametrize(("ranks", "rank"), [(3, 0), (3, 2), (17, 5), (17, 7)])
def test_a_signal_on_any_rank_interrupts(ranks, rank):
    signals = {}
    with started(ranks, Sums(), signals) as evaluator:
        signals[rank] = signal.SIGTERM
        with pytest.raises(Interrupted, match="SIGTERM"):
            for _ in range(1000):
                evaluator.evaluate(BATCH)
        assert evaluator.close()


def test_the_deadline_interrupts():
    with pytest.raises(Interrupted, match="SIGALRM"), started(1, Sums(), deadline=time.time()) as evaluator:
        for _ in range(1000):
            evaluator.evaluate(BATCH)


@pytest.mark.parametrize(("ranks", "rank"), [(2, 1), (17, 1), (17, 3)], ids=["worker", "leader", "member"])
def test_a_worker_that_hangs_is_named_but_no_seed_that_it_may_have_left_behind(ranks, rank):
    batch = Batch(Purpose.TEST, 1, VECTORS, range(1, ranks + 1), np.zeros((2, 0)))
    with started(ranks, Sums(slow_seed=rank + 1), episode_timeout=0.3) as evaluator:
        with pytest.raises(RankLostError, match=rf"No answer from rank {rank} on \S+ for 0.3s\. It"):
            evaluator.evaluate(batch)
        assert not evaluator.close()


@pytest.mark.parametrize("ranks", [3, 17])
def test_the_others_finish_a_batch_while_rank_0_does_the_callers_work(ranks):
    def until_all_is_done():
        wait_until(lambda: sum(rank["episodes"] for rank in evaluator.ranks()) == BATCH.episodes)

    with started(ranks, Sums()) as evaluator:
        assert len(evaluator.evaluate(BATCH, meanwhile=until_all_is_done).table) == BATCH.episodes
        assert evaluator.ranks()[0]["episodes"] == 0
