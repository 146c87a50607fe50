"""Two hosts with no shared files, through --hostfile; and the PBS script, with its variables stood in for.

Usage, as root: python checks/hosts.py [STARTS, by default 20]
"""

import os
import sys
import time
from pathlib import Path

import lab
from helpers import BIN, ECHO, TESTS, Command, outcome, run, summary
from lab import FAR, NEAR

from es_controller.launcher.resources import usable_cores


def repeated_starts(launch, starts):
    line = "es-train car_racing --init start.h5 --population 16 --eval-episodes 8 --max-generations 4 --test-episodes 0"
    run("es-convert car_racing --out start.h5")
    run(f"{line} --workers 1 --out alone")
    for start in range(starts):
        before = lab.bytes_received(FAR)
        run(f"{line} {launch} --out start-{start}", prefix=lab.on(NEAR))
        result, traffic = summary(f"start-{start}"), lab.bytes_received(FAR) - before
        assert [rank["host"] for rank in result["ranks"] if rank["episodes"]] == [NEAR, FAR], result["ranks"]
        assert result["restarts"] == 0
        assert traffic > 4 * 4000 * 4, traffic  # the search's mean, in each generation
        assert outcome(f"start-{start}") == outcome("alone")
    print(f"{starts} starts of {starts} equal the one-host run; the last sent {traffic:,} bytes over the link.")


def bare_names(ssh_flag):
    Path("bare").write_text(f"{NEAR}\n{FAR}\n")
    run(f"es-train {ECHO} --max-generations 3 --hostfile bare {ssh_flag} --out cores", prefix=lab.on(NEAR))
    hosts = [rank["host"] for rank in summary("cores")["ranks"]]
    assert hosts == ([NEAR] * usable_cores() + [FAR] * usable_cores())[:16], hosts  # there is work for 16
    print(f"A host file of bare names gives {usable_cores()} slots on each host.")


def cut_link(launch):
    line = f"es-train {ECHO} --max-generations 40"
    run(f"{line} --workers 1 --out whole")
    line += f" {launch} --env-arg pause=0.002 --out cut --resume"
    command = Command(line, prefix=lab.on(NEAR))
    command.wait_for_generation("cut")
    lab.sh("ip", "-n", FAR, "link", "set", "eth0", "down")
    cut_at = time.monotonic()
    message = command.finish(1).splitlines()[-1]
    waited = time.monotonic() - cut_at
    print(f"{waited:.0f} s after the cut: {message}")
    assert waited < 90 and f"rank 1 on {FAR}" in message
    # Open MPI's own daemon stays until its connection times out.
    time.sleep(15)
    assert "python" not in lab.sh("ps", "-o", "comm=", "1", *lab.processes_on(FAR))
    lab.sh("ip", "-n", FAR, "link", "set", "eth0", "up")
    run(line, prefix=lab.on(NEAR))
    assert outcome("cut") == outcome("whole")
    print("It resumed to the same parameters, and left no rank on the other host.")


def pbs_script(agent):
    Path("nodes").write_text(f"{NEAR}\n{NEAR}\n{FAR}\n{FAR}\n")
    Path("small.toml").write_text("test_episodes = 10\n")
    job = {"PBS_O_WORKDIR": os.getcwd(), "PBS_NODEFILE": "nodes", "PBS_JOBID": "7.lab"}
    site = {"PATH": f"/usr/bin:/usr/sbin:/bin:{BIN}", "OMPI_MCA_plm_rsh_agent": str(agent), "PYTHONPATH": str(TESTS)}
    site |= dict.fromkeys(("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"), "1")
    environment = os.environ | job | site | {"TASK": "cartpole", "CONFIG": "small.toml"}
    lab.sh(*lab.on(NEAR), "bash", lab.PROJECT / "launch/pbs/train.pbs", env=environment)
    assert [rank["host"] for rank in summary("runs/job-7.lab")["ranks"]] == [NEAR, NEAR, FAR, FAR]
    print("The PBS script trains on both hosts with the system's Open MPI.")


lab.need("ip unshare /usr/bin/mpirun", "iproute2 openmpi-bin")
with lab.in_scratch_folder() as tools, lab.in_scratch_folder() as folder, lab.two_hosts():
    ssh = lab.stand_in_for_ssh(tools / "ssh", hidden=folder)
    Path("hosts").write_text(f"{FAR} slots=1\n{NEAR} slots=1\n")
    through_ssh = f"--mpi-arg '--prtemca plm_ssh_agent {ssh}'"
    flags = f"--hostfile hosts {through_ssh}"
    bare_names(through_ssh)
    repeated_starts(flags, int(sys.argv[1]) if sys.argv[1:] else 20)
    cut_link(flags)
    pbs_script(ssh)
