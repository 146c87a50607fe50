"""A plant means the same compiled and as a Gymnasium environment, and its compiled code is never stale."""

import random
import re
import types
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import repeat, run, summary
from samples import played_on, run_whole

from es_controller.core.problem import Batch, Purpose
from es_controller.kernels.translation import compiled, fingerprint
from es_controller.policies.architecture import Spaces
from es_controller.policies.network import NetworkArchitecture
from es_controller.tasks.backends.fast_forms import COMPILED
from es_controller.tasks.backends.plain import GYMNASIUM
from es_controller.tasks.task import Task

PLANT = """
import math, numpy as np, es_controller as es
from gymnasium.spaces import Box
{}

class Plant(es.CompiledEnv):
    observation_space = action_space = Box(-1, 1, (1,))
    state_size, max_episode_steps, constants = 1, 12, dict(which=0, n=2, k=0.7)

    @staticmethod
    def start(state, c, rng):
        state[0] = rng.uniform(-1, 1)

    @staticmethod
    def observe(state, c, observation):
        observation[0] = state[0]

    @staticmethod
    def advance(state, c, action, rng):
        state[0] += action[0]
        return {}, False
"""
ATOMS = ["state[0]", "action[0]", "c.n", "c.k", "-1", "3", "0.5", "800.0", "rng.normal()", "(state[0] > 0)"]
FORMS = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} // {})", "({} % {})", "({} ** {})", "min({}, {})"]
FORMS += ["math.exp({} * {})", "math.sqrt(abs({} * {}))", "({} < {})", "round(1.0 * {} * {})"]
KNOWN = ["c.n ** -1", "(state[0] > -20) + (state[0] < 20)", "1 / (1 + math.exp(1000 * abs(state[0])))"]


def expression(rng, depth):
    if not depth:
        return rng.choice(ATOMS)
    return rng.choice(FORMS).format(*(f"({expression(rng, rng.randrange(depth))} + 0)" for _ in range(2)))


@pytest.mark.parametrize("seed", [0, *map(repeat, range(1, 6))])
def test_random_arithmetic_gives_the_same_returns_in_the_fused_loop_and_in_the_gymnasium_form(seed):
    """One plant holds many rewards, as compiling is what takes time."""
    rng = random.Random(seed)
    rewards = [*KNOWN, *(expression(rng, 3) for _ in range(12))]
    Path("plant.py").write_text(PLANT.format("", f"({', '.join(f'1.0 * ({each})' for each in rewards)})[c.which]"))
    batch, finite = Batch.of_one(Purpose.VALIDATION, [0.7, 0.1], np.float32([[0], [1]]), range(5)), 0
    for which, reward in enumerate(rewards):
        task = Task("plant.py:Plant", {"which": which})
        network = NetworkArchitecture(*Spaces.of(task.make()))
        fused, plain = (run_whole(played_on(each, task, network), batch).table for each in (COMPILED, GYMNASIUM))
        np.testing.assert_array_equal(fused, plain, reward)
        finite += np.isfinite(fused[:, 0]).all()
    assert finite > 8


@pytest.mark.parametrize("reward", [KNOWN[0], repeat(KNOWN[1])])
def test_arithmetic_that_python_reads_differently_is_refused_with_its_line(reward, es_train):
    Path("plant.py").write_text(source := PLANT.format("", f"1.0 * ({reward})"))
    line = re.search(r"when it is compiled .*line (\d+)", es_train("plant.py:Plant", 2))[1]
    assert reward in source.splitlines()[int(line) - 1]


def test_a_helper_in_a_module_or_a_class_compiles():
    helpers, scope = types.ModuleType("helpers"), {"__name__": "plant"}
    exec("GAIN = 2\ndef drag(v): return GAIN * v", vars(helpers))
    scope["helpers"] = helpers
    exec("class Air:\n  lift = staticmethod(lambda v: v + 1)\ndef f(v): return helpers.drag(v) + Air.lift(v)", scope)
    f = compiled(scope["f"], {})
    assert numba.njit(lambda v: f(v))(3.0) == 10


HELPERS = {
    "vectorize": "import numba\n@numba.vectorize\ndef helper(a):\n    return GAIN * a",
    "jitclass": "import numba\n@numba.experimental.jitclass([])\nclass Helper:\n    def __init__(self): pass\n"
    "    def of(self, a): return GAIN * a\ndef helper(a): return Helper().of(a)",
    "defaults": "import typing\nclass Gains(typing.NamedTuple):\n    first: float\n    gain: float = GAIN\n"
    "def helper(a): return Gains(0.0).gain * a",
}


@pytest.mark.parametrize("kind", HELPERS)
def test_what_cannot_be_seen_into_is_not_kept(kind):
    exec(HELPERS[kind].replace("GAIN", "1.0") + "\ndef f(a): return helper(a)", scope := {"__name__": "plant"})
    assert not fingerprint([scope["f"]])[1]
    exec("import math, numpy as np\ndef g(a): return math.sin(np.abs(a))", scope)
    assert fingerprint([scope["g"]])[1]


OVERLOAD = "import numba.extending\ndef helper(a): return GAIN * a\n"
OVERLOAD += "@numba.extending.overload(helper)\ndef _helper(a): return lambda a: GAIN * a"


@pytest.mark.slow
@pytest.mark.parametrize("helper", [*HELPERS.values(), OVERLOAD], ids=[*HELPERS, "overload"])
def test_an_edited_helper_is_compiled_anew(helper):
    for gain in (1.0, -1.0):
        Path("plant.py").write_text(PLANT.format(helper.replace("GAIN", str(gain)), "helper(1.0)"))
        run(f"es-train plant.py:Plant --max-generations 1 --test-episodes 1 --out run{gain}", ranks=1)
        assert summary(f"run{gain}")["best_eval_return"] == summary(f"run{gain}")["test"]["mean"] == 12 * gain


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_compiled_again_and_one_that_cannot_be_written_is_done_without(damaged, monkeypatch):
    from es_controller.kernels import jit

    Path("source.py").write_text("def double(x):\n    return 2 * x")
    monkeypatch.setattr(jit, "folder_for", lambda *_: Path("cache").absolute())

    def doubled():
        exec(compile(Path("source.py").read_text(), Path("source.py").absolute(), "exec"), scope := {"__name__": "os"})
        return jit.kernel(scope["double"])(2)

    assert doubled() == 4
    (file,) = Path("cache").rglob(damaged)
    file.write_bytes(file.read_bytes()[:40])
    assert doubled() == 4 and file.stat().st_size > 40
    file.unlink(), file.mkdir()
    assert doubled() == 4


def test_three_values_from_advance_show_as_three(es_train):
    Path("plant.py").write_text(PLANT.format("", "-np.abs(state[0]) / 3, state[0] > np.pi"))
    assert re.search(r"not \(np.float64\(\S+\), np.False_, False\)", es_train("plant.py:Plant", 2))
