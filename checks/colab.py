"""Runs launch/colab.ipynb as root on one core, among Colab's package versions. Only Drive is stood in for.

Usage, as root: python checks/colab.py PYTHON3.13
"""

import json
import os
import sys
from pathlib import Path

import lab
import nbformat

# From googlecolab/backend-info, August 2026.
PREINSTALLED = "numpy==2.1.3 numba==0.61.2 gymnasium==1.3.0 pygame==2.6.1 h5py==3.16.0 threadpoolctl==3.6.0"
KERNEL = "ipykernel nbclient matplotlib pillow psutil"
DRIVE = "import os\n\ndef mount(path):\n    assert os.path.isdir(path + '/MyDrive')\n"


def installed(venv):
    return set(lab.sh(venv / "bin/pip", "list", "--format=freeze", "--disable-pip-version-check").split())


lab.need("xvfb-run /usr/bin/mpirun taskset", "xvfb xauth openmpi-bin")
with lab.in_scratch_folder() as folder:
    venv = folder / "venv"
    lab.sh(sys.argv[1], "-m", "venv", venv)
    lab.sh(venv / "bin/pip", "install", *PREINSTALLED.split(), *KERNEL.split())
    colab = next(venv.glob("lib/*/site-packages")) / "google/colab"
    colab.mkdir(parents=True)
    (colab / "drive.py").write_text(DRIVE)
    lab.copy_of_the_project(folder / "drive/MyDrive/es-controller")
    code = (lab.PROJECT / "launch/colab.ipynb").read_text().replace("/content/drive", f"{folder}/drive")
    Path("colab.ipynb").write_text(code)

    before = installed(venv)
    one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    environment = os.environ | {"PATH": f"{venv}/bin:/usr/bin:/bin"}
    lab.sh(*one_core, venv / "bin/jupyter-execute", "--inplace", "--timeout=3000", "colab.ipynb", env=environment)
    assert (replaced := before - installed(venv)) == {"gymnasium==1.3.0"}, replaced
    lab.sh(venv / "bin/python", "-c", "import pygame; assert pygame.IS_CE")  # pip still lists the old one

    outputs = [output for cell in nbformat.read("colab.ipynb", 4).cells for output in cell.get("outputs", ())]
    shown = [output.get("data", {}) for output in outputs]
    assert any("image/png" in each for each in shown) and any("<video" in each.get("text/html", "") for each in shown)
    assert json.loads(Path("runs/car_racing-1/summary.json").read_text())["population"] == 32
    result = json.loads(Path("drive/MyDrive/es-runs/car_racing/summary.json").read_text())
    test = result["test"]
    print(f"Only Gymnasium and pygame were replaced. {result['versions']}")
    print(f"{result['seconds']:.0f} s of training; test {test['mean']:.1f} +/- {test['std']:.1f} ({test['episodes']})")
    assert test["mean"] >= 900 and result["workers"] == 1
