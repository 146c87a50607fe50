"""A `CompiledEnv` of the user's, and the plants of the classic-control presets."""

import functools
import re
import types
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import plants
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import TESTS, TWO, outcome, repeat, run, summary
from in_process import evaluated
from samples import plan_for

import es_controller
from es_controller.core.metrics import STEPS
from es_controller.core.problem import Batch, Purpose
from es_controller.errors import RunError
from es_controller.kernels.translation import fingerprint
from es_controller.tasks.backends.comparison import first_difference, trace_gymnasium, trace_last_row
from es_controller.tasks.task import Task
from es_controller.zoo.registry import presets

SHORT = "--population 8 --max-generations 10 --eval-episodes 4 --test-episodes 8"
CLASSIC = ["cartpole", "pendulum", "acrobot", "mountain_car", "mountain_car_continuous"]


@pytest.mark.filterwarnings("ignore:.*(infinity|render modes)")
def test_it_is_a_gymnasium_environment_whose_constants_can_be_changed():
    check_env(plants.Cart(gravity=3))
    assert repr(plants.Cart(gravity=3).c.gravity) == "3.0"
    with pytest.raises(TypeError, match=r"no constant gravty.*gravity"):
        plants.Cart(gravty=3)


@pytest.mark.parametrize(
    "task", ["plants:Cart --env-arg gravity=3", "plants:ShortCart-v0", "plants:Dial --env-arg which=1"]
)
def test_the_fused_loop_gives_the_returns_of_the_python_face(task, es_train):
    assert "on its compiled code" in es_train(f"{task} {SHORT} --workers 1 --out fused")
    test = summary("fused")["test"]
    assert test["simulator_returns"] == pytest.approx(test["returns"], abs=1e-6) and len(set(test["returns"])) > 1


def test_the_same_bytes_on_any_ranks_across_a_resume_and_from_an_object(es_train):
    es_train(f"plants:Dial {SHORT} --workers 1 --out one")
    es_train(f"plants:Dial {SHORT} --max-generations 4 --workers 1 --out two")
    es_train(f"--out two --resume --max-generations 10 {TWO}")
    flags = {"population": 8, "max_generations": 10, "eval_episodes": 4, "test_episodes": 0, "workers": 1}
    es_controller.train(plants.Dial, out="object", quiet=True, **flags)
    assert outcome("one") == outcome("two") == outcome("object")


@mock.patch.dict(gymnasium.registry)  # the copies register their ids again
def test_compiled_code_is_kept_until_a_helper_changes(es_train):
    source = (TESTS / "plants.py").read_text()
    Path("plant.py").write_text(source)
    es_train(f"plant.py:Cart {SHORT} --out first")
    said = run(
        f"es-train plant.py:Cart {SHORT} --out again", env={"NUMBA_DEBUG_CACHE": "1", "NUMBA_DUMP_IR": "1"}, ranks=1
    )
    assert (
        re.search("data loaded from .*play_in_lanes", said) and "IR DUMP: Cart" not in said and "data saved" not in said
    )
    assert summary("again")["test"] == summary("first")["test"]
    Path("other.py").write_text(source.replace("10 * force", "4 * force"))
    es_train(f"other.py:Cart {SHORT} --out changed")
    changed = summary("changed")["test"]
    assert changed["simulator_returns"] == pytest.approx(changed["returns"]) != summary("first")["test"]["returns"]


def test_the_fingerprint_follows_every_value_that_the_code_reads():
    def of(gain=1.0, table=(1, 2), mass=3, bias=0):
        settings = types.ModuleType("settings")
        settings.MASS = mass
        scope = {"GAIN": gain, "TABLE": np.array(table), "settings": settings}
        exec("def make(bias):\n return lambda x: GAIN * TABLE[0] * settings.MASS + bias", scope)
        return fingerprint([scope["make"](bias)])

    assert len({of(), of(), of(gain=2.0), of(table=(1, 3)), of(mass=4), of(bias=1)}) == 5


@pytest.mark.parametrize(
    ("name", "message", "line"),
    [
        ("NotNumeric", r"numba cannot compile .*polyval.*--simulator gymnasium", "np.polyval"),
        ("Overrun", "IndexError", "observation[2, 0]"),
        ("Misfit", r"shape \(7,\) into shape \(1,\)", "observation[0] = np.zeros(7)"),
        ("WithSelf", "needs a @staticmethod start", "def start(self"),
        ("Unseeded", "Draw all random numbers from `rng`", None),
    ],
)
def test_a_mistake_is_refused_in_one_message_with_its_line(name, message, line, es_train):
    said = es_train(f"plants:{name} {SHORT} --out run", 2)
    assert re.search(message, said) and len(said.splitlines()) == 1 and not Path("run").exists()
    if line:
        assert line in (TESTS / "plants.py").read_text().splitlines()[int(re.search(r"line (\d+)", said)[1]) - 1]


