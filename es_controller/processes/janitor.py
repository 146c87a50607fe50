"""Removes a job's processes and files. As a script it waits for the supervisor to end, however that happens.

It is run by path and imports nothing of the package, to stay small.
"""

import contextlib
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import psutil

MARKER = "ES_CONTROLLER_JOB"  # in the environment of every process of a job; the value is its scratch folder
SHARED_FILES = "shared-files"  # in that folder: MPI's files that lie outside it


def processes_of(scratch: Path) -> list[psutil.Process]:
    ours = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(MARKER) == str(scratch):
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


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    os.read(0, 1)  # returns when the supervisor's end of the pipe closes
    clean_up(Path(sys.argv[1]))
