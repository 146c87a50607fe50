"""The manual's examples, run in order with small budgets. `sh` and `python` blocks run; checks/ covers `text` ones."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import BIN, TESTS

from es_controller.cli import convert, evaluate, sweep, train, world_model

PAGES = [TESTS.parent / "README.md", *sorted(TESTS.parent.glob("docs/*.md"))]
# Shell functions that add the budgets. pip and pytest are what brought us here.
SMALL_BUDGETS = """
set -e
es-train() { command es-train "$@" --max-generations 2 --eval-episodes 2 --test-episodes 0; }
es-sweep() { command es-sweep "$@" --max-generations 2 --eval-episodes 2 --test-episodes 0; }
es-eval() { command es-eval "$@" --episodes 1 --max-steps 20; }
es-world-model() { command es-world-model "$@" --frames 100 --vae-epochs 1 --rnn-epochs 1; }
pip() { :; }
pytest() { :; }
"""


def blocks(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page):
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    environment |= dict.fromkeys(("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"), "1")
    shutil.copytree(TESTS.parent / "examples", "examples")
    for language, code in blocks(page):
        name = re.match(r"# (\S+\.py)\n", code)
        file = Path(name[1] if name else f"example.{language}")
        file.write_text(SMALL_BUDGETS + code if language == "sh" else code)
        program = {"sh": ["bash"], "python": ["python"], "toml": ["es-train", "--dry-run", "--config"]}[language]
        done = subprocess.run([*program, file], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, section in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if section:
            headings = re.findall("^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_every_flag_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    helps = "".join(command.build_parser().format_help() for command in (train, sweep, evaluate, convert, world_model))
    names = set(re.findall(r"--\w[\w-]*", helps)) - {"--version"}
    assert {name for name in names if name not in manual and f"--{name[2:].replace('-', '_')}" not in manual} == set()
