"""Removes a job's processes and files. As a script it waits for the supervisor to end, however that happens.

It is run by path and imports nothing of the package, to stay small.
"""

import contextlib
import os
import select
import shutil
import signal
import socket
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import psutil

MARKER = "ES_CONTROLLER_JOB"  # in the environment of every process of a job; the value is its scratch folder
SHARED_FILES = "shared-files"  # in that folder: MPI's files that lie outside it
_LOOK_SECONDS, _MOST_LOCKS = 0.25, 8


def processes_of(scratch: Path, among: Iterable[int] | None = None) -> list[psutil.Process]:
    ours = []
    for process_id in psutil.pids() if among is None else among:
        with contextlib.suppress(psutil.Error):
            if (process := psutil.Process(process_id)).environ().get(MARKER) == str(scratch):
                ours.append(process)
    return ours


def end_processes(scratch: Path) -> None:
    for _ in range(10):  # mpirun may be starting more
        ours = processes_of(scratch)
        for process in ours:
            note_shared_files(process.pid, scratch)
        if not ours:
            break
        for process in ours:
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.02)
    with contextlib.suppress(FileNotFoundError):
        for name in (scratch / SHARED_FILES).read_text().splitlines():
            Path(name).unlink(missing_ok=True)


def note_shared_files(process_id: int, scratch: Path) -> None:
    """MPICH has no setting for where its shared memory goes, and leaves it behind when it is killed."""
    with contextlib.suppress(OSError), (scratch / SHARED_FILES).open("a") as notes:
        mapped = (line.split()[-1] for line in Path(f"/proc/{process_id}/maps").read_text().splitlines())
        notes.writelines(f"{name}\n" for name in set(mapped) if name.startswith("/dev/shm/mpich"))


def clean_up(scratch: Path) -> None:
    end_processes(scratch)
    shutil.rmtree(scratch, ignore_errors=True)


def _hold_locks_while_alive(supervisor: int) -> None:
    """Its end of the line closes with it, unless a fork of it has a copy."""
    line, held = socket.socket(fileno=0), list[int]()
    while os.getppid() == supervisor:
        if select.select([line], [], [], _LOOK_SECONDS)[0]:
            is_open, locks, *_ = socket.recv_fds(line, 1, _MOST_LOCKS)
            if not is_open:
                break
            for lock in held:
                os.close(lock)
            held = locks
    line.detach()  # locks that are still on their way last until the end too


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    _hold_locks_while_alive(int(sys.argv[2]))
    clean_up(Path(sys.argv[1]))
