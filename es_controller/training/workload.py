"""Training, in the form that travels to rank 0."""

from typing import Any

from es_controller.core.evaluator import Evaluator
from es_controller.core.events import Listener
from es_controller.evaluators.workload import Workload
from es_controller.store.run_folder import RunFolder
from es_controller.training.minimizing.minimizer import Minimizer
from es_controller.training.plan import Plan
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.racing.racer import Racer
from es_controller.training.self_play.league import SelfPlay, SelfPlayRace
from es_controller.training.trainer import Trainer


def trainer_for(plan: Plan) -> type[Trainer]:
    if plan.goal.has_members:
        from es_controller.training.exploring.explorer import Explorer  # with numba, which `minimize` can do without

        return Explorer
    if plan.settings.match.self_play:
        return SelfPlayRace if plan.settings.search.adapt else SelfPlay
    return Minimizer if not isinstance(plan, PolicyPlan) else Racer if plan.settings.search.adapt else Trainer


class Training(Workload):
    def __init__(self, plan: Plan, folder: RunFolder, deadline: float | None, calls_back: bool) -> None:
        self.problem, self.deadline = plan.problem(), deadline
        self.episode_timeout = plan.settings.launch.episode_timeout
        self._plan, self._folder, self._calls_back = plan, folder, calls_back
        self._trainer: Trainer | None = None

    def run(self, evaluator: Evaluator, listener: Listener, restarts: int) -> dict[str, Any]:
        kind = trainer_for(self._plan)
        self._trainer = kind(self._plan, self._folder, evaluator, listener, restarts + self._plan.restarts)
        return self._trainer.train(self._calls_back)

    def save_after(self, trouble: BaseException) -> dict[str, Any] | None:
        return self._trainer.save_after(trouble) if self._trainer else None
