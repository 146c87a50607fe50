"""The manual's examples, run in order with small budgets. `sh` and `python` blocks run; checks/ covers `text` ones."""

import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import MAINS, TESTS, repeat, run

from es_controller.cli import convert, evaluate, sweep, train, world_model

PAGES = [TESTS.parent / "README.md", *sorted(TESTS.parent.glob("docs/*.md"))]
COSTLY = {"agents.md", "model-files.md", "sweeps.md", "world-models.md"}  # their subjects have tests of their own
_SHORT = "--max-generations 2 --eval-episodes 2 --test-episodes 0"
SMALL_BUDGETS = {"es-train": _SHORT, "es-sweep": _SHORT, "es-eval": "--episodes 1 --max-steps 20"}
SMALL_BUDGETS["es-world-model"] = "--frames 100 --vae-epochs 1 --rnn-epochs 1"
# With these, bash prints the commands of a line in place of running them. pip and pytest are what brought us here.
ONLY_PRINT = "".join(f'{name}() {{ printf "%q " {name} "$@"; echo; }}; ' for name in [*MAINS, "mpirun"])
ONLY_PRINT += "pip() { :; }; pytest() { :; }; "


def blocks(page):
    return re.findall(r"^```(sh|python|toml|c)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [repeat(page) if page.name in COSTLY else page for page in filter(blocks, PAGES)],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, es_train):
    shutil.copytree(TESTS.parent / "examples", "examples")
    for language, code in blocks(page):
        name = re.match(r"(?:#|//) (\S+\.(?:py|c))\n", code)
        (file := Path(name[1] if name else f"example.{language}")).write_text(code)
        if language == "python":
            runpy.run_path(str(file), run_name="__main__")
        elif language == "toml":
            es_train(f"--dry-run --config {file}")
        for line in code.splitlines() if language == "sh" else ():
            for command in subprocess.check_output(["bash", "-ec", ONLY_PRINT + line], text=True).splitlines():
                if launched := re.match(r"mpirun -np (\d+) (.*)", command):
                    run(f"{launched[2]} {_SHORT}", ranks=int(launched[1]))
                elif command.startswith("action:"):  # the tutorial's C program has run
                    assert float(command.split()[1]) != 0
                else:
                    program, arguments = command.split(" ", 1)
                    es_train(f"{arguments} {SMALL_BUDGETS.get(program, '')}", main=MAINS[program].load())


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
