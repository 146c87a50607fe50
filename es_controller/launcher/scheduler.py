"""What a launcher or Slurm has told this process through its environment."""

import contextlib
import os
import subprocess
import time
from dataclasses import dataclass

_INTERACTIVE_STEP = "4294967290"  # of the shell that salloc opens
_MARGIN_SECONDS = 30.0  # to save and stop before the allocation ends


@dataclass(frozen=True)
class Placement:
    launcher: str
    rank: int
    size: int


def placement() -> Placement | None:
    """None unless this process is a rank. The order matters: under mpirun in a Slurm job, both sets are present."""
    env = os.environ
    for launcher, rank, size in (
        ("Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("MPICH's mpirun or srun --mpi=pmi2", "PMI_RANK", "PMI_SIZE"),
        ("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ):
        if env.get(rank, "").isdigit() and env.get(size, "").isdigit():
            interactive = "SLURM_PTY_PORT" in env or env.get("SLURM_STEP_ID") == _INTERACTIVE_STEP
            return None if launcher == "srun" and interactive else Placement(launcher, int(env[rank]), int(env[size]))
    return None


def allocation_deadline() -> float | None:
    """The Unix time at which to stop, a little before Slurm ends the job."""
    if "SLURM_JOB_ID" not in os.environ:
        return None
    end = os.environ.get("SLURM_JOB_END_TIME", "")  # since Slurm 23.02
    if not end.isdigit():
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            command = ["squeue", "--noheader", "--format=%e", f"--jobs={os.environ['SLURM_JOB_ID']}"]
            environment = os.environ | {"SLURM_TIME_FORMAT": "%s"}
            lines = subprocess.run(command, capture_output=True, text=True, timeout=10, env=environment).stdout.split()
            end = min(lines, default="")
    if not end.isdigit() or (left := int(end) - time.time()) <= 0:
        return None
    return int(end) - min(_MARGIN_SECONDS, left / 4)
