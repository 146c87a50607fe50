"""es-report, the curve, the advice and TensorBoard."""

import base64
import io
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ECHO, TWO, Command, history, repeat, summary
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from es_controller import train
from es_controller.cli import report
from es_controller.reports import charts
from es_controller.reports.comparison import settings_of
from es_controller.reports.stored_run import StoredRun
from es_controller.store.history import COLUMNS
from es_controller.store.run_folder import RunFolder

HOSTILE = "<img src=x onerror=alert(1)>$\\frac$"


@pytest.fixture
def page(es_train):
    def make(line):
        es_train(f"{line} --out page.html", main=report.main)
        return Path("page.html").read_text()

    return make


@pytest.fixture(scope="module")
def six_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("six")
    small = {"population": 8, "max_generations": 4, "eval_episodes": 3, "test_episodes": 5, "workers": 1, "quiet": True}
    return [
        train("cartpole", optimizer=optimizer, seed=seed, out=folder / f"{optimizer}-{seed}", **small)
        for optimizer in ("ars", "ga")
        for seed in range(3)
    ]


def test_a_report_shows_the_run(six_runs, page):
    first = six_runs[0]
    html = page(str(first.path))
    for fact in ("max_generations", f"{first.summary['test']['mean']:.1f} +/-", "95% interval", "Restarts", " MB"):
        assert fact in html
    assert f"es-train --config {first.path}/config.toml" in html
    assert html.count("data:image/svg+xml") == 6
    assert Image.open(io.BytesIO(base64.b64decode(re.search('image/webp;base64,([^"]*)', html)[1]))).n_frames > 2


def test_runs_that_differ_only_in_seed_become_a_mean_with_a_band(six_runs, page):
    groups = charts.styled(settings_of([StoredRun.read(RunFolder(each.path)) for each in six_runs]))
    assert [[each.settings["seed"] for each in group.runs] for group in groups] == [[0, 1, 2]] * 2
    returns = np.array([[float(row["return_mean"]) for row in history(each)] for each in six_runs[:3]])
    drawn = charts.mean_and_band(groups[0].runs, "generation", "return_mean")
    np.testing.assert_allclose(drawn, [[1, 2, 3, 4], returns.mean(0), returns.min(0), returns.max(0)])
    assert "ga-0, ga-1, ga-2 (optimizer ga)" in page(" ".join(str(each.path) for each in six_runs))


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium and chromedriver")
@pytest.mark.parametrize("count", [repeat(1), 6])
def test_chromium_opens_it_with_no_request_no_error_and_no_sideways_scrolling(count, six_runs, page):
    from selenium import webdriver

    page(" ".join(str(each.path) for each in six_runs[:count]))
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    quiet = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*quiet.split(), "disable-sync", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    address = Path("page.html").absolute().as_uri()
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get_log("performance")
        for width in (1280, 360):
            screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
            browser.get(address)
            browser.execute_script("document.querySelectorAll('details').forEach(each => each.open = true)")
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width
            shown = browser.execute_script("return [...document.images].filter(each => each.naturalWidth).length")
            assert shown == (7 if count == 1 else 8)  # several runs also get the chart of their scores
        events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
        assert browser.get_log("browser") == []
    asked = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in asked if not url.startswith("data:")} == {address}


def test_html_in_a_name_a_setting_or_an_error_stays_text(finished_run, page):
    with pytest.raises(RuntimeError, match="onerror"):
        train("toy_envs:Echo-v0", env_arg={"fault": "raise", "message": HOSTILE}, out=HOSTILE, workers=1)
    html = page(f"'{HOSTILE}' {finished_run}")
    assert "<img src=x" not in html
    assert "ZeroDivisionError: &lt;img src=x onerror=alert(1)&gt;" in html
    result = train("toy_envs:Echo-v0", max_generations=2, out=HOSTILE + "2", workers=1)
    shown = result._repr_html_()
    assert "<img src=x" not in shown
    assert "over 100 episodes" in shown
    assert base64.b64encode((result.path / "curve.png").read_bytes()).decode() in shown


def test_a_run_in_progress_a_killed_one_and_an_empty_one(page):
    command = Command(f"es-train {ECHO} --max-time 1h --env-arg pause=0.001 --workers 1 --out run")
    command.wait_for_generation("run")
    assert "in progress" in page("run")
    command.kill_everything()
    with Path("run/history.csv").open("a") as file:
        file.write("9999,16")
    assert "--resume continues it" in (html := page("run"))
    assert "the episode of seed 0" in html and "Return against seconds" in html
    Path("empty").mkdir()
    assert "no generation yet" in page("empty")
    assert "2 runs" in page("empty run")


