"""Installs outside the checkout, from a wheel and from a git URL, and trains with the venv not activated.

Usage: python checks/installs.py PYTHON...
"""

import json
import os
import sys
from pathlib import Path

import lab

with lab.in_scratch_folder() as folder:
    source = lab.copy_of_the_project(folder / "source")
    lab.sh(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "wheels", source)
    targets = {"a wheel": next(Path("wheels").glob("*.whl")), "a git URL": f"git+file://{lab.PROJECT}"}
    for number, python in enumerate(sys.argv[1:] or [sys.executable]):
        venv = folder / f"venv-{number}"
        lab.sh(python, "-m", "venv", venv)
        for name, target in targets.items():
            lab.sh(venv / "bin/pip", "uninstall", "--yes", "es-controller")
            lab.sh(venv / "bin/pip", "install", target)
            out, bare = folder / f"run {number} {name}", {"PATH": "/usr/bin:/bin", "HOME": os.environ["HOME"]}
            flags = "--max-generations 60 --eval-episodes 20 --test-episodes 0 --workers 2 --oversubscribe"
            lab.sh(venv / "bin/es-train", "car_racing", *flags.split(), "--out", out, env=bare)
            lab.sh(venv / "bin/es-convert", "car_racing", "--out", out / "shipped.json", env=bare)
            result = json.loads((out / "summary.json").read_text())
            assert result["workers"] == 2 and result["best_eval_return"] > 300, result
            print(f"Python {result['versions']['python']}, from {name}: it trains on two ranks.", flush=True)
