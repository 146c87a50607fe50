"""One `es-train` from start to end, on forked ranks or on those of the user's launcher."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from es_controller.commands.callback import Callback
from es_controller.config.files import as_toml
from es_controller.core.events import Ending
from es_controller.errors import AnotherProblemError, RunError, UsageError
from es_controller.launcher import resources, scheduler
from es_controller.launcher.joined import JoinedJob, joining
from es_controller.launcher.signals import StopRequest
from es_controller.launcher.supervisor import Launch, Supervisor, plan_launch
from es_controller.reports.advice import advise
from es_controller.reports.stored_run import StoredRun
from es_controller.search.scores import unmet_by_run
from es_controller.store.atomic import write_atomically
from es_controller.store.lock import hold_lock
from es_controller.store.records import write_signatures
from es_controller.store.run_folder import RunFolder, default_folder
from es_controller.support.code import Code
from es_controller.training import narration
from es_controller.training.compiling_ahead import with_a_spare_core
from es_controller.training.minimizing import narration as minimizing_narration
from es_controller.training.plan import Plan
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.request import Request
from es_controller.training.search_checks import idle_workers
from es_controller.training.workload import Training
from es_controller.training.writer import summarise
from es_controller.ui.console import Console
from es_controller.zoo.registry import preset_in


def _plan_a_policy(request: Request, earlier: RunFolder | None, free_memory: Callable[[], int]) -> Plan:
    from es_controller.training import planning  # with numba, which `minimize` can do without

    return planning.make_plan(request, earlier, free_memory)


def run_training(
    raw: dict[str, Any],
    stop: StopRequest,
    console_type: Callable[..., Console] = Console,
    callback: Callback | None = None,
    make_plan: Callable[[Request, RunFolder | None, Callable[[], int]], Plan] = _plan_a_policy,
    join: Callable[[StopRequest], contextlib.AbstractContextManager[JoinedJob | None]] = joining,
) -> tuple[Path | None, Ending]:
    """Returns the run folder, which is None after a dry run and on a launcher's other ranks."""
    with join(stop) as joined, contextlib.ExitStack() as held:
        if joined and not joined.leads:
            return None, Ending()
        if resources.usable_cores() > 1:
            held.enter_context(with_a_spare_core())
        request = Request.read(raw)
        given = request.given
        folder = _choose_folder(request)
        # A run that exists is locked before it is read; a new one only once its input has proved good.
        exists = folder.holds_a_run()
        lock = held.enter_context(_locked(folder)) if exists and not given.get("dry_run") else None
        if exists and not given.get("resume"):
            raise UsageError(f"{folder.path} already holds a run. Continue it with --resume, or choose another --out.")
        source = _earlier_run(given["init_opt"]) if given.get("init_opt") and not exists else None
        with stop.abruptly():
            try:
                plan = make_plan(request, folder if exists else source, resources.free_memory)
            except AnotherProblemError:
                if "out" in given or source:
                    raise
                request = dataclasses.replace(request, flags=request.flags | {"resume": False})
                folder, lock, plan = _choose_folder(request), None, make_plan(request, None, resources.free_memory)
            launch = launch_for(plan, joined)

        console = console_type(quiet=given.get("quiet", False) and not given.get("dry_run"))
        if not given.get("dry_run"):
            if lock is None:
                folder = _choose_folder(request, claim=True)
                lock = held.enter_context(_locked(folder))
                if folder.holds_a_run():
                    raise UsageError(f"Another trainer has just used {folder.path}. Choose another --out.")
            _prepare(folder, plan, source)
            held.enter_context(console.logging_to(folder.log))
        teller: Any = narration if isinstance(plan, PolicyPlan) else minimizing_narration
        for line in (*teller.opening(plan, folder, f"{launch.workers}, {launch.reason}"), *launch.notes, *plan.notes):
            console.say(line)
        for warning in (*plan.warnings, *idle_workers(plan, launch.workers)):
            console.warn(warning)
        if lock is None:
            return None, Ending()

        home, owned = os.getcwd(), RunFolder(folder.path.absolute(), owner=folder.lock.read_text())
        workload = Training(plan, owned, scheduler.allocation_deadline(), calls_back=bool(callback))
        console.call_back = callback or console.call_back
        team = joined or Supervisor(launch, console, stop)

        def conclude(ending: Ending) -> None:
            os.chdir(home)  # under the user's mpirun, their environment has run in this process
            console.end_status()
            ending.result = ending.result or _summary_from_disk(plan, owned, ending, team)
            ending.error = (callback and callback.failure) or ending.error
            finished = not ending.error and not ending.signal_number
            advice = _review(owned, console) if finished and isinstance(plan, PolicyPlan) else []
            for line in teller.closing(plan, folder, ending, ending.result, advice):
                console.say(line)
            if finished and given.get("quiet") and (unmet := unmet_by_run(ending.result)):
                console.warn(f"NOT MET: {unmet}")
            console.log("\n".join(filter(None, [ending.details, ending.error and f"error: {ending.error}"])))

        if isinstance(team, JoinedJob):
            team.on_stuck = conclude
            ending = team.run(workload, console)
        else:
            ending = team.run(workload, [lock])
        conclude(ending)
        return folder.path, ending


