"""One trainer to a folder."""

import contextlib
import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from es_controller.errors import UsageError

_WAIT_SECONDS = 2.0  # a killed trainer's lock lasts until its ranks are gone
_TOUCH_SECONDS, _STALE_SECONDS = 5.0, 30.0


class InUseError(UsageError):
    pass


@contextlib.contextmanager
def hold_lock(path: Path, wait_seconds: float = _WAIT_SECONDS) -> Iterator[int]:
    """Gives the lock's file descriptor. The system drops the lock with its last holder, so none goes stale.

    A file system may have no locks, or locks that other hosts do not see. There, the file's content and age tell
    whether its owner lives.
    """
    with path.open("a+") as file:
        deadline = time.monotonic() + wait_seconds
        while not _take(file.fileno(), path):
            if time.monotonic() >= deadline:
                host, process, *_ = [*path.read_text().split(), "?", "?"]
                later = "" if host == socket.gethostname() else f" If it is dead, try again in {_STALE_SECONDS:.0f} s."
                raise InUseError(f"{path.parent} is in use by another trainer (process {process} on {host}).{later}")
            time.sleep(0.05)
        signature = _signature(os.getpid())
        with contextlib.suppress(OSError):  # a full disk is reported by the first write that matters
            file.truncate(0)
            os.write(file.fileno(), signature.encode())
        released = threading.Event()
        threading.Thread(target=_keep_fresh, args=(file.fileno(), released), daemon=True).start()
        try:
            yield file.fileno()
        finally:
            released.set()
            with contextlib.suppress(OSError):
                if os.pread(file.fileno(), 1000, 0).decode() == signature:  # another host may have taken over
                    file.truncate(0)
            with contextlib.suppress(OSError):  # a kept janitor or a fork may still have a copy of the descriptor
                fcntl.flock(file, fcntl.LOCK_UN)


def is_held(path: Path) -> bool:
    """Without touching the lock, which could turn a starting trainer away."""
    return path.exists() and _owner_lives(path)


def _take(descriptor: int, path: Path) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return not _owner_lives(path)
    return path.read_text().startswith(f"{socket.gethostname()} ") or not _owner_lives(path)


def _signature(process_id: int) -> str:
    return f"{socket.gethostname()} {process_id} {psutil.Process(process_id).create_time():.0f}"


def _owner_lives(path: Path) -> bool:
    owner = path.read_text()
    try:
        host, process_id, _ = owner.split()
        if host == socket.gethostname():
            return owner == _signature(int(process_id)) and psutil.Process(int(process_id)).status() != "zombie"
    except (ValueError, psutil.Error):
        return False
    return time.time() - path.stat().st_mtime < _STALE_SECONDS


def _keep_fresh(descriptor: int, released: threading.Event) -> None:
    while not released.wait(_TOUCH_SECONDS):
        with contextlib.suppress(OSError):
            os.utime(descriptor)
