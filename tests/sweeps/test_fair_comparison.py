"""A sweep ranks only what compares, and a resume loses, repeats and mixes nothing."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import es_controller as es
from es_controller.cli import sweep

TOY = """
import habit_envs

class Toy(habit_envs.Target):
    def __init__(self, effort=0.5):
        self.effort = effort

    def pay(self, action):
        return super().pay(action) - self.effort * 1
"""
KEYWORDS = {"population": 4, "max_generations": 2, "eval_episodes": 1, "test_episodes": 2, "quiet": True}
BRIEF = "--population 4 --max-generations 2 --eval-episodes 1 --test-episodes 2"
GRID = f"habit_envs:Target-v0 {BRIEF} --seeds 1 --vary sigma=0.1,0.2 --vary optimizer=ars,ga --out grid"


def rows(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def summaries():
    return {path: path.stat().st_mtime_ns for path in Path("grid").glob("*/summary.json")}


def test_runs_from_before_and_after_an_edit_are_not_ranked_together(es_train):
    Path("toy.py").write_text(TOY)
    es.sweep("toy.py:Toy", seeds=[1], vary={"sigma": [0.1]}, out="grid", **KEYWORDS)
    Path("toy.py").write_text(TOY.replace("effort * 1", "effort * 0"))
    swept = es.sweep(vary={"sigma": [0.3]}, out="grid", resume=True, quiet=True)
    assert swept.best is None and [(row["code_version"], row["beats_best"]) for row in swept.results] == [
        (1, None),
        (2, None),
    ]


def test_files_of_the_same_name_are_two_settings_from_the_start_or_on_a_resume():
    for folder, factor in (("old", 1), ("new", 2)):
        Path(folder).mkdir()
        Path(folder, "plant.py").write_text(TOY.replace("effort * 1", f"effort * {factor}"))
    es.sweep(seeds=[1], vary={"task": ["old/plant.py:Toy"]}, out="grid", **KEYWORDS)
    before = summaries()
    later = es.sweep(vary={"task": ["new/plant.py:Toy"]}, out="grid", resume=True, quiet=True)
    at_once = es.sweep(seeds=[1], vary={"task": "old/plant.py:Toy,new/plant.py:Toy"}, **KEYWORDS)
    assert [row["test_mean"] for row in later.runs] == [row["test_mean"] for row in at_once.runs]
    assert [row["task"] for row in rows("grid/results.csv")] == ["old/plant.py:Toy", "new/plant.py:Toy"]
    assert before.items() < summaries().items()


def test_a_resume_keeps_what_has_finished_and_what_the_user_has_added(es_train):
    es_train(GRID, main=sweep.main)
    before = summaries()
    assert "gone past --max-generations 1" in es_train("--out grid --resume --max-generations 1", 2, sweep.main)
    assert "has a test of 2" in es_train("--out grid --resume --test-episodes 0", 2, sweep.main)

    noted = [row | {"Note": f"mine, {number}"} for number, row in enumerate(rows("grid/runs.csv"))]
    with Path("grid/runs.csv").open("w", newline="", encoding="utf-8-sig") as file:
        table = csv.DictWriter(file, noted[0])
        table.writeheader()
        table.writerows(reversed(noted))
    Path("grid/results.csv").write_text("sigma;note\n0,1;mine\n")
    stored = Path("grid/sweep.json")
    stored.write_text(json.dumps(json.loads(stored.read_text()), sort_keys=True))
    es_train("--out grid --resume", main=sweep.main)
    assert summaries() == before and "mine" in Path("grid/results-edited-1.csv").read_text()
    assert {row["path"]: row["Note"] for row in rows("grid/runs.csv")} == {row["path"]: row["Note"] for row in noted}

    stored.write_text(stored.read_text()[:30])
    assert "delete that file and repeat" in es_train("--out grid --resume", 2, sweep.main)
    stored.unlink()
    assert "another --population" in es_train(f"{GRID} --resume --population 6", 2, sweep.main)
    es_train(f"{GRID} --resume", main=sweep.main)
    assert summaries() == before


def test_a_failure_counts_as_the_worst_score():
    swept = es.sweep("habit_envs:Target-v0", seeds=[1], vary={"sigma": [0.1, 0.2]}, out="grid", **KEYWORDS)
    for name, mean in (("sigma-0.1", 9.0), ("sigma-0.2", 5.0)):
        for seed in range(5, 0, -1):
            folder = Path(f"grid/{name}_seed-{seed}")
            seed == 1 or shutil.copytree(f"grid/{name}_seed-1", folder)
            config, summary = folder / "config.toml", json.loads((folder / "summary.json").read_text())
            config.write_text(config.read_text().replace("seed = 1", f"seed = {seed}"))
            summary["test"]["mean"] = None if mean == 9 and seed > 1 else mean
            (folder / "summary.json").write_text(json.dumps(summary))
    swept = es.sweep(seeds="1-5", out="grid", resume=True, quiet=True)
    assert swept.best == {"sigma": 0.2}
    assert [(row["failed"], row["median"]) for row in swept.results] == [(4, 5), (0, 5)]


@pytest.mark.parametrize(("values", "trials"), [([0.01, 1], None), ("0:1", 4)])
def test_different_tasks_are_listed_and_none_wins(values, trials):
    Path("toy.py").write_text(TOY)
    swept = es.sweep("toy.py:Toy", seeds=[1], vary={"env_arg.effort": values}, trials=trials, **KEYWORDS)
    assert swept.best is None and not (swept.path / "best.toml").exists()
    assert len(swept.results) == (trials or 2) and not any(row["p_value"] for row in swept.results)
    assert not trials or all(0 < row["env_arg.effort"] < 1 for row in swept.runs)
