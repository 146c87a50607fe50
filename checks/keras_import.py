"""Imported weights against real Keras 2, for both gate activations: python checks/keras_import.py [VENV]"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from es_controller.cli.convert import main
from es_controller.world_models.file import read_world_model
from es_controller.world_models.inference.layers import Layer
from es_controller.world_models.inference.perception import Memory, Vision
from es_controller.world_models.inference.pictures import decode


def gaps(folder, *flags):
    out = folder / f"imported{len(flags)}.h5"
    assert main([str(folder), "--from", "world-models", "--out", str(out), *flags]) == 0
    model, keras = read_world_model(out), np.load(folder / "keras.npz")
    z, memory = Vision(model)(keras["pictures"]), Memory(model)
    memory.begin(1)
    steps = zip(z[:, None], keras["actions"][:, None], keras["rewards"][:, None], strict=True)
    h = np.array([memory.advance(*step)[0].copy() for step in steps])
    ours = {"z": z, "h": h, "head": Layer(*model.layer("head"))(h)[:, :481], "decoded": decode(model, z)}
    return {name: float(np.abs(value - keras[name]).max()) for name, value in ours.items()}


venv = Path(sys.argv[1] if len(sys.argv) > 1 else "build/keras")
if not venv.exists():
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", "tf-keras"], check=True)
with tempfile.TemporaryDirectory() as scratch:
    subprocess.run([venv / "bin/python", "-P", Path(__file__).with_name("keras_files.py"), scratch], check=True)
    # Today's Keras writes its own version whatever the gate, so the hard one has to be named.
    for gates, flags in (("sigmoid", ()), ("hard_sigmoid", ("--gates", "hard"))):
        found = gaps(Path(scratch, gates), *flags)
        print(gates, ", ".join(f"{name} {gap:.1e}" for name, gap in found.items()))
        assert max(found.values()) < 1e-4
    assert gaps(Path(scratch, "hard_sigmoid"))["h"] > 1e-2, "the comparison cannot tell the gates apart"
