"""Kills a whole two-rank job at random moments, resumes it each time, and compares it with an undisturbed run.

Usage: python checks/random_kills.py [KILLS, by default 100]
"""

import contextlib
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers import ECHO, TWO, Command, history, outcome, run, wait_until


def main(kills):
    rng = random.Random(0)
    line = f"es-train {ECHO} -o openes {TWO} --out killed --resume"
    during_training = 0
    for kill in range(kills):
        before = len(history("killed"))
        command = Command(f"{line} --env-arg pause=0.0005 --max-time 10h")
        if kill % 4:  # the others mostly fall into the start-up, which rewrites files too
            wait_until(lambda: "generation  " in command.output or command.process.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 2.5))
        during_training += "generation  " in command.output
        command.kill_everything()
        assert command.process.returncode == -signal.SIGKILL, f"kill {kill}: it had ended by itself\n{command.output}"
        print(f"kill {kill + 1}: generations on disk {before} -> {len(history('killed'))}", flush=True)
    generations = len(history("killed")) + 10
    run(f"{line} --max-generations {generations}")
    run(f"es-train {ECHO} -o openes --workers 1 --out whole --max-generations {generations}")
    assert outcome("killed") == outcome("whole"), "the parameters or the history differ"
    print(f"{kills} kills, {during_training} of them during training; {generations} generations are identical.")


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
