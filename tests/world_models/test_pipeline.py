"""A tiny version of the whole method, through the commands."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import TESTS, TWO, Command, history, outcome, processes_started_here, repeat, run, summary, wait_until
from PIL import Image

from es_controller import evaluate, load_policy
from es_controller.cli import convert, report, world_model
from es_controller.core.problem import Watcher
from es_controller.world_models.file import read_world_model
from es_controller.world_models.inference.layers import Layer
from es_controller.world_models.inference.perception import Memory, Vision
from es_controller.world_models.inference.pictures import decode
from es_controller.world_models.making.recipe import Recipe
from es_controller.world_models.making.recording import Recording
from es_controller.world_models.making.work_folder import WORK, load
from es_controller.world_models.model import END, MIXTURES, REWARD

pytestmark = pytest.mark.xdist_group("world model")  # so that the model is made once

GLIDER = "toy_envs:Glider-v0"
MAKE = f"es-world-model {GLIDER} --frames 4000 --vae-epochs 4 --rnn-epochs 25 --workers 1 --out glider.h5"
SEARCH = "-o openes --population 16 --episodes 2 --sigma 0.3 --eval-every 5 --eval-episodes 8"
STORED = TESTS / "released"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert world_model.main(MAKE.split()[1:]) == 0
    return folder / "glider.h5"


def test_each_stage_learns(made):
    """Judged on episodes that it has not seen, against guesses that ignore the input."""
    model, recipe = read_world_model(made), Recipe.from_table(WORK.read(made.parent / "glider-work/recipe.h5")[0])
    recording = Recording(Recipe.from_table(recipe.as_table() | {"seed": 5}), None)
    recording.prepare()
    unseen = recording.play_shard(0, Watcher())
    pictures = unseen["frames"] / np.float32(255)
    latents = Vision(model)(pictures).copy()
    assert np.mean((decode(model, latents) - pictures) ** 2) < 0.1 * pictures.var(axis=0).mean()

    memory, head, outputs = Memory(model), Layer(*model.layer("head")), []
    for episode in np.split(np.arange(len(latents)), unseen["lengths"].cumsum()[:-1]):
        memory.begin(1)
        for step in episode:
            h = memory.advance(latents[step, None], unseen["actions"][step, None], np.zeros(1))
            outputs.append(head(h.copy())[0, : len(model.arrays["head.bias"])].copy())
    outputs = np.array(outputs)
    logits, means, _ = outputs[:, :REWARD].reshape(len(outputs), -1, 3, MIXTURES).transpose(2, 0, 1, 3)
    expected = (means * np.exp(logits)).sum(2) / np.exp(logits).sum(2) + model.arrays["carry"] * latents
    steps = np.delete(np.arange(len(latents)), unseen["lengths"].cumsum() - 1)
    assert np.mean((expected[steps] - latents[steps + 1]) ** 2) < 0.5 * np.mean(
        (latents[steps] - latents[steps + 1]) ** 2
    )
    assert np.mean((outputs[:, REWARD] - unseen["rewards"]) ** 2) < 0.1 * unseen["rewards"].var()
    assert np.median(outputs[unseen["ends"], END]) > np.quantile(outputs[~unseen["ends"], END], 0.9)
    for name in ("reconstructions", "dream"):
        assert np.std(Image.open(made.with_name(f"glider-{name}.png"))) > 20


@pytest.mark.slow
@pytest.mark.launches
def test_every_stage_resumes_to_the_same_model(made):
    work = Path("glider-work")
    for awaited, number, code in (
        ("episodes-00000.h5", signal.SIGKILL, -9),
        ("vae.h5", signal.SIGTERM, 75),
        ("rnn.h5", signal.SIGINT, 130),
    ):
        command = Command(MAKE)
        wait_until((work / awaited).exists)
        command.process.send_signal(number)
        assert "Traceback" not in command.finish(code)
        wait_until(lambda: not processes_started_here())
    assert "another --frames: 4000, not 5000" in run(f"{MAKE} --frames 5000", 2)
    run(MAKE)
    assert Path("glider.h5").read_bytes() == made.read_bytes()
    assert "already exists" in run(MAKE, 2)
    assert "already made" in run(f"{MAKE} --resume")


@pytest.mark.parametrize(
    "flags", ["", repeat("--controller-input z"), "--dream_mode 1 --temperature 0.8 --max-steps 40"]
)
def test_a_controller_learns_and_needs_nothing_but_its_own_file(flags, made, es_train):
    shutil.copy(made, "model.h5")
    printed = es_train(f"{GLIDER} --world-model model.h5 {flags} {SEARCH} --max-generations 15 -n 1 --out run")
    assert summary("run")["test"]["mean"] > 30  # of 40; a controller that always pushes one way gets 6
    assert len(load_policy("run").params) == 2 * (1 + 32 + 64 * ("input z" not in flags))
    es_train("run --out report.html", main=report.main)
    for text, phrase in ((printed, "dream return"), (Path("report.html").read_text(), "Return in the dream")):
        assert (phrase in text) == ("dream_return" in summary("run")) == ("dream" in flags)
    assert "image/webp" in Path("report.html").read_text()

    tested, _ = summary("run")["test"]["returns"], shutil.move("run/best.h5", "alone.h5")
    shutil.rmtree("run")
    Path("model.h5").unlink()
    assert evaluate("alone.h5", episodes=5, workers=1).returns == tested[:5]
    es_train("alone.h5 --out alone.onnx", main=convert.main)
    assert ".onnx instead" in es_train("alone.h5 --out alone.json", 2, convert.main)


def test_a_dream_run_is_the_same_on_two_ranks_and_across_a_resume_without_the_models_file(made, es_train):
    shutil.copy(made, "model.h5")
    line = f"{GLIDER} --world-model model.h5 --dream_mode 1 --max-steps 30 {SEARCH} --test-episodes 0"
    es_train(f"{line} --max-generations 6 -n 1 --out one")
    es_train(f"{line} --max-generations 3 -n 1 --out two")
    Path("model.h5").unlink()
    es_train(f"{line} --max-generations 6 {TWO} --out two --resume")
    assert outcome("two") == outcome("one")
    es_train(f"{GLIDER} --init_opt two --max-generations 7 -n 1 --out three")
    assert len(history("three")) == 7
    es_train(f"{GLIDER} --init two --dream_mode 1 --max-steps 5 --max-generations 1 -n 1 --out four")
    shutil.copy(STORED / "world-model-1.h5", "two/world_model.h5")
    assert "not the world model" in es_train("--out two --resume", 2)


def test_training_and_acting_import_neither_torch_nor_tensorflow(made):
    for name in ("torch", "tensorflow"):
        Path(f"{name}.py").write_text("raise SystemExit('imported')")
    env = {"PYTHONPATH": f"{Path.cwd()}:{TESTS}"}
    assert subprocess.run([sys.executable, "-c", "import torch"], capture_output=True).returncode
    run(f"es-train {GLIDER} --world-model {made} --dream_mode 1 --max-generations 1 --out run", env=env, ranks=1)
    assert summary("run")["test"]["episodes"] == 100


@pytest.mark.slow
def test_car_racing_is_collected_alike_by_any_number_of_workers_and_from_a_policy(es_train):
    line = "car_racing --frames 2200 --vae-epochs 1 --rnn-epochs 1"
    for name, flags in (("one", "--workers 1"), ("two", "--workers 2"), ("driven", "--policy car_racing")):
        es_train(f"{line} {flags} --out {name}.h5", main=world_model.main)
    for file in ("episodes-00000.h5", "episodes-00001.h5"):
        assert Path("one-work", file).read_bytes() == Path("two-work", file).read_bytes()
    random, driven = (load(Path(f"{name}-work/episodes-00000.h5")) for name in ("one", "driven"))
    assert Path("one-work/episodes-00000.h5").stat().st_size < random["frames"].nbytes / 2
    assert driven["rewards"].mean() > 1.5 * random["rewards"].mean() > 0


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("cartpole --out m.h5", 2, "one image"),
        (f"{GLIDER} --out m.txt", 2, "must end in .h5"),
        (f"{GLIDER} --out nowhere/m.h5", 2, "no folder nowhere"),
        (f"{GLIDER} --out m.h5 --size huge", 2, "compact, paper"),
        (f"{GLIDER} --out m.h5 --frames 1e12", 2, "100,000,000"),
        (f"{GLIDER} --out m.h5 --policy car_racing", 2, "other observations"),
        (f"{GLIDER} --out m.h5 --simulator fast", 2, "no fast simulator for toy_envs:Glider-v0, only for"),
        (f"{GLIDER} --out m.h5 --env-arg fault=raise", 1, "ZeroDivisionError: the glider broke"),
        pytest.param(
            f"{GLIDER} --out m.h5 --env-arg fault=exit",
            1,
            "3 failures in a row with no progress",
            marks=[pytest.mark.launches, pytest.mark.slow],
        ),
    ],
)
def test_making_one_fails_with_the_cause(line, code, message, es_train):
    assert message in es_train(line, code, world_model.main)
    assert [path.name for path in Path().iterdir()] == ["m-work"] * (code == 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{GLIDER} --controller-input z", "needs a world model"),
        (f"{GLIDER} --world-model MODEL --temperature 2", "Add --dream_mode 1"),
        (f"{GLIDER} --world-model MODEL --dream_mode 1 --temperature 0", "above 0"),
        (f"{GLIDER} --world-model missing.h5", "no world model file"),
        (f"{GLIDER} --world-model {STORED}/policy-2.h5", "it is an es-controller policy"),
        (f"{GLIDER} --world-model MODEL --init {STORED}/policy-2.h5", "not trained on"),
        (f"{GLIDER} --controller-input z --init {STORED}/policy-2.h5", "does not match"),
        ("car_racing --world-model MODEL", "made for other observations"),
    ],
)
def test_training_on_one_is_refused_with_the_cause(line, message, made, es_train):
    assert message in es_train(line.replace("MODEL", str(made)), 2)
    assert not list(Path().iterdir())


def test_the_files_of_released_formats_still_work(es_train):
    policy, frames = load_policy(STORED / "policy-2.h5"), np.random.default_rng(0).integers(256, size=(3, 20, 40))
    for frame in frames:
        policy.act(frame)
    np.testing.assert_allclose(
        policy._model.outputs, json.loads((STORED / "policy-2-outputs.json").read_text()), atol=1e-4
    )
    es_train(f"{GLIDER} --world-model {STORED}/world-model-1.h5 --dream_mode 1 --max-generations 1 -n 1")
    shutil.copytree(STORED / "dream-run-1", "run")
    es_train("--out run --resume --trust --max-generations 3 -n 1")
    assert len(history("run")) == 3
    shutil.copytree(STORED / "world-model-1-work", "m-work")
    es_train(f"{GLIDER} --out m.h5", main=world_model.main)
    then, now = (read_world_model(path).arrays for path in (STORED / "world-model-1.h5", Path("m.h5")))
    for name, array in then.items():
        np.testing.assert_allclose(now[name], array, atol=1e-5)