def test_what_is_no_run_or_is_damaged_is_refused(finished_run, es_train):
    shutil.copytree(finished_run, "runs/one")
    assert "no run folder none" in es_train("none", 2, report.main)
    assert "such as runs/one" in es_train("runs", 2, report.main)
    assert "must end in .html" in es_train("runs/one --out runs/one/best.h5", 2, report.main)
    for name in ("summary.json", "history.csv"):
        Path("runs/one", name).write_text("[1, 2")
        assert name in es_train("runs/one", 2, report.main)


def test_a_history_that_a_spreadsheet_saved_reads_the_same(finished_run):
    shutil.copytree(finished_run, "run")
    lines = Path("run/history.csv").read_text().upper().splitlines()
    edited = "".join(", ".join([*reversed(line.split(",")), "note"]) + "\r\n" for line in lines)
    Path("run/history.csv").write_text(edited + " \r\n", encoding="utf-8-sig")
    np.testing.assert_equal(
        StoredRun.read(RunFolder(Path("run"))).history, StoredRun.read(RunFolder(finished_run)).history
    )


def test_ten_thousand_generations_make_a_small_page(finished_run, page):
    shutil.copytree(finished_run, "run")
    rows = np.random.default_rng(0).random((10_000, len(COLUMNS)))
    rows[:, :4] = np.arange(1, len(rows) + 1)[:, None]
    np.savetxt("run/history.csv", rows, "%g", ",", header=",".join(COLUMNS), comments="")
    assert "10,000 generations" in (html := page("run"))
    assert len(html) < 1_000_000


def test_a_finished_run_leaves_a_curve(finished_run):
    colours = Image.open(finished_run / "curve.png").convert("RGB").getcolors(10**6)
    assert {colour: count for count, colour in colours}[0x00, 0x72, 0xB2] > 500


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (f"{ECHO} --sigma 0.002 --max-generations 20", "Still improving"),
        (f"{ECHO} --env-arg reward=1 --max-generations 20", "Returns are flat"),
        ("toy_envs:Bowl-v0 --adapt 0 --population 8 --episodes 1 --max-generations 2000", "The step size collapsed"),
        (f"{ECHO} --env-arg luck=20 --episodes 4 --max-generations 100", "Noise swamps"),
        repeat(
            f"{ECHO} --max-steps 1 --env-arg steps=50 --env-arg pause=0.02 --eval-every 1 --eval-episodes 1 "
            "--max-generations 3 --workers 3 --oversubscribe",
            "Ranks were mostly idle",
        ),
    ],
)
def test_advice_comes_when_it_applies(flags, advice, es_train, page):
    assert f"Advice     {advice}" in es_train(f"--workers 1 {flags} --out run")
    assert advice in page("run")


def test_idle_ranks_are_blamed_on_the_optimizer_if_that_is_where_the_time_went(es_train):
    line = f"{ECHO} --env-arg size=900 --env-arg steps=1 -o cma --eval-every 1000 --max-time 3s {TWO}"
    printed = " ".join(es_train(line).split())
    assert "Warning: The optimizer will cost more than the episodes" in printed
    assert re.search(
        r"idle \(\d+% busy\), as the optimizer itself took \d+% of the time. Use --optimizer sep-cma", printed
    )


def test_a_healthy_run_gets_no_advice(es_train):
    line = f"{ECHO} --env-arg pause=0.0005 --population 16 --max-generations 30 --workers 2 --oversubscribe --out run"
    assert "Advice" not in es_train(line)
    assert summary("run")["seconds"] > 2


@pytest.mark.parametrize("drawn_alike", [pytest.param(True, marks=pytest.mark.slow), False])
def test_advice_when_the_simulator_and_the_test_disagree(drawn_alike, es_train, monkeypatch):
    if not drawn_alike:  # stands for a release of Gymnasium that draws another picture
        for part in ("road", "indicators"):
            monkeypatch.setattr(f"gymnasium.envs.box2d.car_racing.CarRacing._render_{part}", lambda *_: None)
    line = "car_racing --simulator fast --init car_racing --sigma 0.001 --max-generations 1 --eval-episodes 1"
    printed = es_train(f"{line} --test-episodes 1 --workers 1")
    assert ("Advice     The simulator and the test disagree" in printed) != drawn_alike


def test_tensorboard_reads_our_events_across_a_resume(es_train):
    line = f"{ECHO} --workers 1 --out run --resume --test-episodes 2"
    es_train(f"{line} --max-generations 2")
    es_train(f"{line} --max-generations 4 --tensorboard")
    es_train(f"{line} --max-generations 7")
    events = EventAccumulator("run/tensorboard").Reload()
    for tag, column in (("population/mean", "return_mean"), ("validation/mean", "eval_return")):
        expected = [(int(row["generation"]), np.float32(row[column])) for row in history("run") if row[column]]
        assert [(event.step, event.value) for event in events.Scalars(tag)] == expected
    assert [event.value for event in events.Scalars("test/mean")] == [np.float32(summary("run")["test"]["mean"])]
