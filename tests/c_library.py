"""A C export, compiled with every warning as an error."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np


class Compiled:
    def __init__(self, source):
        folder = Path(tempfile.mkdtemp(dir=".")).absolute()
        (folder / "policy.c").write_bytes(source)
        command = "cc -std=c99 -pedantic -O2 -Wall -Wextra -Werror -shared -fPIC policy.c -o policy.so -lm"
        subprocess.run(command.split(), cwd=folder, check=True)
        self.library = ctypes.CDLL(folder / "policy.so")

    def act(self, observation, size):
        observation, action = np.ascontiguousarray(observation, "f"), np.zeros(size, "f")
        self.code = self.library.policy_act(*(each.ctypes.data_as(ctypes.c_void_p) for each in (observation, action)))
        return action
