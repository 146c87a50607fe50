"""A private folder that a process shares with its children, and that does not outlive them."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from es_controller.processes import janitor

_PREFIX = "es-controller-job-"
_WAS_LOCKED = "was-locked"  # without this file, a free lock does not mean that the job is dead
_SHARED_MEMORY = Path("/dev/shm")
_ROOM_PER_RANK = 20_000_000  # Open MPI 5 maps 16 MB; Docker's /dev/shm has 64 MB in all


@contextlib.contextmanager
def scratch_folder(ranks: int, locks: Sequence[int] = ()) -> Iterator[Path]:
    """The janitor shares `locks`, so that they last as long as any rank does."""
    roomy = os.access(_SHARED_MEMORY, os.W_OK) and shutil.disk_usage(_SHARED_MEMORY).free > ranks * _ROOM_PER_RANK
    parent = _SHARED_MEMORY if roomy else Path(tempfile.gettempdir())
    _sweep(parent)
    path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    in_use = os.open(path, os.O_RDONLY)
    with contextlib.suppress(OSError):
        fcntl.flock(in_use, fcntl.LOCK_EX)
        (path / _WAS_LOCKED).touch()
    command = [sys.executable, "-P", janitor.__file__, str(path)]
    silent = subprocess.DEVNULL
    try:
        with subprocess.Popen(
            command,
            env=os.environ | {janitor.MARKER: ""},  # it must outlive a larger job that this one is part of
            stdin=subprocess.PIPE,
            stdout=silent,
            stderr=silent,
            start_new_session=True,
            pass_fds=(in_use, *locks),
        ) as guard:
            try:
                yield path
            finally:
                janitor.clean_up(path)
                guard.kill()
    finally:
        os.close(in_use)


def _sweep(parent: Path) -> None:
    """Remove what jobs left that were killed together with their janitor."""
    for path in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if path.lstat().st_uid == os.geteuid() and (path / _WAS_LOCKED).exists():
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    janitor.clean_up(path)
                finally:
                    os.close(descriptor)
