"""What a release offered still works: its stored files, flags, keywords and JSON keys."""

import dataclasses
import inspect
import json
import shutil

import numpy as np
import pytest
from helpers import TESTS, history, summary

import es_controller
from es_controller.cli import convert, doctor, evaluate, report, train, world_model
from es_controller.config.options import read_options
from es_controller.store import migrations
from es_controller.sweeps.pruning import is_hopeless
from es_controller.training.planning import make_plan
from es_controller.training.request import Request
from es_controller.zoo.registry import presets

RELEASED = TESTS / "released"
SURFACE = json.loads((RELEASED / "surface-1.json").read_text())
RUNS = sorted(path.parent for path in RELEASED.glob("*/checkpoint.h5"))
COMMANDS = {
    "es-train": train,
    "es-eval": evaluate,
    "es-report": report,
    "es-convert": convert,
    "es-world-model": world_model,
    "es-doctor": doctor,
}


@pytest.mark.parametrize("stored", RUNS, ids=lambda path: path.name)
def test_a_stored_run_scores_as_it_did_and_resumes_although_its_preset_has_changed(stored, es_train, monkeypatch):
    for name, preset in presets().items():
        retuned = {**preset.settings, "hidden": (3, 3), "population": 5, "sigma": 9.0, "optimizer": "ga"}
        monkeypatch.setitem(presets(), name, dataclasses.replace(preset, settings=retuned))
    shutil.copytree(stored, "run")
    before = history("run")
    if (stored / "summary.json").exists() and (test := summary(stored)["test"]):
        score = es_controller.evaluate("run", episodes=test["episodes"], trust=True, workers=1, quiet=True)
        assert score.returns == pytest.approx(test["returns"], rel=0.01, abs=1e-3)  # the last bits vary with the CPU
    es_train(f"--out run --resume --trust --workers 1 --max-generations {len(before) + 2}")
    after = history("run")
    assert [{column: row[column] for column in before[0]} for row in after[:-2]] == before
    episodes = [int(row["episodes"]) for row in after[-4:]]
    assert episodes[-1] - episodes[-2] == episodes[1] - episodes[0]
    assert es_controller.evaluate("run", episodes=1, max_steps=20, workers=1, quiet=True).mean is not None


@pytest.mark.parametrize(
    ("stored", "aids"),
    [
        ("run-1-lander", "cut at 300 steps, a reward shift of -0.15 a step, 25% of the seeds"),
        ("run-1-hopper", "a reward shift of -1 a step, a cheaper integrator for 520 generations"),
        ("run-2-hopper", "a reward shift of -1 a step, a cheaper integrator for 520 generations"),
    ],
)
def test_a_stored_run_keeps_its_aids_although_its_preset_has_others(stored, aids, es_train, monkeypatch):
    for name, preset in presets().items():
        retuned = {**preset.settings, "reward_shift": 3.0, "stall_steps": 5, "simulator_aids": {}}
        monkeypatch.setitem(presets(), name, dataclasses.replace(preset, settings=retuned))
    shutil.copytree(RELEASED / stored, "run")
    for generations in (4, 5):  # the second from a checkpoint of today's format
        said = " ".join(es_train(f"--out run --resume --max-generations {generations} --test-episodes 0").split())
        assert aids in said and "without progress" not in said


def test_a_stored_run_has_the_arrays_that_its_model_drew(es_train):
    shutil.copytree(RELEASED / "run-2-own-model", "run")
    assert "does not behave" not in es_train("--out run --resume --trust")
    assert summary("run")["test"]["returns"] == pytest.approx(summary(RELEASED / "run-2-own-model")["test"]["returns"])


def test_a_stored_fit_keeps_its_best_point_near_a_bound_and_goes_on():
    shutil.copytree(RELEASED / "fits/fit-1", "fit")
    before, flags = summary("fit"), {"bounds": (-5, 2), "out": "fit", "resume": True, "quiet": True}
    same = es_controller.minimize("toy_envs:distance_to_three", [0, 0], **flags)
    assert (same.x, same.fun) == (pytest.approx(before["x"], abs=1e-12), before["fun"])
    later = es_controller.minimize("toy_envs:distance_to_three", [0, 0], max_generations=60, **flags)
    assert later.nit == 60 and 2 <= later.fun < 2 + 1e-7 < before["fun"] and later.x.max() <= 2


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_trial_is_pruned_below_the_scores_that_it_was_to_reach(version):
    earlier = migrations.trial(json.loads((RELEASED / f"trial-{version}.json").read_text()))["earlier"]
    first = np.percentile([standing[0] for standing in earlier], 25)
    assert is_hopeless([first - 0.001], earlier) and not is_hopeless([first + 0.001], earlier)


@pytest.mark.parametrize("stored", sorted(RELEASED.glob("*policy*.h5")), ids=lambda path: path.name)
def test_a_stored_policy_is_scored(stored):
    assert es_controller.evaluate(stored, episodes=1, trust=True, workers=1, quiet=True).mean is not None


@pytest.mark.parametrize("command", SURFACE["flags"])
def test_every_flag_is_still_offered(command, capsys):
    with pytest.raises(SystemExit):
        COMMANDS[command].main(["--help"])
    offered = capsys.readouterr().out.replace(",", " ").replace("[", " ").replace("]", " ").split()
    assert set(SURFACE["flags"][command]) <= set(offered)


def test_every_keyword_still_sets_its_setting():
    for keywords in SURFACE["train_keywords"]:
        table = make_plan(Request.read(keywords), None, lambda: 10**12).settings.as_table()
        assert json.loads(json.dumps({name: table[name] for name in keywords})) == keywords
    for keywords, meaning in SURFACE["other_keywords"]:
        assert read_options(keywords) == meaning
    for name, arguments in SURFACE["functions"].items():
        assert list(inspect.signature(getattr(es_controller, name)).parameters)[: len(arguments)] == arguments
    assert set(SURFACE["presets"]) <= set(presets())


def test_every_json_key_and_column_is_still_written(es_train):
    es_train("cartpole --max-generations 1 --test-episodes 2 --workers 1 --out run")
    result, score = summary("run"), json.loads(es_train("run --episodes 2 --workers 1 --json", main=evaluate.main))
    written = {"summary": result, "test": result["test"], "rank": result["ranks"][0], "es-eval": score}
    written |= {"versions": result["versions"], "evaluate": vars(es_controller.evaluate("run", episodes=1, quiet=True))}
    for name, keys in SURFACE["keys"].items():
        assert set(keys) <= written[name].keys()
    assert list(history("run")[0])[: len(SURFACE["history"])] == SURFACE["history"]
