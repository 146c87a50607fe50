"""A second call of the Python interface gets the first one's processes, and cannot tell them from new ones."""

import contextlib
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest
import toy_envs
from helpers import TESTS, Command, outcome, processes_started_here, ranks_among, repeat, summary, wait_until

import es_controller as es
from es_controller.processes import janitor, keeping
from es_controller.store.lock import hold_lock

pytestmark = pytest.mark.launches

TWO = {"workers": 2, "oversubscribe": True}


@pytest.fixture(autouse=True)
def with_own_modules(monkeypatch):
    monkeypatch.syspath_prepend(os.getcwd())
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    yield
    for name in ("model", "helper"):
        sys.modules.pop(name, None)


def kept():
    """The ids of all processes that work for this one."""
    children = psutil.Process().children(recursive=True)
    return {each.pid for each in children if each.status() != "zombie" and each.environ().get(janitor.MARKER)}


def lowest(f, **launch):
    return es.minimize(f, [1.0, 1.0], maxiter=2, quiet=True, **launch or {"workers": 1})


def test_nothing_is_stale_on_kept_ranks():
    source = (
        "import helper\n"
        "data, tens = float(open('data').read()), {}\n"
        "helper.imports += 1\n"
        "def f(x): return tens + helper.HUNDREDS + data + 1000 * helper.imports\n"
    )

    class Counting:
        def __call__(self, x):
            type(self).first = getattr(self, "first", self.value)
            return self.first

    processes = []
    for digit in (1, 2, 3):
        for name, text in {
            "model.py": source.format(f"{digit}0"),
            "helper.py": f"HUNDREDS, imports = {digit}00, 0",
        }.items():
            Path(name).write_text(text)
            os.utime(name, (1e9, 1e9))  # with the same size and time, Python would take the old bytecode
        Path("data").write_text(str(digit))
        Counting.value = digit
        for f in ("model:f", "model.py:f"):
            assert lowest(f, **TWO).fun == 1000 + 111 * digit
        assert lowest(Counting(), **TWO).fun == digit
        assert lowest(lambda x, own=str(digit): int(os.environ.setdefault("OWN", own)), **TWO).fun == digit
        processes.append(kept())
    assert len(ranks_among(map(psutil.Process, processes[0]))) == 2 and processes[0] == processes[2]


def test_kept_ranks_give_the_same_bytes_and_a_dead_one_is_replaced():
    def noisy(x):
        return x @ x + np.random.rand()

    first, processes = lowest(noisy, **TWO), kept()
    with hold_lock(first.path / ".lock", wait_seconds=0):
        second = lowest(noisy, **TWO)
    assert kept() == processes
    ranks_among(map(psutil.Process, processes))[1].kill()
    third = lowest(noisy, **TWO)
    assert first.x.tobytes() == second.x.tobytes() == third.x.tobytes()
    assert summary(third.path)["restarts"] == 0 and not kept() & processes


def test_the_check_and_the_worker_see_an_id_that_is_registered_again(monkeypatch, undisturbed):
    settings = {"population": 8, "episodes": 2, "eval_every": 3, "eval_episodes": 4, "test_episodes": 0, "workers": 1}
    processes = []
    for size in (3, 2):
        spec = gymnasium.envs.registration.EnvSpec("Again-v0", toy_envs.Echo, kwargs={"size": size})
        monkeypatch.setitem(gymnasium.registry, "Again-v0", spec)
        run = es.train("Again-v0", adapt=False, max_generations=40, quiet=True, **settings)
        assert es.evaluate(run, episodes=2, workers=1, quiet=True).episodes == 2
        processes.append(kept())
    assert outcome(run) == undisturbed
    assert len(processes[0]) == 2 and processes[0] == processes[1]


@pytest.mark.slow
def test_a_kept_worker_compiles_an_edited_plant_again():
    source, processes = (TESTS.parent / "examples/crane.py").read_text(), []
    heading = "    def advance(state, c, action, rng):\n"
    assert heading in source
    for reward in (1, 2):
        Path("model.py").write_text(source.replace(heading, f"{heading}        return {reward}.0, True\n"))
        run = es.train("model.py:Crane", max_generations=1, test_episodes=2, workers=1, quiet=True)
        assert run.summary["best_eval_return"] == run.summary["test"]["mean"] == reward
        processes.append(kept())
    assert len(processes[0]) == 2 and processes[0] == processes[1]


