"""The scripts of launch/slurm, and starts by srun, on a real Slurm, whose two nodes are network namespaces.

Usage, as root: python checks/slurm.py
"""

import os
import pty
import shlex
import subprocess
import time
from pathlib import Path

import lab
from helpers import BIN, ECHO, PATIENCE, TESTS, history, outcome, run, summary, wait_until
from lab import HOSTS, NEAR

LINE = f"{ECHO} --max-generations 40"
SLOW = f"{LINE} --env-arg pause=0.003"
TWO_NODES = "--ntasks-per-node=1"


def start_cluster(folder):
    nodes = "".join(f"NodeName={host} NodeAddr={address} CPUs=2 RealMemory=4000\n" for host, address in HOSTS.items())
    settings = {
        "ClusterName": "lab",
        "SlurmctldHost": f"{NEAR}({HOSTS[NEAR]})",
        "SlurmUser": "root",
        "AuthType": "auth/munge",
        "AuthInfo": f"socket={folder}/munge.sock",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool-%n",
        "SlurmctldPidFile": folder / "control.pid",
        "SlurmdPidFile": folder / "%n.pid",
        "SlurmctldLogFile": folder / "control.log",
        "SlurmdLogFile": folder / "%n.log",
        "TmpFS": folder / "spool-%n",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "sched_interval=1,batch_sched_delay=0,requeue_delay=1",
        "ReturnToService": 2,
        "KillWait": 5,
    }
    lines = "".join(f"{key}={value}\n" for key, value in settings.items())
    Path("slurm.conf").write_text(f"{lines}{nodes}PartitionName=all Nodes=ALL Default=YES State=UP\n")
    Path("cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    os.environ |= {"SLURM_CONF": str(folder / "slurm.conf"), "PYTHONPATH": str(TESTS)}
    os.environ |= dict.fromkeys(("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"), "1")
    os.environ["PATH"] = f"/usr/bin:/usr/sbin:/bin:{BIN}"  # the system's mpirun first, as after `module load`
    lab.sh("mungekey", "--create", f"--keyfile={folder}/munge.key")
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "log", "seed")]
    slurm("munged", "--force", f"--socket={folder}/munge.sock", *files)
    slurm("slurmctld")
    for host in HOSTS:
        (folder / f"spool-{host}").mkdir()
        lab.sh(*lab.on(host), "slurmd", "-N", host)
    wait_until(lambda: slurm("sinfo", "--noheader", "--format=%D %T", check=False).split() == ["2", "idle"])


def slurm(*command, **options):
    return lab.sh(*lab.on(NEAR), *command, **options)


def submit(script, options, line):
    path = lab.PROJECT / f"launch/slurm/{script}.sbatch"
    return slurm("sbatch", "--parsable", *options.split(), path, *shlex.split(line)).strip()


def finish(job):
    """The job's log."""

    def gone():
        # Slurm holds a requeued job back for two minutes.
        if "BeginTime" in (queued := slurm("squeue", "--noheader", "--format=%r", f"--jobs={job}")):
            slurm("scontrol", "update", f"JobId={job}", "StartTime=now", check=False)
        time.sleep(0.5)
        return not queued.strip()

    wait_until(gone)
    log = "".join(path.read_text() for path in Path().glob(f"slurm-{job}[._]*out"))
    assert "JobState=COMPLETED" in slurm("scontrol", "show", "job", job), log
    return log


def typed_into_a_shell(options, line):
    """What a line prints when it is typed into the shell of `srun --pty`."""
    ours, theirs = pty.openpty()
    command = [*lab.on(NEAR), "srun", *options.split(), "--pty", "bash", "--norc"]
    shell = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
    Path("typed.sh").write_text(f"{line} >typed.log 2>&1\n")
    os.write(ours, b"source typed.sh; exit\n")
    shell.wait(PATIENCE)
    os.close(ours)
    os.close(theirs)
    return Path("typed.log").read_text()


def check_two_ranks(folder, log, forked):
    assert log.count("Stops at") == 1 and ("started by" not in log) == forked, log
    assert summary(folder)["workers"] == 2 and outcome(folder) == outcome("whole"), log


