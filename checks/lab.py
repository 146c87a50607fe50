"""Stand-ins for other machines, which the checks set up and remove. They need root."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).parent.parent.absolute()
sys.path.insert(0, str(PROJECT / "tests"))  # for the tests' helpers

signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up, as Ctrl-C does

HOSTS = {f"es{os.getpid()}{letter}": f"10.213.1.{number}" for number, letter in enumerate("ab", 1)}
NEAR, FAR = HOSTS


def sh(*command, check=True, **options):
    """The output of a command, which is shown if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    if check and done.returncode:
        raise SystemExit(f"{' '.join(words)} ended with {done.returncode}:\n{done.stdout}")
    return done.stdout


def need(programs, packages):
    if os.geteuid():
        raise SystemExit("This check needs root.")
    if not all(map(shutil.which, programs.split())):
        raise SystemExit(f"This check needs {programs}. On Debian: apt-get install {packages}")


@contextlib.contextmanager
def in_scratch_folder():
    with tempfile.TemporaryDirectory(prefix="es-check-") as folder, contextlib.chdir(folder):
        yield Path(folder)


def copy_of_the_project(target):
    """The files that git tracks, so that a build leaves nothing in the checkout."""
    for name in sh("git", "-C", PROJECT, "ls-files").splitlines():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PROJECT / name, target / name)
    return target


def on(host):
    """The prefix that runs a command on a host."""
    return ["ip", "netns", "exec", host, "unshare", "--uts", "sh", "-c", f'hostname {host} && exec "$@"', "-"]


def processes_on(host):
    return sh("ip", "netns", "pids", host, check=False).split()


@contextlib.contextmanager
def two_hosts():
    """Two network namespaces, joined by a link that leads nowhere else."""
    names = "127.0.0.1 localhost\n" + "".join(f"{address} {host}\n" for host, address in HOSTS.items())
    try:
        for host in HOSTS:
            sh("ip", "netns", "add", host)
            Path("/etc/netns", host).mkdir(parents=True)
            Path("/etc/netns", host, "hosts").write_text(names)
        sh("ip", "-n", NEAR, "link", "add", "eth0", "type", "veth", "peer", "name", "eth0", "netns", FAR)
        for host, address in HOSTS.items():
            sh("ip", "-n", host, "addr", "add", f"{address}/24", "dev", "eth0")
            for device in ("lo", "eth0"):
                sh("ip", "-n", host, "link", "set", device, "up")
        yield
    finally:
        for host in HOSTS:
            sh("kill", "-KILL", *filter(str.isdigit, processes_on(host)), check=False)
            sh("ip", "netns", "del", host, check=False)
            shutil.rmtree(Path("/etc/netns", host), ignore_errors=True)


def stand_in_for_ssh(path, hidden):
    """Like ssh it starts afresh: no variables, and empty folders in place of `hidden` and the shared memory."""
    mounts = "".join(f"mount -t tmpfs none {folder}; " for folder in (hidden, "/dev/shm"))
    path.write_text(
        "#!/bin/sh\n"
        'while [ "${1#-}" != "$1" ]; do shift; done\n'
        "host=$1; shift; cd /\n"
        'exec env -i PATH=/usr/sbin:/usr/bin:/bin HOME="$HOME" ip netns exec "$host" unshare --uts --mount '
        f'sh -c "hostname $host; {mounts}$*"\n'
    )
    path.chmod(0o755)
    return path


def bytes_received(host):
    return int(sh("ip", "netns", "exec", host, "cat", "/sys/class/net/eth0/statistics/rx_bytes"))
