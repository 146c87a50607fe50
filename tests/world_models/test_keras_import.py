"""Importing WorldModels' files. Here h5py lays them out as Keras does; checks/keras_import.py has Keras write them."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import history
from torch.nn import functional

from es_controller import load_policy
from es_controller.cli.convert import main

ENCODER = {
    **{f"conv_layer_{k + 1}": (4, 4, *pair) for k, pair in enumerate([(3, 32), (32, 64), (64, 64), (64, 128)])},
    **dict.fromkeys(("mu", "log_var"), (512, 32)),
}
DECODER = [(32, 1024), (5, 5, 64, 1024), (5, 5, 64, 64), (6, 6, 32, 64), (6, 6, 3, 32)]
CONTROLLER = "controller/car_racing.cma.4.32.best.json"


def write_keras(path, groups, version):
    """Returns the arrays by name."""
    rng, arrays = np.random.default_rng(0), {}
    Path(path).parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs.update(layer_names=np.array(list(groups), "S"), keras_version=version)
        for group, shapes in groups.items():
            file.create_group(group).attrs["weight_names"] = np.array([f"{name}:0" for name in shapes], "S")
            for name, shape in shapes.items():
                arrays[name] = rng.normal(0, 0.1 if len(shape) == 1 else (2 / np.prod(shape[:-1])) ** 0.5, shape)
                file[f"{group}/{name}:0"] = arrays[name].astype("f")
    return arrays


def old_project(version="2.3.0-tf", lstm="lstm/lstm_cell", inputs=36):
    encoder, decoder = {}, {}
    for name, shape in ENCODER.items():
        encoder |= {f"{name}/kernel": shape, f"{name}/bias": shape[-1:]}
    for k, shape in enumerate(DECODER):
        name = f"deconv_layer_{k}" if k else "dense_layer"
        decoder |= {f"{name}/kernel": shape, f"{name}/bias": (shape[2 if k else 1],)}
    cell = {f"{lstm}/kernel": (inputs, 1024), f"{lstm}/recurrent_kernel": (256, 1024), f"{lstm}/bias": (1024,)}
    rnn = {"input_1": {}, "lstm": cell, "dense_1": {"dense_1/kernel": (256, 481), "dense_1/bias": (481,)}}
    arrays = write_keras("vae/weights.h5", {"encoder": encoder, "decoder": decoder}, version)
    arrays |= {name.replace(lstm, "lstm"): array for name, array in write_keras("rnn/weights.h5", rnn, version).items()}
    arrays["controller"] = np.random.default_rng(1).normal(0, 0.1, 867)
    Path(CONTROLLER).parent.mkdir(exist_ok=True)
    Path(CONTROLLER).write_text(json.dumps([arrays["controller"].tolist(), 850.0]))
    return arrays


def old_actions(arrays, frames, rewards, gate):
    h, c, action = np.zeros(256), np.zeros(256), np.zeros(3)
    for frame, reward in zip(frames, rewards, strict=True):
        values = functional.avg_pool2d(torch.tensor(frame.repeat(2, 0).repeat(2, 1) / 255).permute(2, 0, 1), 3)
        for name in list(ENCODER)[:4]:
            kernel, bias = (torch.tensor(arrays[f"{name}/{part}"]) for part in ("kernel", "bias"))
            values = functional.conv2d(values, kernel.permute(3, 2, 0, 1), bias, stride=2).relu()
        z = values.permute(1, 2, 0).numpy().ravel() @ arrays["mu/kernel"] + arrays["mu/bias"]
        sums = np.r_[z, action, reward > 0] @ arrays["lstm/kernel"] + h @ arrays["lstm/recurrent_kernel"]
        admit, keep, candidate, show = np.split(sums + arrays["lstm/bias"], 4)
        c = gate(keep) * c + gate(admit) * np.tanh(candidate)
        h = gate(show) * np.tanh(c)
        action = np.tanh(np.r_[z, h] @ arrays["controller"][:864].reshape(288, 3) + arrays["controller"][864:])
        action[1:] = (action[1:] + 1) / 2
        yield action


@pytest.mark.parametrize(
    ("version", "lstm", "flags", "hard"),
    [
        ("2.1.5", "lstm_1", "", True),
        ("2.3.0-tf", "lstm/lstm_cell", "", False),
        ("2.2.4-tf", "lstm", "--gates hard", True),
    ],
)
def test_a_controller_keeps_its_step_order_and_action_mapping(version, lstm, flags, hard, es_train):
    arrays = old_project(version, lstm)
    printed = es_train(f"{CONTROLLER} --from world-models {flags} --out old.h5", main=main)
    assert "Ha's" in printed
    assert "differently drawn track" in printed
    es_train("old.h5 --out old.onnx", main=main)
    frames, rewards = np.random.default_rng(0).integers(256, size=(6, 96, 96, 3), dtype="u1"), [0, 3, -0.1, 3, 3, -0.1]
    gate = (lambda x: np.clip(0.2 * x + 0.5, 0, 1)) if hard else (lambda x: 1 / (1 + np.exp(-x)))
    policy, session, state = load_policy("old.h5"), onnxruntime.InferenceSession("old.onnx"), np.zeros(515, "f")
    for frame, reward, expected in zip(frames, rewards, old_actions(arrays, frames, rewards, gate), strict=True):
        np.testing.assert_allclose(policy.act(frame, reward), expected, atol=1e-4)
        with pytest.raises(ValueError, match=r"act\(observation, reward\)"):
            policy.act(frame)
        action, state = session.run(None, {"observation": frame, "reward": np.array(reward, "f"), "state": state})
        np.testing.assert_allclose(action, expected, atol=1e-4)


def test_the_old_command_line_says_how_to_use_the_weights_and_the_advice_works(es_train):
    old_project()
    line = "car_racing --num_worker 1 --num_worker_trial 4 --num_episode 1 --max_length 20 --eval_steps 25"
    advice = "es-convert . --from world-models --out world.h5"
    assert advice in es_train(f"{line} --dry-run")
    assert advice in es_train(f"{line} --dream_mode 1", 2)
    assert advice in es_train(f"{line} --world-model rnn/weights.h5", 2)
    assert "cannot dream" in es_train(advice.removeprefix("es-convert"), main=main)
    assert "initial_z.npz" in es_train(f"{line} --world-model world.h5 --dream_mode 1", 2)

    Path("world.h5").unlink()
    Path("data").mkdir()
    np.savez_compressed("data/initial_z.npz", initial_mu=np.ones((3, 32)), initial_log_var=np.zeros((3, 32)))
    es_train(advice.removeprefix("es-convert"), main=main)
    small = "--max-generations 1 --eval-episodes 1 --test-episodes 0"
    assert advice not in es_train(f"{line} --world-model world.h5 --dream_mode 1 {small} --out run")
    assert len(load_policy("run").params) == 867
    assert (history("run")[0]["env_steps"], float(history("run")[0]["return_max"]) % 1) == ("80", 0)


def without(name):
    with h5py.File("vae/weights.h5", "a") as file:
        del file[name]


def vae_of_april_2018():
    layers = {f"conv2d_{k}": shape for k, shape in enumerate(list(ENCODER.values())[:4], 1)}
    write_keras("vae/weights.h5", {name: {f"{name}/kernel": shape} for name, shape in layers.items()}, "2.1.5")


def rnn_of_april_2018():
    groups = {"lstm_1": {"lstm_1/kernel": (35, 1024)}, "dense_1": {"dense_1/kernel": (256, 480)}}
    write_keras("rnn/weights.h5", groups, "2.1.5")


def has_layout():
    for folder in ("vae", "rnn"):
        Path(folder, "weights.h5").rename(f"{folder}/{folder}.json")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: Path("rnn/weights.h5").unlink(), "There is no"),
        (lambda: shutil.copy("vae/weights.h5", "rnn/weights.h5"), "rnn/weights.h5 has no weights named lstm/kernel"),
        (lambda: Path("vae/weights.h5").write_bytes(Path("vae/weights.h5").read_bytes()[:99_999]), "truncated"),
        (lambda: h5py.File("vae/weights.h5", "w").close(), "no layer_names"),
        (lambda: without("encoder/mu"), "vae/weights.h5 as Keras weights"),
        (lambda: old_project(inputs=35), "lstm/kernel has shape (35, 1024)"),
        (lambda: old_project("2.2.4-tf"), "--gates hard"),
        (lambda: Path(CONTROLLER).write_text("[[1, 2, 3]]"), "holds 3 parameters"),
        (lambda: [shutil.rmtree(folder) for folder in ("vae", "rnn")], "not in a WorldModels folder"),
        (vae_of_april_2018, "vae/weights.h5 has World Models' older layout of April 2018"),
        (rnn_of_april_2018, "rnn/weights.h5 has World Models' older layout of April 2018"),
        (has_layout, "Ha's WorldModelsExperiments: it comes with vae/vae.json"),
        (lambda: Path(CONTROLLER).rename("controller/carracing.cma.16.64.best.json"), "Ha's WorldModelsExperiments"),
        (lambda: (Path("data").mkdir(), Path("data/initial_z.npz").write_text("no")), "initial_z.npz"),
    ],
)
def test_a_wrong_or_partial_file_is_refused_by_name(spoil, message, es_train):
    old_project()
    spoil()
    assert message in es_train(f"{next(Path('controller').iterdir())} --from world-models --out old.h5", 2, main)
    assert not Path("old.h5").exists()
