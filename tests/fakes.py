"""Small stand-ins for the neighbours of the evaluator and the trainer."""

import collections
import pickle
import time

import numpy as np

from es_controller.core.metrics import EPISODE_METRICS, RETURN
from es_controller.core.problem import Outcomes, Problem
from es_controller.evaluators.workload import Workload


class Sums(Problem):
    """An episode's return is its seed plus its first parameter. It raises on `bad_seed` and stalls on `slow_seed`."""

    def __init__(self, bad_seed=None, slow_seed=None):
        self.bad_seed, self.slow_seed = bad_seed, slow_seed

    def prepare(self):
        self.prepared = True

    def run(self, job, watcher):
        assert self.prepared
        outcomes = Outcomes((RETURN,), np.zeros((len(job.numbers), 1)), {})
        for row, episode in enumerate(job):
            watcher.episode_begins(episode.seed)
            if episode.seed == self.bad_seed:
                raise KeyError("no such track")
            time.sleep(2 if episode.seed == self.slow_seed else 0.001)
            outcomes.table[row] = episode.seed + episode.params[0]
            if episode.observed:
                outcomes.extras[episode.number] = episode.seed
        return outcomes


class Idle(Workload):
    def __init__(self, problem, episode_timeout=None, deadline=None):
        self.problem, self.episode_timeout, self.deadline = problem, episode_timeout, deadline

    def run(self, evaluator, listener, restarts):
        raise NotImplementedError("the tests call the evaluator themselves")


class MemoryLink:
    """A rank's end of a network within one process. Messages are pickled, as MPI's are."""

    def __init__(self, rank, mailboxes):
        self.rank, self.size, self._mailboxes = rank, len(mailboxes), mailboxes

    @classmethod
    def between(cls, ranks):
        mailboxes = [collections.deque() for _ in range(ranks)]
        return [cls(rank, mailboxes) for rank in range(ranks)]

    def send(self, rank, message):
        self._mailboxes[rank].append((self.rank, pickle.dumps(message)))

    def receive(self):
        mailbox = self._mailboxes[self.rank]
        letters = [mailbox.popleft() for _ in range(len(mailbox))]
        return [(sender, pickle.loads(content)) for sender, content in letters]


class ScriptedEvaluator:
    """It runs no episode: `returns(batch, params, seed)` says what each earns. It keeps the batches that it got."""

    workers = 1

    def __init__(self, returns):
        self._returns, self.batches = returns, []

    def evaluate(self, batch, on_progress=None, meanwhile=None):
        self.batches.append(batch)
        earned = [
            self._returns(batch, batch.candidates[each], seed) for each in range(batch.size) for seed in batch.seeds
        ]
        return Outcomes(EPISODE_METRICS, np.array([[value, 1, 0, 0, value, value < 0] for value in earned], float), {})

    def ranks(self):
        return []
