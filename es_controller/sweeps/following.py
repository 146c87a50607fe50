"""`es-report --watch`: a page that follows runs and sweeps while they are under way."""

import time
from collections.abc import Sequence
from pathlib import Path

from es_controller.reports.page import render_report
from es_controller.store.atomic import check_folder_of, write_atomically
from es_controller.store.lock import is_held
from es_controller.store.run_folder import RunFolder
from es_controller.sweeps.folder import SweepFolder
from es_controller.sweeps.results import read_for_a_report

_LEAST_PAUSE, _PAUSE_TO_WORK = 2, 4  # seconds; and the job keeps most of the CPU
_START_SECONDS, _GAP_SECONDS, _POLL_SECONDS = 30.0, 3.0, 0.2


def follow(paths: Sequence[Path], out: Path) -> None:
    """Until none of them is in use. A job that was started in the same moment gets some time to begin."""
    deadline, has_said_so = time.monotonic() + _START_SECONDS, False
    while not all(map(_has_begun, paths)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    while any(map(_is_in_use, paths)):
        began = time.monotonic()
        page = render_report(*read_for_a_report(paths), with_clip=False, refresh_seconds=_LEAST_PAUSE)
        check_folder_of(out)
        write_atomically(out, page.encode(errors="replace"))
        if not has_said_so:
            print(f"Open {out} in a browser. It follows the job until that ends.", flush=True)
        has_said_so, due = True, time.monotonic() + max(_LEAST_PAUSE, _PAUSE_TO_WORK * (time.monotonic() - began))
        while time.monotonic() < due and any(map(_is_in_use, paths)):
            time.sleep(_POLL_SECONDS)


def _has_begun(path: Path) -> bool:
    return RunFolder(path).holds_a_run() or SweepFolder(path).design.exists()


def _is_in_use(path: Path) -> bool:
    """Between two runs of a sweep, no lock may be held for a moment."""
    deadline = time.monotonic() + _GAP_SECONDS * SweepFolder(path).design.exists()
    while (
        not (is_in_use := is_held(RunFolder(path).lock) or SweepFolder(path).is_in_use) and time.monotonic() < deadline
    ):
        time.sleep(_POLL_SECONDS)
    return is_in_use