def test_other_surroundings_get_new_processes(monkeypatch):
    def f(x):
        return len(os.getcwd()) + float(os.environ.get("OFFSET", 0))

    value = lowest(f).fun
    monkeypatch.setenv("OFFSET", "0.5")
    assert lowest(f).fun == value + 0.5
    os.mkdir("in")
    monkeypatch.chdir("in")
    assert lowest(f).fun == value + 3.5 and len(kept()) == 1


@pytest.mark.parametrize(
    "trace",
    [
        "import numpy; numpy.mine = 1",
        "import subprocess; subprocess.run('sleep 1000 &', shell=True)",
        "import gymnasium; gymnasium.Env.close = lambda self: None",
        "from gymnasium.envs.box2d import lunar_lander; lunar_lander.MAIN_ENGINE_POWER = 20",
        "import gymnasium; gymnasium.spec('Pendulum-v1').kwargs['g'] = 2",
        repeat("from gymnasium.envs.classic_control import AcrobotEnv; AcrobotEnv.AVAIL_TORQUE[0] = -2"),
        repeat("from gymnasium.envs.classic_control import AcrobotEnv; AcrobotEnv.action_arrow = 1"),
        repeat("import matplotlib"),
        repeat("import sortedcontainers"),
        repeat("import threading, time; threading.Thread(target=time.sleep, args=[1000]).start()"),
        repeat("import os; os.open('.', os.O_RDONLY)"),
        repeat("import ctypes, math, shutil; ctypes.CDLL(shutil.copy(math.__file__, './own.so'))"),
        repeat("import numba.extending; numba.extending.overload(repr)(lambda x: None)"),
    ],
)
def test_a_process_with_a_trace_of_the_users_code_is_not_kept(trace, monkeypatch):
    monkeypatch.setenv("TEST_FOLDER", os.getcwd())
    done = []

    def f(x):
        done.append(done or exec(trace, {"__name__": "__main__"}))
        return 0.0

    assert lowest(f).fun == 0
    assert not processes_started_here()


def test_nothing_is_kept_after_a_failure_or_for_long(monkeypatch):
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        lowest(lambda x: 1 / 0, **TWO)
    assert not psutil.Process().children()
    monkeypatch.setattr(keeping, "_IDLE_SECONDS", 0.1)
    lowest(lambda x: 0)
    wait_until(lambda: not psutil.Process().children())


@pytest.mark.parametrize("trouble", [repeat("time.sleep(1000)"), "os.kill(os.getpid(), 15)"])
def test_nothing_is_kept_after_a_hang_or_a_signal(trouble):
    def f(x):
        exec(f"import os, time; {trouble}")
        return 0.0

    with contextlib.suppress(RuntimeError):
        lowest(f, episode_timeout=0.5, out="run", **TWO)
    assert summary("run")["stop_reason"] in ("failed", "interrupted")
    assert not psutil.Process().children()


def test_threads_do_not_share_a_process():
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda number: lowest(lambda x: number).fun, range(6))) == list(range(6))
    assert len(kept()) == 1


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", repeat("os._exit(0)"), repeat("pass")])
def test_no_process_outlives_its_caller_though_a_fork_of_it_does(ending):
    Path("script.py").write_text(
        "import os, time, psutil, es_controller as es\n"
        "def call(value, workers):\n"
        "    assert es.minimize(lambda x: value, [0], maxiter=1, workers=workers, oversubscribe=True).fun == value\n"
        "    return psutil.Process().children(recursive=True)\n"
        "first = call(1, 2)\n"
        "if not os.fork():\n    call(2, 1)\n    raise SystemExit\n"
        "assert os.wait()[1] == 0 and call(3, 2) == first\n"
        "if not (fork := os.fork()):\n    time.sleep(1000)\n"
        f"print(fork, flush=True)\n{ending}\n"
    )
    fork = int(Command("python script.py").finish(-signal.SIGKILL if "kill" in ending else 0).split()[-1])
    wait_until(lambda: [each.pid for each in processes_started_here()] == [fork])


def test_minimize_needs_no_compiler():
    code = "import sys, es_controller as e; e.minimize(sum, [0], dry_run=True); assert 'numba' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
