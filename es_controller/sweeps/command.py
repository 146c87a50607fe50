"""One `es-sweep` from start to end."""

import dataclasses
import importlib.util
from pathlib import Path
from typing import Any, NamedTuple

from es_controller.commands.train import name_for_a_folder
from es_controller.config.axes import read_axes
from es_controller.config.settings import LaunchSettings
from es_controller.errors import UsageError, install_hint
from es_controller.launcher import resources
from es_controller.launcher.signals import StopRequest
from es_controller.reports.comparison import label_of
from es_controller.store.atomic import write_atomically
from es_controller.store.records import encode_record, read_signatures, write_signatures
from es_controller.store.run_folder import RunFolder, default_folder
from es_controller.support.trust import check_trust, signatures_of
from es_controller.support.units import counted
from es_controller.sweeps import narration
from es_controller.sweeps.design import Design
from es_controller.sweeps.folder import SWEEP_VERSION, SweepFolder
from es_controller.sweeps.jobs import Job
from es_controller.sweeps.meter import SweepMeter
from es_controller.sweeps.pool import WorkerPool, worker_pool
from es_controller.sweeps.results import Results
from es_controller.sweeps.resuming import check_resume
from es_controller.sweeps.run_list import RunList
from es_controller.sweeps.scheduler import Capacity, Scheduler
from es_controller.sweeps.tuning import run_list_for
from es_controller.training.planning import make_plan
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.request import Request
from es_controller.training.task_checks import TaskChecks
from es_controller.ui.console import Console


class Asked(NamedTuple):
    flags: dict[str, Any]  # those of es-train
    seeds: Any
    vary: Any
    trials: Any


class _Start(NamedTuple):
    """What rank 0 has checked and decided."""

    run_list: RunList
    capacity: Capacity
    warnings: set[str]  # that have been shown


def run_sweep(asked: Asked, stop: StopRequest) -> tuple[SweepFolder, Results] | None:
    """None after a dry run, and on a launcher's other ranks."""
    job, start = Job(), None
    with worker_pool() as pool:
        try:
            if job.leads:
                request = Request.read(asked.flags)
                console = Console(quiet=request.given.get("quiet", False) and not request.given.get("dry_run"))
                start = _prepare(request, asked, job, pool, console, stop)
            else:
                console = Console(quiet=True)
        finally:
            start = job.share(start)
        if not start:
            return None
        run_list, capacity = start.run_list, dataclasses.replace(start.capacity, offset=job.offset, stays=job.stays)
        try:
            Scheduler(run_list, capacity, pool, SweepMeter(run_list, console, start.warnings, job.leads), stop).run()
        finally:
            console.end_status()
    if not job.leads:
        return None
    unfinished = run_list.design.run_count - len(run_list.ledger.settled)
    with run_list.folder.taking_turns():
        if not any(run_list.unsettled()) and not run_list.has_more_to_come():
            unfinished = 0
        results = Results(run_list)
        results.write_tables()
        if not unfinished:
            results.write_report()
    for line in narration.closing(run_list, results, unfinished, bool(stop())):
        console.say(line)
    return run_list.folder, results


def _prepare(
    request: Request, asked: Asked, job: Job, pool: WorkerPool, console: Console, stop: StopRequest
) -> _Start | None:
    given = request.given
    folder, launch, is_dry = _choose_folder(request), LaunchSettings.of(given), given.get("dry_run", False)
    design, stored = _design_in(folder, request, asked)
    if design.trials and importlib.util.find_spec("optuna") is None:
        raise UsageError(f"--trials needs the optuna package. {install_hint('tune')}")
    if not is_dry:
        pool.warm_up(job.guess_at_workers(launch, design.run_count))
    with stop.abruptly():
        plans = _plan_each_setting(design, request.trust)
        if design.trials and any(plan.settings.match.self_play for plan in plans):
            raise UsageError("--trials compares validations, but a rating of self-play means nothing outside its run.")
        capacity, workers = job.capacity(launch, plans)
        capacity = dataclasses.replace(capacity, launch_flags={**capacity.launch_flags, "trust": request.trust})
        changed = {name: each for name, each in design.flags.items() if not stored or stored.flags.get(name) != each}
        check_resume(run_list_for(design, folder), plans, changed, is_described=bool(stored))
    if not is_dry:
        folder = _choose_folder(request, claim=True)
        with folder.taking_turns():
            design, stored = _design_in(folder, request, asked)  # another job may have begun it since
            design = design if stored else design.typed_like(plans[0].findings.defaults)
            write_signatures(folder.path, signatures_of(design.uses))
            write_atomically(folder.design, encode_record(design.as_stored(), SWEEP_VERSION))

    run_list = run_list_for(design, folder, job.count * capacity.slots)
    notes = dict.fromkeys(note for plan in plans for note in plan.notes)
    listing = narration.listing(run_list) if is_dry else []
    for line in (*narration.opening(run_list, plans, workers), *notes, *listing):
        console.say(line)
    warnings = dict.fromkeys([*(warning for plan in plans for warning in plan.warnings), *_doubts(design, job)])
    for warning in warnings:
        console.warn(warning)
    return None if is_dry else _Start(run_list, capacity, set(warnings))


def _choose_folder(request: Request, claim: bool = False) -> SweepFolder:
    given = request.given
    if "out" in given:
        return SweepFolder(Path(given["out"]))
    name = f"{name_for_a_folder(given)}-sweep" if "task" in given else "sweep"
    return SweepFolder(default_folder(name, given.get("resume", False), claim))


def _design_in(folder: SweepFolder, request: Request, asked: Asked) -> tuple[Design, Design | None]:
    """What is to run, and what was stored."""
    if RunFolder(folder.path).holds_a_run():
        raise UsageError(f"{folder.path} holds a single run, not a sweep. Choose another --out.")
    stored = folder.read_design()
    if stored and not request.given.get("resume"):
        raise UsageError(f"{folder.path} already holds a sweep. Continue it with --resume, or choose another --out.")
    if not stored and not request.given.get("resume") and (inner := next(folder.path.glob("*/config.toml"), None)):
        raise UsageError(f"{folder.path} holds runs of no sweep, such as {inner.parent}. Choose another --out.")
    design = Design.asked_for(request, asked.seeds, asked.vary, asked.trials, stored)
    if stored:
        given = Design(request.settings, read_axes(asked.vary) if asked.vary else {}, (), None, 0)
        unnamed = [use for use in stored.uses if use.name not in {each.name for each in given.uses}]
        still_used = [use for use in unnamed if use.name in {each.name for each in design.uses}]
        check_trust(folder.path, still_used, read_signatures(folder.path), request.trust)
    return design, stored


def _plan_each_setting(design: Design, trust: bool) -> list[PolicyPlan]:
    """So that a setting that cannot work is refused now, and not hours later."""
    checks, free_memory, plans = TaskChecks(), resources.free_memory(), []
    for varied in design.to_check():
        try:
            request = Request.read(design.flags_for(varied) | {"trust": trust})
            plans.append(make_plan(request, None, lambda: free_memory, checks))
        except UsageError as error:
            raise UsageError(f"With {label_of(varied)}: {error}" if varied else str(error)) from None
    return list(plans)


def _doubts(design: Design, job: Job) -> list[str]:
    doubts = []
    if job.count > design.run_count:
        doubts.append(f"There are {job.count} jobs for {counted(design.run_count, 'run')}, so some will be idle.")
    return doubts
