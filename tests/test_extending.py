"""A new optimizer, model and compiled environment: one file each, dropped into a copy of the package."""

import re
import shutil
from pathlib import Path

from helpers import TESTS, TWO, outcome, run, summary

from es_controller import load_policy


def test_one_new_file_each_passes_its_contract_and_trains():
    shutil.copytree(TESTS.parent / "es_controller", "site/es_controller", ignore=lambda *_: ["__pycache__"])
    shutil.copytree(TESTS / "additions", "site/es_controller", dirs_exist_ok=True)
    env = {"PYTHONPATH": f"{Path('site').absolute()}:{TESTS}"}

    contracts = " ".join(map(str, TESTS.glob("*/test_*_contract.py")))
    printed = run(f"pytest -v -p no:cacheprovider {contracts} -k 'hill-climber or smoothed or valley'", env=env)
    passed = set(re.findall(r"test_(\w+)_contract.py::\S*(hill-climber|smoothed|valley)\S* PASSED", printed))
    assert passed == {
        ("optimizer", "hill-climber"),
        ("model", "smoothed"),
        ("environment", "valley"),
        ("problem", "valley"),
    }

    line = "es-train valley -o hill-climber --test-episodes 5"
    assert "on the fast simulator" in run(f"{line} {TWO} --out two", env=env)
    run(f"{line} --workers 1 --out one", env=env)
    assert outcome("one") == outcome("two") and load_policy("one").params.any()
    test = summary("one")["test"]
    assert test["mean"] > 80
    assert max(abs(ours - theirs) for ours, theirs in zip(test["simulator_returns"], test["returns"], strict=True)) < 1

    brief = "--population 16 --episodes 1 --max-generations 4 --eval-episodes 2 --test-episodes 2"
    printed = run(f"es-train valley --model smoothed --sigma 3 {brief} --out own", env=env)
    assert "smoothed, 2 parameters" in printed and "does not cover this kind of model" in printed
    assert f"{summary('own')['test']['mean']:.1f} +/-" in run("es-eval own --episodes 2 --workers 1", env=env)
    assert summary("own")["test"]["mean"] > 80
