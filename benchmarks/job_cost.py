"""Prints rank 0's seconds for one job: cutting it, sending it through MPI, and taking in the answer."""

import time

import numpy as np

from es_controller.core.candidates import Perturbations
from es_controller.core.problem import FIRST_INFO, Batch, Outcomes, Purpose
from es_controller.evaluators.mpi.link import MpiLink
from es_controller.evaluators.mpi.schedule import Schedule
from es_controller.evaluators.runner import Done

link = MpiLink()
recipe = Perturbations(np.zeros(4163), np.ones(4163), 0, 256, True)  # car_racing's size
schedule = Schedule(Batch(Purpose.TRAINING, 256, recipe, range(64), np.zeros((2, 256), "f")), 256)
jobs, began = 0, time.process_time()
while schedule.unassigned:
    job = schedule.order_for(jobs % 256)
    link.send(0, job)
    link.send(0, Done(job.numbers, Outcomes(np.zeros((len(job.numbers), FIRST_INFO)), {}), 0, 0, 0))
    arrived = []
    while len(arrived) < 2:
        arrived += link.receive()
    schedule.record(arrived[1][1])
    jobs += 1
print((time.process_time() - began) / jobs / 2)  # this process did the worker's half too
link.finish()
