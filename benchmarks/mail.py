"""For mpirun: prints rank 0's messages in a generation of sleeping episodes, and the CPU seconds that they take."""

import json
import time

import numpy as np

from es_controller.core.candidates import Perturbations
from es_controller.core.metrics import EPISODE_METRICS
from es_controller.core.problem import Batch, Outcomes, Problem, Purpose
from es_controller.core.search_space import SearchSpace
from es_controller.evaluators.mpi.dispatcher import Dispatcher
from es_controller.evaluators.mpi.evaluator import MpiEvaluator
from es_controller.evaluators.mpi.link import MpiLink
from es_controller.evaluators.mpi.worker import Worker
from es_controller.evaluators.workload import Workload
from es_controller.processes.board import Board

EPISODES_A_RANK, GENERATIONS = 64, 5


class Sleeping(Problem, Workload):
    episode_timeout = deadline = None
    problem = property(lambda self: self)

    def prepare(self): ...

    def run(self, job, watcher):
        for number in job.numbers:
            watcher.episode_begins(number)
            time.sleep(0.002 + 0.018 * (hash((number, job.batch.generation)) % 1000) / 1000)
        return Outcomes(EPISODE_METRICS, np.zeros((len(job.numbers), len(EPISODE_METRICS))), {})


class CountingLink(MpiLink):
    messages, seconds = 0, 0.0

    def send(self, rank, message):
        self.messages += 1
        super().send(rank, message)

    def receive(self):
        arrived = super().receive()
        self.messages += len(arrived)
        return arrived


def timed(method):
    """It counts a call's CPU time if it moved a message."""

    def call(*arguments):
        before, began = link.messages, time.thread_time()
        method(*arguments)
        link.seconds += (time.thread_time() - began) * (link.messages > before)

    return call


link = CountingLink()
if link.rank:
    Worker(link, Board(None), lambda: 0).serve()
else:
    Dispatcher.receive, Dispatcher.supply_all = timed(Dispatcher.receive), timed(Dispatcher.supply_all)
    evaluator = MpiEvaluator(link, Board(None), lambda: 0)
    evaluator.start(Sleeping(), print, print)
    space = SearchSpace(np.ones(4163), np.arange(4163, dtype=np.int32) // 2)  # car_racing's size
    recipe = Perturbations(np.zeros(space.size), np.ones(space.size), 0, link.size, True, space)
    for generation in range(-1, GENERATIONS):
        if not generation:  # after one to warm up
            link.messages, link.seconds = 0, 0.0
        normaliser = np.zeros((2, 256), "f")
        evaluator.evaluate(Batch(Purpose.TRAINING, link.size, recipe, range(EPISODES_A_RANK), normaliser, generation))
    print(json.dumps([link.messages / GENERATIONS, link.seconds / GENERATIONS]), flush=True)
    evaluator.close()
link.finish()
