"""What a launcher or Slurm has told this process through its environment."""

import contextlib
import os
import subprocess
import time
from dataclasses import dataclass

import psutil

_INTERACTIVE_STEP = "4294967290"  # of the shell that salloc opens
_MARGIN_SECONDS = 30.0  # to save and stop before the allocation ends


@dataclass(frozen=True)
class Placement:
    launcher: str
    rank: int
    size: int | None  # None where the launcher tells it only to MPI


def placement() -> Placement | None:
    """None unless this process is a rank.

    The order matters, as variables are inherited: under an mpirun in a Slurm step, both sets are present.
    """
    step = _read("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
    if open_mpi := _read("Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"):
        return open_mpi
    pmi = _read("MPICH's mpirun", "PMI_RANK", "PMI_SIZE")
    if pmi and not (step and _comes_from_srun(pmi, step)):
        return pmi
    if not step and (pals := _read("HPE's mpiexec (PALS)", "PALS_RANKID")):  # on HPE's machines, srun sets it too
        return pals
    pmix = _read("prterun or another PMIx launcher", "PMIX_RANK")
    if pmix and not (step and os.environ.get("PMIX_NAMESPACE", "slurm").startswith("slurm")):
        return pmix
    # A lone task or a shell has no ranks to join, and forks workers for its CPUs.
    return step if step and step.size != 1 and not _in_a_shell_of_slurms() else None


def _read(launcher: str, rank_variable: str, size_variable: str | None = None) -> Placement | None:
    try:
        size = int(os.environ[size_variable]) if size_variable else None
        return Placement(launcher, int(os.environ[rank_variable]), size)
    except (KeyError, ValueError):
        return None


def _comes_from_srun(pmi: Placement, step: Placement) -> bool:
    """srun --mpi=pmi2 sets MPICH's variables, and a step inside that step inherits them unchanged."""
    if "MPI_LOCALNRANKS" in os.environ:  # only MPICH's own mpirun sets this
        return False
    of_this_job = os.environ.get("PMI_JOBID", "").startswith(f"{os.environ.get('SLURM_JOB_ID')}.")
    return of_this_job or (pmi.rank, pmi.size) == (step.rank, step.size)


def _in_a_shell_of_slurms() -> bool:
    """Whether we were started from the shell of salloc or srun --pty, whose other tasks do not run our command."""
    if os.environ.get("SLURM_STEP_ID") == _INTERACTIVE_STEP:
        return True
    # The tasks of an srun that is typed into such a shell inherit SLURM_PTY_PORT, but they have no terminal.
    with contextlib.suppress(KeyError, ValueError, psutil.Error):
        task = psutil.Process(int(os.environ["SLURM_TASK_PID"]))
        return "SLURM_PTY_PORT" in os.environ and task.pid != os.getpid() and task.terminal() is not None
    return False


def allocation_deadline() -> float | None:
    """The Unix time at which to stop, a little before Slurm ends the job."""
    if "SLURM_JOB_ID" not in os.environ:
        return None
    end = os.environ.get("SLURM_JOB_END_TIME", "")  # since Slurm 23.02
    if not end.isdigit():
        end = _ask_for_the_end(os.environ["SLURM_JOB_ID"])
    if not end.isdigit() or (left := int(end) - time.time()) <= 0:
        return None
    return int(end) - min(_MARGIN_SECONDS, left / 4)


def _ask_for_the_end(job: str) -> str:
    """One job of an array has the array's own id, and for that id squeue lists them all."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        command = ["squeue", "--noheader", "--format=%A %e", f"--jobs={job}"]
        environment = os.environ | {"SLURM_TIME_FORMAT": "%s"}
        answer = subprocess.run(command, capture_output=True, text=True, timeout=10, env=environment)
        for line in answer.stdout.splitlines():
            listed, _, end = line.strip().partition(" ")
            if listed == job:
                return end
    return ""
