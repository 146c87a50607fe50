from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from es_controller.config import values
from es_controller.config.files import as_toml, read_config
from es_controller.config.options import OPTIONS, read_options
from es_controller.config.settings import Settings
from es_controller.errors import UsageError
from es_controller.launcher.hostfile import read_hosts
from es_controller.training.planning import make_plan
from es_controller.training.request import Request
from es_controller.zoo.registry import presets

CLEAN = 'task = "cartpole"\noptimizer = "sep-cma"\nmax_generations = 1000\nsigma = 0.5\nhidden = [32, 16]\n'


def read(content):
    Path("config.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_config(Path("config.toml"))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("optimizer", "Optimizer").replace("sep-cma", "SEP_CMA"),
        CLEAN.replace("max_generations", "MAX-GENERATIONS"),
        CLEAN.replace("1000", '" 1000"').replace("0.5", '"0.5"').replace("[32, 16]", '"32, 16"'),
        CLEAN.replace("1000", "1e3").replace("sigma", "sigma_init"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(saved):
    assert read(saved) == read(CLEAN)
    assert read(CLEAN)["hidden"] == (32, 16)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN.replace('"sep-cma"', "sep-cma"), "line 2"),
        (CLEAN.replace("0.5", '"0,5"'), "sigma is '0,5'"),
        (CLEAN.replace("1000", '"1.000"'), "without separators"),
        (CLEAN + "SIGMA = 0.2", "also given"),
        (CLEAN + "popsize = 3\npoplation = 3", "is no setting"),
        (CLEAN + "population = true", "whole number"),
        (CLEAN + "format_version = 3", "newer es-controller"),
        pytest.param("#" * 11_000_000, "10 MB", id="huge"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
    ],
)
def test_an_unclear_file_gets_a_message(saved, message):
    with pytest.raises(UsageError, match=message):
        read(saved)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("10M", 600), ("2 h", 7200), ("01:30:00", 5400), ("1h30m", 5400), ("1-0:0:0", 86400), (45, 45)],
)
def test_durations(text, seconds):
    assert values.duration(text) == seconds


@given(st.sampled_from(sorted(OPTIONS)), st.text() | st.floats() | st.integers() | st.lists(st.integers() | st.text()))
def test_any_value_is_refused_or_survives_the_config_file(name, value):
    try:
        given_options = read_options({"task": "t", "optimizer": "cma", name: value})
    except UsageError as error:
        assert name.replace("_", "-") in str(error).replace("_", "-")
        return
    settings = Settings.of(given_options)
    assert Settings.of(read(as_toml(settings))) == settings


def test_env_args_keep_their_types():
    typed = ["a=1", "b=false", "c=4x4", "d=(1, 2.5)", "e='7'", "f=x=y"]
    assert values.keyword_arguments(typed) == {"a": 1, "b": False, "c": "4x4", "d": (1, 2.5), "e": "7", "f": "x=y"}


def resolved(**flags):
    return make_plan(Request.read(flags), None, lambda: 10**12).settings


def test_flag_beats_config_beats_preset_beats_default():
    Path("mine.toml").write_text("population = 10\nepisodes = 7")
    settings = resolved(task="Pendulum-v1", config="mine.toml", episodes="9")
    assert (settings.episodes.episodes, settings.optimizer.population, settings.search.seed) == (9, 10, 0)
    assert settings.optimizer.sigma == presets()["pendulum"].settings["sigma"] != Settings.of({}).optimizer.sigma


def test_a_budget_replaces_the_presets_rules_and_a_target_keeps_its_backstop():
    timed = resolved(task="cartpole", max_time=5).stop
    assert (timed.max_generations, timed.target_return) == (None, None)
    patient = resolved(task="cartpole", patience=3).stop
    assert (patient.max_generations, patient.target_return) == (presets()["cartpole"].settings["max_generations"], None)


def test_no_two_groups_share_a_setting():
    names = [name for group in Settings.of({}).groups for name in group.options()]
    assert len(names) == len(set(names))


def test_the_old_scripts_flags(es_train):
    old = {"num_worker": "16", "num_worker_trial": "2", "num_episode": "4", "max_length": "-1", "seed_start": "111"}
    assert read_options(old) == {"workers": 16, "population": 32, "episodes": 4, "seed": 111}
    assert read_options({"num_worker": 1}) == {"workers": 1}
    printed = es_train(
        "cartpole -o cma --antithetic 1 --sigma_decay 0.9 --retrain 1 --init_opt '' --dream_mode 0 --dry-run"
    )
    assert printed.count("has no effect on cma") == 3
    assert "no effect" not in es_train("cartpole -o pepg --antithetic 0 --sigma_decay 0.9 --retrain 1 --dry-run")


def test_host_files():
    Path("hosts").write_bytes(b"\xef\xbb\xbf# ours\r\nother slots=4\r\n\r\nlocalhost:2\r\nthird\r\nthird  # again\r\n")
    assert list(read_hosts(Path("hosts")).items()) == [("localhost", 2), ("other", 4), ("third", 2)]
    for content, message in (("other slots=2", "does not list this machine"), ("localhost\n-oProxy x", "line 2")):
        Path("hosts").write_text(content)
        with pytest.raises(UsageError, match=message):
            read_hosts(Path("hosts"))
