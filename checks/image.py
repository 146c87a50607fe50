"""Builds the Dockerfile with buildah on a Debian base from debootstrap, and runs the image as Docker and SageMaker do.

Usage, as root: python checks/image.py [ROOTFS]
ROOTFS is a folder that keeps the base for the next time. DEBIAN_MIRROR may name a mirror.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import lab
import psutil
from helpers import TESTS, history, summary, wait_until

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
TOY = {"task": '"toy_envs:Echo-v0"', "population": '"8"', "max_generations": "40", "sagemaker_job_name": '"check"'}


def buildah(*arguments):
    return ["buildah", "--root", STORE, "--runroot", f"{STORE}-run", "--storage-driver", "vfs", *map(str, arguments)]


def build():
    if not (ROOTFS / "usr/bin/python3").exists():
        mirror = os.environ.get("DEBIAN_MIRROR", "").split()
        lab.sh("debootstrap", "--variant=minbase", "--include=python3-venv", "bookworm", ROOTFS, *mirror)
    base = lab.sh(*buildah("from", "scratch")).strip()
    lab.sh(*buildah("add", "--quiet", base, ROOTFS, "/"))
    lab.sh(*buildah("config", "--env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "--env", f"PIP_CERT={CERTIFICATES}", base))
    lab.sh(*buildah("commit", "--quiet", "--rm", base, "localhost/base"))
    # This machine's certificates, in case its network has an authority of its own.
    options = ["--isolation=chroot", "--pull-never", f"--volume={CERTIFICATES}:{CERTIFICATES}:ro"]
    lab.sh(*buildah("bud", *options, "--build-arg=BASE=localhost/base", "--tag=localhost/es", lab.PROJECT))
    return lab.sh(*buildah("from", "--pull-never", "localhost/es")).strip()


def start(arguments, volumes, user=None):
    """`buildah run` ignores the entry point, so it is read from the image."""
    entry = json.loads(lab.sh(*buildah("inspect", "--type=image", "localhost/es")))["OCIv1"]["config"]["Entrypoint"]
    options = [f"--volume={Path(ours).absolute()}:{theirs}" for ours, theirs in volumes.items()]
    command = buildah("run", "--isolation=chroot", *options, *[f"--user={user}"] * bool(user), CONTAINER, "--")
    return psutil.Popen(
        [*command, *entry, *arguments.split()], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def finish(process, expected):
    printed = process.communicate()[0]
    assert process.returncode == expected, f"exit code {process.returncode}:\n{printed}"
    return printed


def as_docker():
    Path("work").mkdir()
    os.chown("work", 1000, 1000)
    line = "car_racing --workers 2 --oversubscribe --max-generations 60 --eval-episodes 20 --test-episodes 0"
    kernels = Path(lab.sh(*buildah("mount", CONTAINER)).strip(), "var/cache/es-controller")
    compiled = sorted(kernels.rglob("*.nbc"))
    for number, (user, owner) in enumerate(((None, 1000), ("root", 0)), 1):
        finish(start(line, {"work": "/work"}, user), 0)
        run = Path(f"work/runs/car_racing-{number}")
        assert (summary(run)["workers"], run.stat().st_uid) == (2, owner) and summary(run)["best_eval_return"] > 300
    finish(start("es-report runs/car_racing-1", {"work": "/work"}), 0)
    assert Path("work/runs/car_racing-1/report.html").exists()
    assert compiled and sorted(kernels.rglob("*.nbc")) == compiled
    print("The image trains on two ranks on a volume, as user 1000 and as root, and compiles nothing.", flush=True)


def job(name, **more):
    for folder in ("input/config", "input/data/code", "model", "output"):
        Path(name, folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(TESTS / "toy_envs.py", Path(name, "input/data/code"))
    Path(name, "input/config/hyperparameters.json").write_text(json.dumps(TOY | more))
    Path(name, "input/config/resourceconfig.json").write_text('{"current_host": "algo-1", "hosts": ["algo-1"]}')
    return start("train", {name: "/opt/ml"}, "root")


def as_sagemaker():
    assert "eval_mean=" in finish(job("good"), 0)
    finish(job("typo", population="many"), 2)
    assert "--population is 'many'" in Path("typo/output/failure").read_text()
    finish(job("broken", env_arg="fault=raise"), 1)
    assert "ZeroDivisionError: the toy broke" in Path("broken/output/failure").read_text()[:1024]

    running = job("stopped", env_arg="pause=0.002")
    wait_until(lambda: history("stopped/checkpoints"))
    trainer = next(
        child for child in running.children(recursive=True) if "es_controller.cli.container" in child.cmdline()[:4]
    )
    trainer.send_signal(signal.SIGTERM)
    finish(running, 75)
    assert Path("stopped/model/best.h5").exists() and summary("stopped/model")["generations"] < 40
    assert "resuming after generation" in finish(job("stopped", env_arg="pause=0.002"), 0)
    assert summary("stopped/model")["test"] == summary("good/model")["test"]
    print("As SageMaker: a model on success, the cause on failure, and a model and a resume after SIGTERM.")


lab.need("buildah debootstrap", "buildah debootstrap")
kept = [Path(name).absolute() for name in sys.argv[1:]]
with lab.in_scratch_folder() as scratch:
    ROOTFS = kept[0] if kept else scratch / "rootfs"
    scratch.chmod(0o755)
    STORE = str(scratch / "store")
    CONTAINER = build()
    as_docker()
    as_sagemaker()
