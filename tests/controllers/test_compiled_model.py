"""A `CompiledModel` on every back end, and the metrics of a plant."""

import csv
from pathlib import Path

import numpy as np
import pytest
from helpers import CASCADE, EXAMPLE, QUADROTOR, TWO, history, outcome, repeat, search_state, summary
from samples import plan_for

import es_controller as es
from es_controller.core.metrics import RETURN
from es_controller.core.problem import Batch, Job, Purpose, Watcher
from es_controller.problems.episodes import Venue
from es_controller.tasks.task import Task

PID = f"{QUADROTOR} --model {CASCADE} --test-episodes 10"
HEAD = (
    "import math\nimport es_controller as es\n\nclass Own(es.CompiledModel):\n    parameters = {'k': es.Real(0, 1)}\n"
)


def own(*lines):
    body = "".join(f"        {line}\n" for line in lines)
    Path("own.py").write_text(f"{HEAD}    @staticmethod\n    def control(p, memory, observation, action):\n{body}")
    return f"{QUADROTOR} --model own.py:Own --max-generations 5 --test-episodes 0"


def played(plan, problem, purpose, candidates=3, steps=60):
    named, rng = plan.space, np.random.default_rng(0)
    params = named.params_of(rng.normal(0, 0.3, (candidates, named.size)))
    batch = Batch(purpose, candidates, params, [3, 4], np.zeros((2, 0)), max_steps=steps, parameter_type=np.float64)
    return problem.run(Job(batch, range(batch.episodes)), Watcher()).metrics


def test_a_pid_is_tuned_and_named_everywhere(es_train):
    said = es_train(f"{PID} --param angle_p=2.1 --max-env-steps 1e6 --out run")
    result, rows = summary("run"), history("run")
    assert (
        "on its compiled code" in said and "angle_p=2.1," in said and f"x_p={result['parameters']['x_p']:.4g}" in said
    )
    assert result["test"]["mean"] > 0.7 * es.evaluate(env=QUADROTOR, model=CASCADE, episodes=10).mean
    assert es.load_policy("run", model=CASCADE).parameters == result["parameters"]
    assert set(result["test"]["info"]) == {"tilt", "overshoot", "effort"} and float(rows[0]["info_tilt"]) > 0
    assert len({row["param_angle_p"] for row in rows}) > 10 and not result["parameters_on_bounds"]


def test_it_gives_the_same_bytes_on_two_workers_and_across_a_resume(es_train):
    line = f"{QUADROTOR} --model own_controllers:Smoothed --test-episodes 0 --population 64 --episodes 4"
    es_train(f"{line} --max-generations 30 --out whole")
    es_train(f"{line} --max-generations 11 --out parts")
    es_train(f"--max-generations 30 --out parts --resume {TWO}")
    assert outcome("parts", "own_controllers:Smoothed") == outcome("whole", "own_controllers:Smoothed")
    assert search_state("parts") == search_state("whole") and type(summary("whole")["parameters"]["window"]) is int


@pytest.mark.parametrize("name", ["ThreeLoops", "Smoothed", *map(repeat, ["StateFeedback", "Observer", "Sliding"])])
def test_lanes_the_scalar_path_and_gymnasium_agree_to_the_bit(name):
    problem = (plan := plan_for(QUADROTOR, model=f"own_controllers:{name}")).problem()
    in_lanes, on_gymnasium = (played(plan, problem, each, 9) for each in (Purpose.VALIDATION, Purpose.TEST))
    (loop,) = problem._loops[Purpose.VALIDATION]
    assert loop._controller.state.entries.all() and loop.environment.world.entries.all()
    loop._controller.state.entries[1:] = loop.environment.world.entries[3:] = 0
    for other in (on_gymnasium, played(plan, problem, Purpose.VALIDATION, 9)):
        np.testing.assert_equal(other, in_lanes)
    assert len(set(in_lanes[RETURN])) == 18


