"""This process as one of the jobs on a sweep: alone, a rank of the user's launcher, or a task of a Slurm array."""

import atexit
import os
from collections.abc import Sequence
from typing import Any

from es_controller.config.settings import LaunchSettings
from es_controller.launcher import ranks, resources
from es_controller.launcher.mpirun import find_mpirun
from es_controller.launcher.scheduler import placement
from es_controller.launcher.supervisor import plan_launch
from es_controller.sweeps.scheduler import Capacity
from es_controller.training.plan import Plan


class Job:
    def __init__(self) -> None:
        self._place = place = placement()
        self._link = ranks.connect(place, print) if place and place.size != 1 else None
        if self._link:
            atexit.register(self._link.finish)
        self._rank, self._ranks = (self._link.rank, self._link.size) if self._link else (0, 1)
        self.leads = self._rank == 0
        count, number = (os.environ.get(f"SLURM_ARRAY_TASK_{name}", "") for name in ("COUNT", "ID"))
        self._tasks, self._task = (max(int(count), 1), int(number)) if count.isdigit() and number.isdigit() else (1, 0)

    def share(self, value: Any) -> Any:
        """Every rank gets that of rank 0."""
        return self._link.broadcast(value) if self._link else value

    @property
    def count(self) -> int:
        """Of the jobs that were started together."""
        return self._tasks * self._ranks

    def guess_at_workers(self, asked: LaunchSettings, runs: int) -> int:
        """Before the runs are known to fit into memory, so only a few."""
        if self._place or asked.hostfile:
            return 1
        return min(resources.choose_workers(asked.workers, asked.oversubscribe, resources.Demand(runs))[0], 4)

    def capacity(self, asked: LaunchSettings, plans: Sequence[Plan]) -> tuple[Capacity, str]:
        """With the workers and the reason for them, as the plan says it."""
        flags = {name: value for name, value in vars(asked).items() if value and name != "workers"}
        if self._place:
            alone = {name: value for name, value in flags.items() if name == "episode_timeout"}
            workers = f"{self._ranks}, started by {self._place.launcher}, a run on each"
            return Capacity(1, alone, may_widen=False), workers
        memory = max(plan.worker_memory + plan.search_memory for plan in plans)
        demand = resources.Demand(10**9, memory)
        if asked.hostfile:
            launch = plan_launch(asked, demand)
            workers = f"{launch.workers}, {launch.reason}, on one run at a time"
            return Capacity(launch.workers, flags, on_hosts=True), workers
        slots, reason = resources.choose_workers(asked.workers, asked.oversubscribe, demand)
        # More workers would do more generations in the same time, and the runs would no longer compare.
        may_widen = not any(plan.settings.stop.max_time for plan in plans) and find_mpirun() is not None
        return Capacity(slots, flags, may_widen=may_widen), f"{slots}, {reason}"

    @property
    def offset(self) -> float:
        return (self._task % self._tasks * self._ranks + self._rank) / self.count

    @property
    def stays(self) -> bool:
        """A task of an array gives its CPUs back as soon as it has nothing to do."""
        return self.leads and self._tasks == 1
