"""Environments with the habits of real ones. Use them as `habit_envs:Name-v0`; none has a time limit."""

import atexit
import itertools
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

import es_controller


class Target(gymnasium.Env):
    """Pays for an action near the mark that it shows, for `length` steps."""

    observation_space = action_space = spaces.Box(-1, 1, (1,), np.float32)
    length, reach = 5, 0.5

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left, self.mark = self.length, self.draw_mark()
        return self.show(), {}

    def draw_mark(self):
        return self.np_random.uniform(-self.reach, self.reach)

    def show(self):
        return np.array([self.mark], np.float32)

    def pay(self, action):
        return -abs(float(action[0]) - self.mark)

    def step(self, action):
        self.left -= 1
        return self.show(), self.pay(action), self.left == 0, False, {}


class Reaching(Target):
    def __init__(self, reach=0.5, length=5):
        self.reach, self.length = reach, length


class LongHaul(Target):
    length = 1500

    def pay(self, action):
        return 1.0


class Roaming(Target):
    """It goes into a folder of its own, and fails if it finds itself in there already."""

    def __init__(self):
        assert Path.cwd().name != "models"
        Path("models").mkdir(exist_ok=True)
        os.chdir("models")


class EatsItsArguments(Target):
    def __init__(self, queue, grid):
        self.reach, self.cells = queue.pop(), {grid: "only a tuple can be a key"}


class Noisy(Target):
    def __init__(self):
        print("from Python")
        os.write(1, b"from C, unfinished")
        atexit.register(print, "at exit")


class Leaves(Target):
    def __init__(self):
        sys.exit(0)


class Crashes(Target):
    def __init__(self):
        os.kill(os.getpid(), signal.SIGKILL)


class Slow(Target):
    """Each construction leaves a line in `built`. `memory` is what its reset forgets to clear."""

    def __init__(self, seconds=0.02, memory="", only_on_ranks=False):
        is_a_rank = "es_controller.launcher.forked:main" in sys.argv
        with Path("built").open("a") as file:
            print("rank" * is_a_rank, file=file)
        time.sleep(0 if only_on_ranks and not is_a_rank else seconds)
        self.memory, self.wear, self.resets = memory, 0.0, 0

    def draw_mark(self):
        self.resets += self.memory == "count"
        return super().draw_mark() + self.wear

    def pay(self, action):
        self.wear += 0.01 if self.memory == "wear" else 0
        return super().pay(action)


class OnGlobalGenerators(Slow):
    def draw_mark(self):
        return np.random.uniform(-0.5, 0.5)


class Unrepeatable(Target):
    def draw_mark(self):
        return np.random.default_rng().uniform(-0.5, 0.5)


class WithAHelper(Target):
    """It also takes over SIGTERM, and leaves one process running."""

    def __init__(self):
        self.helper = multiprocessing.get_context("fork").Process(target=time.sleep, args=(300,))
        self.helper.start()
        if not hasattr(WithAHelper, "forgotten"):
            WithAHelper.forgotten = subprocess.Popen(["sleep", "300"])
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    def close(self):
        self.helper.terminate()
        self.helper.join()


class RunsAnMpiProgram(Target):
    def draw_mark(self):
        if not hasattr(RunsAnMpiProgram, "has_run"):
            program = "from mpi4py import MPI; assert MPI.COMM_WORLD.size == 1"
            RunsAnMpiProgram.has_run = subprocess.run([sys.executable, "-c", program], check=True, timeout=100)
        return super().draw_mark()


class Loose(Target):
    """A bare number as the observation, an array as the reward, and no info."""

    def __init__(self, rewards=1):
        self.rewards = rewards

    def show(self):
        return self.mark

    def step(self, action):
        observation, reward, *ends, _ = super().step(action)
        return observation, np.full(self.rewards, reward), *ends, None


class Misdescribed(Target):
    observation_space = spaces.Box(-1, 1, (3,), np.float32)


class OldReset(Target):
    def reset(self):
        return super().reset()[0]


class OldStep(Target):
    def step(self, action):
        observation, reward, done, _, info = super().step(action)
        return observation, reward, done, info


class Table(Target):
    observation_space = spaces.Box(-np.inf, np.inf, (32, 32), np.float64)

    def show(self):
        return np.full((32, 32), self.mark)


class StackedLast(Target):
    observation_space = spaces.Box(0, 255, (16, 16, 3), np.uint8)

    def show(self):
        return np.broadcast_to(np.arange(3, dtype=np.uint8) + 10 - self.left, (16, 16, 3))


class WithAMission(Target):
    observation_space = spaces.Dict(mark=Target.observation_space, mission=spaces.Text(20))

    def show(self):
        return {"mark": super().show(), "mission": "aim"}


class Astronomical(Target):
    def pay(self, action):
        return 1e200 * super().pay(action)


class OwnGenerator(Target):
    def __init__(self, kind="numpy"):
        self.rng = np.random.default_rng(42) if kind == "numpy" else random.Random(42)

    def pay(self, action):
        return super().pay(action) + self.rng.uniform(-1, 1)


class SeedsTheGlobals(Target):
    def __init__(self):
        np.random.seed(42)

    def draw_mark(self):
        return np.random.uniform(-0.5, 0.5)


class NextCase(Target):
    def __init__(self, shown=True):
        self.cases, self.shown = itertools.cycle([0.1, 0.2, 0.3]), shown

    def draw_mark(self):
        return next(self.cases)

    def show(self):
        return super().show() * self.shown


class Wearing(Target):
    """A new one always earns 5. Its wear shows only after more steps than a check plays."""

    def __init__(self, seconds=0.02):
        time.sleep(seconds)
        self.wear = np.zeros(1)

    def pay(self, action):
        self.wear += 1
        return float(self.wear[0] < 60)


class PaysTheAction(Target):
    length = 1

    def __init__(self, whole=False, width=1):
        self.action_space = spaces.Box(0, np.inf, (1,), np.int64) if whole else spaces.Box(-width, width, (1,))

    def pay(self, action):
        assert self.action_space.contains(action) and action[0] < 1e6
        return float(action[0])


class Tiny(Target):
    def pay(self, action):
        return 1e-8 * super().pay(action)


class Brittle(Target):
    def __init__(self, limit=0.02, penalty=np.nan):
        self.limit, self.penalty = limit, penalty

    def pay(self, action):
        return super().pay(action) if abs(action[0]) < self.limit else self.penalty


class MasksByMethod(Target):
    action_space = spaces.Discrete(3)

    def action_masks(self):
        return [False, self.left % 2 == 0, True]

    def step(self, action):
        assert self.action_masks()[action]
        return super().step([action])


class RandomGain(es_controller.Model):
    size = 1

    def __init__(self, *spaces):
        self.gains = np.random.default_rng().normal(size=1)

    def act(self, params, observation):
        return self.gains * observation + params


for name, kind in list(globals().items()):
    if isinstance(kind, type) and issubclass(kind, Target):
        gymnasium.register(f"{name}-v0", kind)
