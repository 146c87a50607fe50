import csv
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from es_controller.core.problem import Job, Watcher
from es_controller.launcher.resources import free_memory
from es_controller.training.planning import make_plan
from es_controller.training.request import Request

ES_TRAIN = str(Path(sys.executable).parent / "es-train")
ES_SWEEP = str(Path(sys.executable).parent / "es-sweep")
NO_VALIDATION = "--eval-every 1000000 --eval-episodes 1"
_PEERS = ("gymnasium[mujoco]", "box2d", "pygame-ce", "envpool", "sb3-contrib", "evotorch", "jax", "shimmy[dm-control]")
_PEERS += ("ribs", "mpe2", "slimevolleygym", "gym==0.23.1", "opencv-python-headless")


def ask_peer(options, *question, script="peers.py"):
    """The JSON that the script prints in the peers' own venv."""
    python = options.peers / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", options.peers], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *_PEERS], check=True)
    command = [python, "-P", Path(__file__).with_name(script), *map(str, question)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()[-1])


def plan_for(task, **flags):
    return make_plan(Request.read({"task": task, **flags}), None, free_memory)


def player(problem):
    """A function that plays a batch in this process, and gives its metrics."""
    problem.prepare()
    return lambda batch: problem.run(Job(batch, range(batch.episodes)), Watcher()).metrics


def wall_seconds(command):
    began = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def micros_a_step(*players):
    """Each plays and returns its steps. The best of fifteen rounds, taken in turns, as the machine's speed wanders."""

    def timed(play):
        began, steps = time.process_time(), play()
        return (time.process_time() - began) / steps * 1e6

    return np.min([[timed(play) for play in players] for _ in range(15)], axis=0)


def read_run(folder):
    with (Path(folder) / "history.csv").open() as file:
        return json.loads((Path(folder) / "summary.json").read_text()) | {"history": list(csv.DictReader(file))}


def throwaway_run(line, program=ES_TRAIN):
    """The summary of a plain search without a test, with its history."""
    with tempfile.TemporaryDirectory() as folder:
        command = [program, *shlex.split(line), "--test-episodes", "0", "--quiet", "--out", folder]
        ours = {"PYTHONPATH": str(Path(__file__).parent.parent)} if program == ES_TRAIN else {}
        subprocess.run(command + ["--adapt=0"] * bool(ours), check=True, env=os.environ | ours)
        return read_run(folder)


def verdict(met):
    return "met" if met else "NOT MET"
