"""The statistics over training seeds, and the tables and figures that hold them."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from es_controller.reports import charts, statistics, tables
from es_controller.reports.comparison import Comparison, Setting
from es_controller.reports.curves import close_up
from es_controller.reports.stored_run import StoredRun
from es_controller.store.history import COLUMNS
from es_controller.store.run_folder import RunFolder

SAMPLES = [np.random.default_rng(count).standard_t(3, count).round(1) for count in (5, 7, 10, 30)]


def setting(value, scores, **settings):
    def run(seed, score):
        history = dict.fromkeys(COLUMNS, np.arange(1.0, 21)) | {"eval_return": score * (1 - 0.3 ** np.arange(20.0))}
        summary = {"stop_reason": "max_generations", "test": {"mean": score, "info": {}}}
        return StoredRun(RunFolder(Path("run")), {"task": "cartpole", "seed": seed, **settings}, history, summary)

    return Setting({"env_arg.name": value}, [run(*pair) for pair in enumerate(scores)])


@pytest.mark.parametrize("scores", SAMPLES, ids=len)
def test_the_interquartile_mean_and_its_interval_agree_with_scipy(scores):
    def trimmed(sample, axis=0):
        return stats.trim_mean(sample, 0.25, axis)

    assert statistics.interquartile_mean(scores) == pytest.approx(trimmed(scores))
    theirs = stats.bootstrap((scores,), trimmed, n_resamples=50_000, method="percentile", random_state=0)
    assert statistics.bootstrap_interval(scores) == pytest.approx(theirs.confidence_interval, abs=0.05 * scores.std())


@pytest.mark.parametrize("scores", SAMPLES, ids=len)
def test_the_probability_of_improvement_and_its_p_value_agree_with_scipy(scores):
    others = SAMPLES[1] - 0.5
    theirs = stats.mannwhitneyu(scores, others, method=stats.PermutationMethod(20_000, random_state=0))
    assert statistics.probability_of_improvement(scores, others) == pytest.approx(theirs.statistic / len(scores) / 7)
    assert statistics.p_value(scores, others) == pytest.approx(theirs.pvalue, abs=0.02)


@pytest.mark.parametrize(("seeds", "verdict"), [(3, "too few seeds"), (4, "unlikely to be luck")])
def test_even_a_clear_lead_needs_four_seeds(seeds, verdict):
    comparison = Comparison([setting("a", np.arange(seeds) + 100.0), setting("b", np.arange(seeds) + 0.0)])
    assert verdict in comparison.conclusions()[0]


def test_and_more_among_many_settings():
    comparison = Comparison([setting(name, np.arange(4) + 100.0 * name) for name in range(4)])
    assert not any("unlikely to be luck" in sentence for sentence in comparison.conclusions())


def test_runs_that_began_on_different_presets_are_pointed_out():
    mixed = Setting({}, [*setting("a", [1.0], sigma=0.1).runs, *setting("a", [1.0, 2.0], sigma=0.2).runs[1:]])
    assert any("differ in sigma" in sentence for sentence in Comparison([mixed]).conclusions())


def test_the_close_up_parts_scores_that_look_alike_from_zero():
    low, high = close_up([setting("a", [903.0, 904.0]).runs, setting("b", [930.0, 931.0]).runs])
    assert 800 < low < 903 and 931 < high < 1000


def test_a_users_text_stays_text():
    hostile = "=<b>$\\frac{x$ & a_b|c"
    comparison = Comparison([setting(hostile, [1.0, 2.0]), setting("plain", [3.0, 4.0])])
    assert list(csv.reader(io.StringIO(tables.results_as_csv(comparison))))[1][0] == f"'{hostile}"
    assert r"=\<b\>\$\\frac{x\$ \& a\_b\|c" in tables.as_markdown(comparison)
    assert r"\$\textbackslash{}frac\{x\$ \& a\_b\textbar{}c" in tables.as_latex(comparison)
    for kind, start in {"pdf": b"%PDF", "png": b"\x89PNG", "svg": b"<?xml"}.items():
        assert charts.figure_for_a_paper(comparison, kind).startswith(start)  # as mathematics, it would not parse