def _choose_folder(request: Request, claim: bool = False) -> RunFolder:
    given = request.given
    if "out" in given:
        return RunFolder(Path(given["out"]))
    if "task" not in given:
        raise UsageError("Name a task, such as: es-train car_racing")
    if given.get("resume"):  # a run may have begun before its task had a preset, and so under its id
        by_id = RunFolder(default_folder(name_for_a_folder(given | {"no_preset": True}), latest=True))
        is_such = by_id.config.exists() and not by_id.read_settings().get("no_preset")
        if is_such and not default_folder(name_for_a_folder(given), latest=True).exists():
            return by_id
    return RunFolder(default_folder(name_for_a_folder(given), given.get("resume", False), claim))


def name_for_a_folder(settings: dict[str, Any]) -> str:
    name = preset_in(settings).name
    return name.short if isinstance(name, Code) and not name.is_object else name


@contextlib.contextmanager
def _locked(folder: RunFolder) -> Iterator[int]:
    with contextlib.ExitStack() as held:
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            lock = held.enter_context(hold_lock(folder.lock))
        except OSError as error:
            raise UsageError(f"Cannot use {folder.path} as the run folder: {error.strerror}.") from None
        yield lock


def _earlier_run(name: str) -> RunFolder:
    folder = RunFolder(Path(name))
    if folder.path.suffix in (".pk", ".pkl", ".pickle"):
        from es_controller.formats.policy_file import read_policy

        read_policy(name)  # refuses it, with the way to import the controller
    if not folder.holds_a_run():
        raise UsageError(f"--init_opt takes a run folder, and {name} is none. For a policy file, use --init.")
    return folder


def launch_for(plan: Plan, joined: JoinedJob | None) -> Launch:
    asked = plan.settings.launch
    if joined:
        ignored = asked.workers not in ("auto", joined.workers) or asked.hostfile or asked.mpi_arg
        remark = "; launch flags have no effect" if ignored else ""
        return Launch(joined.workers, f"started by {joined.launcher}{remark}")
    episodes = plan.settings.optimizer.population * plan.settings.episodes.episodes
    return plan_launch(asked, resources.Demand(episodes, plan.worker_memory, plan.search_memory))


def _prepare(folder: RunFolder, plan: Plan, source: RunFolder | None) -> None:
    if source or plan.resumed_at is None:
        plan.keep_with_run(folder)
    if source and (checkpoint := source.read_checkpoint()):
        if source.history.exists():
            write_atomically(folder.history, source.history.read_bytes())
        folder.write_checkpoint(checkpoint)
        if source.best.exists():
            write_atomically(folder.best, source.best.read_bytes())
    write_signatures(folder.path, plan.signatures)
    write_atomically(folder.config, as_toml(plan.settings).encode())
    folder.summary.unlink(missing_ok=True)
    folder.curve.unlink(missing_ok=True)


def _review(folder: RunFolder, console: Console) -> list[str]:
    """Draw a finished run's curve, and return the advice. The run is a success even where this fails."""
    from es_controller.reports.curve_picture import curve_png

    try:
        folder.check_ownership()
        run = StoredRun.read(folder)
        write_atomically(folder.curve, curve_png(run))
    except (UsageError, RunError) as error:
        console.say(f"No curve: {error}")
        return []
    return advise(run)


def _summary_from_disk(plan: Plan, folder: RunFolder, ending: Ending, team: JoinedJob | Supervisor) -> dict[str, Any]:
    """For when rank 0 could not write one."""
    reason = "interrupted" if ending.signal_number else "failed"
    checkpoint = None
    with contextlib.suppress(UsageError):
        checkpoint = folder.read_checkpoint()
    population, restarts = plan.settings.optimizer.population, plan.restarts + team.restarts
    summary = summarise(population, checkpoint, reason, restarts, team.workers, error=ending.error)
    if best := plan.read_best(folder):
        summary["best_eval_return"] = best.eval_return
    with contextlib.suppress(RunError):  # the first failure is the one to report
        folder.write_summary(summary)
    return summary
