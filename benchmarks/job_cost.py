"""Prints rank 0's seconds for one job: cutting it, sending it through MPI, and taking in the answer."""

import time

import numpy as np

from es_controller.candidates import Perturbations
from es_controller.pool.messages import Done
from es_controller.pool.mpi_link import MpiLink
from es_controller.pool.schedule import Schedule
from es_controller.tasks.base import COLUMNS, Batch, Outcomes

link = MpiLink()
recipe = Perturbations(np.zeros(4163), np.ones(4163), 0, 256, True)  # car_racing's size
schedule = Schedule(Batch(256, range(64), np.zeros((2, 256), "f"), recipe=recipe), 256)
jobs, began = 0, time.process_time()
while schedule.unassigned:
    job = schedule.job_for(jobs % 256)
    link.send(0, job)
    link.send(0, Done(job.episodes, Outcomes(np.zeros((len(job.episodes), COLUMNS)), {}), 0, 0, 0))
    arrived = []
    while len(arrived) < 2:
        arrived += link.receive()
    schedule.record(arrived[1][1])
    jobs += 1
print((time.process_time() - began) / jobs / 2)  # this process did the worker's half too
link.finish()
