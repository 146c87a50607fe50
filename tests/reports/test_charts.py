"""Charts of many runs, and of runs of unequal length."""

import re
from pathlib import Path

import numpy as np
import pytest

from es_controller.reports import charts
from es_controller.reports.comparison import settings_of
from es_controller.reports.page import render_report
from es_controller.reports.stored_run import StoredRun
from es_controller.store.history import COLUMNS
from es_controller.store.run_folder import RunFolder


def made_up_run(returns, **settings):
    history = dict.fromkeys(COLUMNS, np.arange(1.0, len(returns) + 1))
    history |= dict.fromkeys(("return_mean", "eval_return"), np.array(returns, float))
    return StoredRun(RunFolder(Path("run")), {"task": "cartpole", **settings}, history, {})


@pytest.mark.parametrize("x", charts.AXES)
def test_the_mean_does_not_jump_where_a_run_ends(x):
    runs = [made_up_run([0, 100], seed=0), made_up_run([0, 10, 20, 30], seed=1)]
    drawn = charts.mean_and_band(runs, x, "eval_return")
    np.testing.assert_array_equal(drawn, [[1, 2, 3, 4], [0, 55, 60, 65], [0, 10, 20, 30], [0, 100, 100, 100]])


@pytest.mark.parametrize("count", [3, 10, 30, 100])
def test_no_two_groups_are_drawn_alike(count):
    groups = charts.styled(settings_of([made_up_run([1, 2, 3], sigma=number + 1) for number in range(count)]))
    curves = re.findall(r'style="fill: none; ([^"]*stroke-width: 2[^"]*)"', charts.step_size_svg(groups).decode())
    assert len(set(curves)) == count


def test_the_legend_shows_each_groups_line_and_number(monkeypatch):
    monkeypatch.setattr("es_controller.reports.page.advise", lambda run: [])
    html = render_report(settings_of([made_up_run([1, 2, 3], sigma=number + 1) for number in range(10)]))
    entries = re.findall(r"<li>(<svg.*?</svg>)(\d+)\. ", html)
    assert len({line for line, _ in entries}) == 10
    assert [int(number) for _, number in entries] == list(range(1, 11))