def test_what_cannot_be_compiled_runs_as_python(es_train):
    assert "compiled code" not in es_train(f"plants:NotNumeric {SHORT} --workers 1 --simulator gymnasium")
    assert "does not cover OwnStep's own method step" in es_train("plants:OwnStep --dry-run")


@pytest.mark.parametrize(
    ("fault", "message"), [repeat("overrun_at=25", r"seed \d+: IndexError"), ("spin_at=25", r"for 0.3s\. It hangs")]
)
def test_a_fault_that_only_training_reaches_ends_the_run_and_blames_no_other_seed(fault, message):
    flags = f"--env-arg {fault} --sigma 5 --max-generations 20 --episode-timeout 0.3"
    said = run(f"es-train plants:Dial {flags}", 1, ranks=1)
    assert re.search(message, said)


def test_a_wrong_index_in_the_gymnasium_form_has_its_line():
    (env := plants.Dial(overrun_at=5)).reset(seed=0)
    with pytest.raises(IndexError) as raised:
        [env.step(1) for _ in range(20)]
    assert any(entry.path.name == "plants.py" for entry in raised.traceback)


def _playing(plan, seeds, params):
    normaliser = np.repeat([[0], [1]], plan.architecture.feature_count, axis=1)
    batch = Batch.of_one(Purpose.VALIDATION, np.array(params, "f"), normaliser, seeds)
    return evaluated(plan.problem(), batch)


def test_episodes_that_end_at_different_steps_do_not_disturb_each_other():
    plan, seeds, wobbly = plan_for("plants:Windy"), range(100, 121), [0, 0, 1, 0, 0]
    together = _playing(plan, seeds, wobbly)
    assert len(set(together.metrics[STEPS])) > 5
    np.testing.assert_array_equal(together.table, [_playing(plan, [seed], wobbly).table[0] for seed in seeds])


def test_a_failure_among_many_episodes_names_the_seed_of_its_own_episode():
    def start_of(seed):
        return plants.Dial().reset(seed=seed)[0][0, 0]

    high = next(seed for seed in range(99) if start_of(seed) == 3)
    low = [seed for seed in range(99) if start_of(seed) < 0]
    rising = [0] * 8 + [1]
    with pytest.raises(RunError, match=f"seed {high}: IndexError"):
        _playing(plan_for("plants:Dial", env_arg={"overrun_at": 25}), [*low[:3], high, *low[3:6]], rising)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, {}) for name in CLASSIC),
        ("cartpole", {"sutton_barto_reward": True}),
        ("pendulum", {"g": 4, "max_episode_steps": 30}),
        ("mountain_car", {"goal_velocity": 0.045}),
    ],
)
def test_a_classic_plant_follows_gymnasium_to_the_end_of_an_episode(name, arguments):
    task = Task(presets()[name].env_id, arguments)
    simulator, env = presets()[name].simulator.build(task, None), task.make()
    for seed in range(5):
        outputs = pumping(env, seed)
        ours = trace_last_row(simulator, env.observation_space, outputs, [seed])
        assert first_difference(trace_gymnasium(env, outputs, seed), ours, 1e-3) is None


def pumping(env, seed):
    """Pushing along the last speed reaches the walls, the speed limits and the goals."""
    observation, rows, ended = env.reset(seed=seed)[0], [], False
    while not ended:
        if isinstance(space := env.action_space, gymnasium.spaces.Discrete):
            rows.append(np.eye(space.n, dtype="f")[action := (space.n - 1) * int(observation[-1] > 0)])
        else:
            rows.append(action := np.sign(observation[-1:] + 1e-9) * space.high)
        observation, _, *ends, _ = env.step(action)
        ended = any(ends)
    return np.array([*rows, rows[-1]])


def test_a_gymnasium_that_has_changed_is_trained_on_itself(es_train, monkeypatch):
    kind = type(gymnasium.make("Pendulum-v1").unwrapped)
    monkeypatch.setattr(kind, "__init__", functools.partialmethod(kind.__init__, g=9.0))
    said = es_train("pendulum --dry-run")
    assert "differ in the observation of step 2. Training on Gymnasium" in said and "population 24" in said


def test_a_run_from_before_its_task_had_a_preset_goes_on_without_it(es_train, monkeypatch):
    line = "MountainCarContinuous-v0 --population 4 --max-steps 9 --eval-episodes 1 --test-episodes 0 --workers 1"
    with monkeypatch.context() as earlier:
        earlier.delitem(presets(), "mountain_car_continuous")
        es_train(f"{line} --max-generations 1")
    said = es_train(f"{line} --max-generations 2 --resume")
    assert "MountainCarContinuous-v0-1, resuming" in said and "fast simulator" not in said
