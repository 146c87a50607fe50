"""What this process may use. Libraries report the host's cores and memory, and miss the limits of nested cgroups."""

import contextlib
import os
import resource
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from es_controller.support.units import counted, format_size

_PROC, _CGROUP = Path("/proc"), Path("/sys/fs/cgroup")
RANK_MEMORY = 200_000_000  # bytes for Python, numpy, numba and MPI, before the environment


def _cgroups(controller: str) -> Iterator[Path]:
    """This process' cgroup and those above it, in version 1 and 2. In a container only the top ones exist."""
    with contextlib.suppress(OSError):
        for line in (_PROC / "self/cgroup").read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            if controller in controllers.split(",") or not controllers:
                mount, path = _CGROUP / controller if controllers else _CGROUP, Path(own.lstrip("/"))
                yield from (mount / part for part in (path, *path.parents))


def _numbers(*paths: Path) -> list[int]:
    """Empty if a file is missing or says "max"."""
    with contextlib.suppress(OSError, ValueError):
        return [int(word) for path in paths for word in path.read_text().split()]
    return []


def _counter(path: Path, name: str) -> int | None:
    with contextlib.suppress(OSError, KeyError):
        return int(dict(line.split()[:2] for line in path.read_text().splitlines())[name])
    return None


def _allowed_cpus() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def physical_cores() -> int:
    """Among the CPUs that this process may use."""
    with contextlib.suppress(OSError):
        topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        return len({Path(topology.format(cpu)).read_text() for cpu in _allowed_cpus()})
    return psutil.cpu_count(logical=False) or 1


def cpu_limits() -> list[tuple[int, str]]:
    """Each limit with its reason."""
    limits = [(len(_allowed_cpus()), f"this process may use {counted(len(_allowed_cpus()), 'CPU')}")]
    for group in _cgroups("cpu"):
        quota = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if quota and quota[0] > 0:
            cpus = quota[0] / quota[1]
            limits.append((max(int(cpus + 0.5), 1), f"the cgroup's CPU quota is {cpus:g}"))
    if (allocated := os.environ.get("SLURM_CPUS_ON_NODE") or os.environ.get("SLURM_CPUS_PER_TASK", "")).isdigit():
        limits.append((max(int(allocated), 1), f"Slurm allocated {counted(int(allocated), 'CPU')} on this node"))
    return limits


def usable_cores() -> int:
    return min(physical_cores(), *(count for count, _ in cpu_limits()))


def free_memory() -> int:
    free = psutil.virtual_memory().available
    for group in _cgroups("memory"):
        for limit, usage, prefix in (("max", "current", ""), ("limit_in_bytes", "usage_in_bytes", "total_")):
            if found := _numbers(group / f"memory.{limit}", group / f"memory.{usage}"):
                cached = (_counter(group / "memory.stat", f"{prefix}{state}_file") for state in ("active", "inactive"))
                free = min(free, found[0] - found[1] + sum(filter(None, cached)))
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:  # as `ulimit -v` sets it
        free = min(free, cap - psutil.Process().memory_info().vms)
    return max(free, 0)


def out_of_memory_kills() -> int:
    """A count that rises when the kernel kills for memory in our cgroup or, failing that, on this host."""
    files = [group / name for group in _cgroups("memory") for name in ("memory.events", "memory.oom_control")]
    counts = (_counter(file, "oom_kill") for file in (*files, _PROC / "vmstat"))
    return next((count for count in counts if count is not None), 0)


@dataclass(frozen=True)
class Demand:
    episodes: int  # that can run at the same time
    environment_memory: int = 0
    search_memory: int = 0  # on rank 0


def choose_workers(asked: int | str, oversubscribe: bool, demand: Demand, slots: int | None = None) -> tuple[int, str]:
    """The number of workers and the reason for it. With a host file's `slots`, this machine's size is no limit."""
    limits = [(demand.episodes, f"there is work for only {counted(demand.episodes, 'episode')} at a time")]
    if slots:
        cpus = [(slots, f"the host file has {counted(slots, 'slot')}")]
    else:
        cpus = cpu_limits()
        free, each = free_memory(), RANK_MEMORY + demand.environment_memory
        fitting = max((free - demand.search_memory) // each, 1)
        limits.append((fitting, f"each needs about {format_size(each)} of memory and {format_size(free)} is free"))
    if not oversubscribe or asked == "auto":
        remedy = "" if asked == "auto" else "; --oversubscribe lifts this"
        limits += [(count, reason + remedy) for count, reason in cpus]

    if asked == "auto":
        wanted, why = (slots, "one per slot of the host file") if slots else (physical_cores(), "one per physical core")
    else:
        wanted, why = int(asked), "as asked"
    allowed, reason = min(limits, key=lambda limit: limit[0])
    return (wanted, why) if wanted <= allowed else (allowed, f"not {wanted}, as {reason}")
