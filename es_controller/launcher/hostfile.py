"""Host files: a name on each line, with `slots=N` (Open MPI) or `:N` (MPICH)."""

import re
import socket
from pathlib import Path

import psutil

from es_controller.errors import UsageError
from es_controller.support.files import read_text

Hosts = dict[str, int]

_COUNT = r"([1-9]\d{0,5})"
_LINE = re.compile(rf"(\w[\w.@-]*)(?:(?::|\s+slots\s*=\s*){_COUNT})?(?:\s+max[_-]slots\s*=\s*{_COUNT})?", re.IGNORECASE)


def read_hosts(path: Path) -> dict[str, int | None]:
    """Slots by host, this machine first: rank 0 writes the run folder here.

    As in Open MPI, a bare name on n lines has n slots, but on one line it has a slot for each core. That is None here.
    """
    hosts: dict[str, int | None] = {}
    for number, line in enumerate(read_text(path, "host file", 10).splitlines(), 1):
        if entry := line.partition("#")[0].strip():
            if not (match := _LINE.fullmatch(entry)):
                raise UsageError(f"{path}, line {number}: expected 'NAME slots=N', but found {entry[:80]!r}.")
            name, slots = match[1], match[2] or match[3]
            if name in hosts:
                hosts[name] = (hosts[name] or 1) + int(slots or 1)
            else:
                hosts[name] = int(slots) if slots else None
    own = next(filter(is_this_machine, hosts), None)
    if own is None:
        raise UsageError(
            f"{path} does not list this machine ({socket.gethostname()}). Start the run on one of its hosts."
        )
    return {own: hosts[own]} | hosts


def is_this_machine(host: str) -> bool:
    name, ours = host.rpartition("@")[2].lower(), socket.gethostname().lower()
    addresses = {address.address for interface in psutil.net_if_addrs().values() for address in interface}
    return name in addresses or name.partition(".")[0] in ("localhost", ours.partition(".")[0])
