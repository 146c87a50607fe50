"""Counting the cores of the hosts for which a host file gives no slots."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from es_controller.config.options import startup_timeout
from es_controller.errors import RunError
from es_controller.launcher import resources
from es_controller.launcher.hostfile import Hosts, is_this_machine
from es_controller.launcher.mpirun import Mpirun

_ASK = "from es_controller.launcher.resources import usable_cores; print(f'cores={usable_cores()}')"
_HOSTS_AT_ONCE = 16


def count_slots(
    listed: Mapping[str, int | None], mpirun: Mpirun, arguments: Sequence[str], exported: Mapping[str, str]
) -> Hosts:
    """Other hosts are asked through mpirun, which knows how to reach them. `exported` is set there."""

    def slots(host: str) -> int:
        if given := listed[host]:
            return given
        return resources.usable_cores() if is_this_machine(host) else _ask(host, mpirun, arguments, exported)

    with ThreadPoolExecutor(_HOSTS_AT_ONCE) as pool:
        return dict(zip(listed, pool.map(slots, listed), strict=True))


def _ask(host: str, mpirun: Mpirun, arguments: Sequence[str], exported: Mapping[str, str]) -> int:
    command = [*mpirun.command(1, {host: 1}, arguments, list(exported)), sys.executable, "-P", "-c", _ASK]
    environment = mpirun.environment(Path(tempfile.gettempdir()), local=False) | dict(exported)
    with tempfile.TemporaryFile("w+", errors="replace") as output:  # a pipe would stay open as long as a hung ssh
        process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            process.wait(startup_timeout())
        except subprocess.TimeoutExpired:
            process.terminate()
        output.seek(0)
        answer = output.read()
    if cores := re.search(r"cores=(\d+)", answer):
        return int(cores[1])
    raise RunError(
        f"The host {host} did not tell how many cores it has. Check that ssh reaches it without a password, and that "
        f"it has {sys.executable}.",
        answer.strip(),
    )
