"""A private folder that a process shares with its children, and that does not outlive them."""

import contextlib
import fcntl
import os
import shutil
import socket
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


class Scratch:
    """With the janitor that cleans up if this process cannot."""

    def __init__(self, ranks: int) -> None:
        is_there = os.access(_SHARED_MEMORY, os.W_OK)
        roomy = is_there and shutil.disk_usage(_SHARED_MEMORY).free > ranks * _ROOM_PER_RANK
        parent = _SHARED_MEMORY if roomy else Path(tempfile.gettempdir())
        _sweep(parent)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        self._in_use = os.open(self.path, os.O_RDONLY)
        with contextlib.suppress(OSError):
            fcntl.flock(self._in_use, fcntl.LOCK_EX)
            (self.path / _WAS_LOCKED).touch()
        self._line, janitors_end = socket.socketpair()
        with janitors_end:
            self._janitor = subprocess.Popen(
                [sys.executable, "-P", janitor.__file__, str(self.path), str(os.getpid())],
                env=os.environ | {janitor.MARKER: ""},  # it must outlive a larger job that this one is part of
                stdin=janitors_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                pass_fds=[self._in_use],
            )

    def share(self, locks: Sequence[int]) -> bool:
        """The janitor holds these in place of earlier ones, so they last as long as any rank. False if it is gone."""
        with contextlib.suppress(OSError):
            return bool(socket.send_fds(self._line, [b"."], locks))
        return False

    def close(self) -> None:
        janitor.clean_up(self.path)
        self._janitor.kill()
        self._janitor.wait()
        self._line.close()
        os.close(self._in_use)


@contextlib.contextmanager
def scratch_folder(ranks: int) -> Iterator[Path]:
    with contextlib.closing(Scratch(ranks)) as scratch:
        yield scratch.path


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
