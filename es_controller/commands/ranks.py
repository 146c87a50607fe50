"""Running a workload that needs no run folder, on the user's ranks or on forked ones."""

from es_controller.config.settings import LaunchSettings
from es_controller.core.events import Ending
from es_controller.evaluators.workload import Workload
from es_controller.launcher import resources
from es_controller.launcher.joined import JoinedJob
from es_controller.launcher.signals import StopRequest
from es_controller.launcher.supervisor import Supervisor, plan_launch
from es_controller.ui.console import Console


def run_on_ranks(
    workload: Workload, joined: JoinedJob | None, workers: int | str, episodes: int, console: Console, stop: StopRequest
) -> Ending:
    """`episodes` is how many can run at the same time."""
    try:
        if joined:
            return joined.run(workload, console)
        launch = plan_launch(LaunchSettings(workers), resources.Demand(episodes))
        if workers not in ("auto", launch.workers):
            console.say(f"Workers: {launch.workers}, {launch.reason.removesuffix('; --oversubscribe lifts this')}")
        return Supervisor(launch, console, stop).run(workload)
    finally:
        console.end_status()