def steps_that_are_no_ranks():
    line = f"es-train {LINE} --workers 2"
    for mpi in ("none", "pmix", "pmi2"):
        log = slurm("srun", f"--mpi={mpi}", "-n1", "-c2", *shlex.split(line), "--out", f"task-{mpi}")
        check_two_ranks(f"task-{mpi}", log, forked=True)
    print("srun -n1 -c2 forks two workers, with each --mpi.", flush=True)

    for number, options in enumerate(("-n1 -c2", "-N1 -n2 --mpi=pmi2")):
        check_two_ranks(f"shell-{number}", typed_into_a_shell(options, f"{line} --out shell-{number}"), forked=True)
    print("A shell from srun --pty forks two workers, also in a step of two tasks.", flush=True)

    log = typed_into_a_shell("-N1 -n2 --mpi=pmi2", f"srun --overlap --mpi=pmix -n2 {line} --out inner")
    check_two_ranks("inner", log, forked=False)
    log = typed_into_a_shell("-N1 -n2", f"srun --overlap --mpi=none -n2 {line} --out twice")
    assert log.count("each rank thinks that it is alone") == 1 and not Path("twice").exists(), log
    print("An srun -n2 typed into such a shell is joined with pmix, and refused without.", flush=True)


def ends_of_an_array():
    """The last job of an array has the id of the whole array. Its end is not that of an earlier one."""
    ask = "from es_controller.launcher.scheduler import allocation_deadline as end; print(end())"
    wrapped = f"until [ -e go ]; do sleep 0.2; done; {BIN}/python -c '{ask}'; until [ -e stop ]; do sleep 0.2; done"
    job = slurm("sbatch", "--parsable", "--array=0-1", "--mem=100", "--time=60", "--wrap", wrapped).strip()
    wait_until(lambda: slurm("squeue", "--noheader", "--format=%T", f"--jobs={job}").split() == ["RUNNING"] * 2)
    slurm("scontrol", "update", f"JobId={job}_0", "TimeLimit=10")
    Path("go").touch()
    logs = [Path(f"slurm-{job}_{index}.out") for index in (0, 1)]
    wait_until(lambda: all(log.exists() and log.read_text() for log in logs))
    Path("stop").touch()
    finish(job)
    minutes = [(float(log.read_text()) - time.time()) / 60 for log in logs]
    assert 8 < minutes[0] < 10 and 58 < minutes[1] < 60, minutes
    print("Each job of an array reads its own end.", flush=True)


def main():
    run(f"es-train {LINE} --workers 1 --out whole")
    steps_that_are_no_ranks()
    ends_of_an_array()
    for script, options, hosts in (
        ("one_node", "--cpus-per-task=2", 1),
        ("nodes_srun", TWO_NODES, 2),
        ("nodes_mpirun", TWO_NODES, 2),
    ):
        finish(job := submit(script, options, LINE))
        ranks = summary(f"runs/job-{job}")["ranks"]
        assert (len(ranks), len({rank["host"] for rank in ranks})) == (2, hosts), ranks
        assert outcome(f"runs/job-{job}") == outcome("whole")
        print(f"{script}: two ranks on {hosts} node(s), the same parameters as one worker.", flush=True)

    log = finish(job := submit("seeds", "--array=0-1 --cpus-per-task=1", LINE))
    assert outcome(f"runs/job-{job}-seed-0") == outcome("whole") != outcome(f"runs/job-{job}-seed-1")
    assert "Slurm allocated 1 CPU" in log or os.cpu_count() == 1, log
    print("seeds: a run for each seed, on as many workers as Slurm allocated.", flush=True)

    finish(job := submit("sweep", "--array=0-1 --cpus-per-task=1", f"{LINE} --seeds 0-3"))
    assert outcome(f"runs/job-{job}/seed-0") == outcome("whole") and Path(f"runs/job-{job}/report.html").exists()
    print("sweep: the tasks of an array share the runs.", flush=True)

    log = slurm("srun", "--mpi=none", "--ntasks=2", "es-train", *shlex.split(LINE), "--out", "plain", check=False)
    assert log.count("each rank thinks that it is alone") == 1 and not Path("plain").exists(), log
    print("A plain srun is refused.", flush=True)

    job = submit("requeue", "--cpus-per-task=2", SLOW)
    wait_until(lambda: history(f"runs/job-{job}"))
    slurm("scancel", "--batch", "--signal=USR1", job)
    log = finish(job)
    assert "interrupted by SIGUSR1" in log and "resuming after generation" in log, log
    assert outcome(f"runs/job-{job}") == outcome("whole")
    print("requeue: signalled, requeued and finished with the same parameters.", flush=True)

    # With no signal: the run takes longer than its one minute.
    options = "--cpus-per-task=1 --time=1 --signal=B:CONT@1"
    log = finish(job := submit("requeue", options, f"{LINE} --env-arg pause=0.007"))
    assert "the Slurm allocation is about to end" in log, log
    assert outcome(f"runs/job-{job}") == outcome("whole")
    print("requeue: it read the end of the allocation, stopped in time and finished with the same parameters.")


lab.need("ip slurmctld slurmd munged /usr/bin/mpirun", "iproute2 slurm-wlm munge libpmix-dev openmpi-bin")
with lab.in_scratch_folder() as scratch, lab.two_hosts():
    start_cluster(scratch)
    main()