@pytest.mark.parametrize(
    ("task", "model"),
    [
        ("cartpole", "BangBang"),
        ("hopper", "AnySize"),
        *(
            repeat(task, "AnySize")
            for task in ("lunar_lander_continuous", "bipedal_walker", "car_racing", "lunar_lander", "plants:Carts")
        ),
    ],
)
def test_it_runs_on_every_simulator_as_on_gymnasium(task, model):
    problem = (plan := plan_for(task, model=f"own_controllers:{model}")).problem()
    assert plan.settings.task.on_simulator and plan.settings.search.adapt and not plan.simulator_aids
    if task == "bipedal_walker":  # a fall goes differently in Box2D
        problem.venues[Purpose.TEST] = Venue(Task("es_controller/FastBipedalWalker-v0"))
    fast, true = (
        played(plan, problem, each, steps=200 if task == "cartpole" else 8)[RETURN]
        for each in (Purpose.VALIDATION, Purpose.TEST)
    )
    assert fast == pytest.approx(true, rel=0.02, abs=0.05) and np.ptp(true) > 0


@pytest.mark.parametrize(
    ("lines", "code", "message"),
    [
        (["action = observation[:2]"], 2, "must fill its argument"),
        (["return observation[:2]"], 2, "must fill its argument"),
        repeat(["action[0] = p.kp"], 2, "kp"),
        repeat(["action[0] = 2 ** -int(p.k + 1)"], 2, "gives 0.5 in Python"),
        (["action[:] = 5 + observation[6 * int(p.k > 0.6)]"], 1, "out of bounds"),
    ],
)
def test_a_mistake_gets_its_line(lines, code, message, es_train):
    last = es_train(own(*lines), code).splitlines()[-1]
    assert message in last and "own.py, line 8" in last


def test_nan_from_some_candidates_ranks_them_last(es_train):
    es_train(f"{own('action[:] = 4.9 + math.sqrt(0.6 - p.k) * 1e-9')} --out run")
    assert summary("run")["invalid_episodes"] > 0 and summary("run")["parameters"]["k"] <= 0.6


def test_metrics_start_as_declared_and_are_the_same_in_python():
    source = EXAMPLE.read_text().replace('("tilt", "overshoot", "effort")', '{"tilt": 9, "overshoot": 0, "effort": 0}')
    infos = []
    for in_python in (False, True):
        exec(source, scope := {"__name__": "plant"})
        env = type("Drone", (scope["Quadrotor"],), {"in_python": in_python})()
        assert env.reset(seed=0)[1] == {"tilt": 9, "overshoot": 0, "effort": 0}
        infos.append([env.step([1, 3])[4] for _ in range(3)][-1])
    assert infos[0] == infos[1] == {"tilt": 9, "overshoot": 0, "effort": pytest.approx(0.24)}


@pytest.mark.parametrize(("metrics", "message"), [('("tilt")', "must be names"), ('("tilt", "steps")', "'steps'")])
def test_bad_metrics_are_refused(metrics, message, es_train):
    Path("own.py").write_text(EXAMPLE.read_text().replace('("tilt", "overshoot", "effort")', metrics))
    assert message in es_train("own.py:Quadrotor --dry-run", 2)


def test_a_sweep_varies_a_start_and_a_constant_and_lists_the_metrics():
    vary = {"param.x_p": "0.1:0.3:2", "mass": [1.0, 1.1]}
    swept = es.sweep(QUADROTOR, model=CASCADE, seeds=[1], vary=vary, max_generations=1, test_episodes=2, quiet=True)
    assert [(row["param.x_p"], row["env_arg.mass"]) for row in swept.runs] == [
        (0.1, 1),
        (0.1, 1.1),
        (0.3, 1),
        (0.3, 1.1),
    ]
    for table in ("runs.csv", "results.csv"):
        tilts = [float(row["info_tilt"]) for row in csv.DictReader((swept.path / table).read_text().splitlines())]
        assert tilts == [summary(row["path"])["test"]["info"]["tilt"] for row in swept.runs]
    assert "<th>tilt</th>" in (swept.path / "report.html").read_text()
