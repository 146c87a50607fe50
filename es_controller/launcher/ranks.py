"""What a rank does, whoever started it: connect, then lead or serve."""

import contextlib
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from es_controller.config.options import startup_timeout
from es_controller.core.events import Ending, Listener
from es_controller.errors import EXIT_FAILED, Interrupted, RunError, UsageError
from es_controller.evaluators.mpi.evaluator import MpiEvaluator
from es_controller.evaluators.workload import Workload
from es_controller.launcher.mpirun import HOW_TO_INSTALL
from es_controller.launcher.scheduler import Placement

if TYPE_CHECKING:
    from es_controller.evaluators.mpi.link import MpiLink

_MENTION_WAIT_AFTER = 15.0


def connect(place: Placement, say: Callable[[str], None]) -> "MpiLink":
    """Join the other ranks, and make sure that MPI sees as many as the launcher started."""
    host = socket.gethostname()
    try:
        from es_controller.evaluators.mpi import link as mpi_link
    except (ImportError, RuntimeError, OSError) as error:
        cause = str(error).splitlines()[0]
        raise UsageError(
            f"MPI cannot be loaded on {host} ({cause}). More than one worker needs it: {HOW_TO_INSTALL}"
        ) from None
    library = mpi_link.library_name()
    started = f"{place.size} ranks" if place.size else "this process"
    mismatch = f"{place.launcher} started {started} on {host}, but does not match the MPI library ({library})"
    remedy = (
        "Use srun --mpi=pmix for Open MPI or --mpi=pmi2 for MPICH, start with the library's own mpirun, or set "
        "MPI4PY_LIBMPI to the launcher's library. es-doctor shows what is installed."
    )
    if place.launcher.startswith("Open MPI") and not library.startswith("Open MPI"):
        raise UsageError(f"{mismatch}. {remedy}")

    connected = threading.Event()
    threading.Thread(target=_await_connection, args=(place, connected, say), daemon=True).start()
    hangup = signal.getsignal(signal.SIGHUP)
    link = mpi_link.MpiLink()
    connected.set()
    with contextlib.suppress(ValueError, TypeError):
        signal.signal(signal.SIGHUP, hangup)  # MPI's libraries take it over
    if place.size is None and link.size == 1:
        link.finish()
        raise UsageError(
            f"{place.launcher} started this process on {host}, but the MPI library ({library}) finds no other rank. "
            "If you started several, set MPI4PY_LIBMPI to the launcher's library. If you started one, leave out the "
            "launcher, and the workers are started for you."
        )
    if place.size not in (None, link.size):
        link.finish()
        raise UsageError(f"{mismatch}: each rank thinks that it is alone. {remedy}")
    return link


def _await_connection(place: Placement, connected: threading.Event, say: Callable[[str], None]) -> None:
    """MPI's start waits for all ranks, for ever and without telling whom."""
    timeout = startup_timeout()
    first = min(_MENTION_WAIT_AFTER, timeout / 2)
    others = "the other ranks"
    if place.rank == 0 and place.size:
        others = "rank 1" if place.size == 2 else f"one or more of ranks 1 to {place.size - 1}"
    if place.rank == 0 and not connected.wait(first):
        say(f"Rank 0 on {socket.gethostname()} is waiting for {others} to start.")
    if not connected.wait(timeout - first if place.rank == 0 else timeout + 10):
        print(
            f"error: Rank {place.rank} on {socket.gethostname()} gave up waiting for {others} "
            f"after {timeout:.0f} s. Check that every host can start this Python and reach the others, or allow more "
            "seconds with ES_CONTROLLER_STARTUP_TIMEOUT.",
            file=sys.stderr,
            flush=True,
        )
        os._exit(EXIT_FAILED)


def lead(
    workload: Workload,
    evaluator: MpiEvaluator,
    listener: Listener,
    restarts: int,
    on_stuck: Callable[[Ending], NoReturn],
) -> Ending:
    """`on_stuck` is called from another thread, once the run is saved, if this one hangs in an episode."""
    try:
        evaluator.start(workload, listener.say, give_up=lambda trouble: on_stuck(wind_up(workload, trouble)))
        return Ending(workload.run(evaluator, listener, restarts))
    except (Interrupted, RunError, UsageError) as trouble:
        return wind_up(workload, trouble)
    except Exception as error:
        return wind_up(workload, RunError(f"{type(error).__name__} on rank 0: {error}", traceback.format_exc()))


def wind_up(workload: Workload, trouble: BaseException) -> Ending:
    try:
        return Ending.after(trouble, workload.save_after(trouble))
    except RunError as failed_save:
        return Ending.after(failed_save if isinstance(trouble, Interrupted) else trouble)
