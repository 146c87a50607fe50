"""Ranks that stay up for a `Scorer`. A thread supervises them, as the user's own code has the main one."""

import contextlib
import queue
import signal
import threading
from collections.abc import Iterator
from typing import Any

from es_controller.commands.train import launch_for
from es_controller.core.events import Ending
from es_controller.core.problem import Batch, Outcomes, Purpose
from es_controller.errors import RunError
from es_controller.launcher import resources
from es_controller.launcher.joined import joining
from es_controller.launcher.signals import StopRequest
from es_controller.launcher.supervisor import Supervisor
from es_controller.problems.episodes import EpisodeProblem
from es_controller.training.planning import make_plan
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.request import Request
from es_controller.training.serving import Serving
from es_controller.ui.console import Console


class Service:
    def __init__(self, plan: PolicyPlan, stop: StopRequest) -> None:
        self.plan, self._stop = plan, stop
        self._batches: queue.SimpleQueue[Batch | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._under_way: Batch | None = None
        self._is_over = False

    def play(self, batch: Batch) -> Outcomes:
        """Without the aids of training."""
        if self._is_over:
            raise RunError("This Scorer has stopped after a failure or an interruption. Make a new one.")
        self._batches.put(batch)
        return self.await_answer()

    def await_answer(self) -> Any:
        try:
            if isinstance(answer := self._answers.get(), Ending):
                answer.raise_error()
                raise RunError(f"The workers have stopped, after {signal.Signals(answer.signal_number).name}.")
        except BaseException:
            self._is_over = True
            self._stop.note(signal.SIGINT)
            raise
        return answer

    def exchange(self, outcomes: Any) -> Any:
        """After a relaunch, the batch that was under way goes out again."""
        if outcomes is not None or self._under_way is None:
            self._answers.put(outcomes)
            self._under_way = self._batches.get()
        return self._under_way

    def supervise(self, run: Any) -> None:
        try:
            self._answers.put(run())
        except Exception as error:
            self._answers.put(Ending.after(error))

    def dismiss(self) -> None:
        self._batches.put(None)


@contextlib.contextmanager
def serving(flags: dict[str, Any]) -> Iterator[Service | None]:
    """Under the user's mpirun, every rank but 0 serves, and gets None when that is over."""
    with joining(stop := StopRequest()) as joined:
        if joined and not joined.leads:
            yield None
            return
        plan = make_plan(Request.read(flags), None, resources.free_memory)
        service, console, launch = Service(plan, stop), Console(quiet=True), launch_for(plan, joined)
        for warning in plan.warnings:
            console.warn(warning)
        console.call_back = service.exchange
        problem = EpisodeProblem(plan.architecture, {Purpose.VALIDATION: plan.venues[Purpose.VALIDATION]})
        workload = Serving(problem, plan.settings.launch.episode_timeout)

        def run() -> Ending:
            return joined.run(workload, console) if joined else Supervisor(launch, console, stop).run(workload)

        (thread := threading.Thread(target=service.supervise, args=[run], daemon=True)).start()
        try:
            service.await_answer()
            yield service
        finally:
            service.dismiss()
            thread.join()
