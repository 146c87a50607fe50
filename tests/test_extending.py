"""A new optimizer, model and back end: one file each, in the folders that the registries search."""

import re
from pathlib import Path

from helpers import TESTS, run, summary

from es_controller import load_policy

# As if the files of additions/ lay in the package.
ADDED = f"""
import importlib.machinery, sys

class Finder:
    def find_spec(name, path=None, target=None):
        if name in ("es_controller.zoo", "es_controller.policies", "es_controller.search.optimizers"):
            spec = importlib.machinery.PathFinder.find_spec(name, path)
            spec.submodule_search_locations.append("/".join([{str(TESTS / "additions")!r}, *name.split(".")[1:]]))
            return spec

sys.meta_path.insert(0, Finder)
"""
USING = """
from es_controller.cli import evaluate, train

assert not train.main("valley -o hill-climber --test-episodes 5 --out one".split())
brief = "--population 16 --episodes 1 --max-generations 4 --eval-episodes 2 --test-episodes 2"
assert not train.main(f"valley --model smoothed --sigma 3 {brief} --out own".split())
assert not evaluate.main("own --episodes 2".split())
"""


def test_one_new_file_each_passes_its_contract_and_trains():
    Path("sitecustomize.py").write_text(ADDED)
    env = {"PYTHONPATH": f"{Path.cwd()}:{TESTS}"}
    contracts = " ".join(map(str, TESTS.glob("*/test_*_contract.py")))
    printed = run(f"pytest -v -p no:cacheprovider {contracts} -k 'hill-climber or smoothed or valley'", env=env)
    passed = set(re.findall(r"test_(\w+)_contract.py::\S*(hill-climber|smoothed|valley)\S* PASSED", printed))
    assert passed == {("optimizer", "hill-climber"), ("model", "smoothed"), ("backend", "valley")}

    Path("using.py").write_text(USING)
    printed = run("python using.py", env=env, ranks=1)
    assert "on the fast simulator" in printed and load_policy("one").params.any()
    test = summary("one")["test"]
    assert test["mean"] > 80
    assert max(abs(ours - theirs) for ours, theirs in zip(test["simulator_returns"], test["returns"], strict=True)) < 1
    assert "smoothed, 2 parameters" in printed and "does not cover this kind of model" in printed
    assert printed.count(f"{summary('own')['test']['mean']:.1f} +/-") == 2 and summary("own")["test"]["mean"] > 80
