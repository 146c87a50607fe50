"""For the Gymnasium form of a plant: the code of the episode loop, under the signatures of the user's functions."""

import contextlib
from typing import Any

import numpy as np

from es_controller.kernels.generator import addresses_of
from es_controller.kernels.users_code import call_from_python
from es_controller.tasks.backends.plant_code import code_of, record_of
from es_controller.tasks.compiled_env import CompiledEnv


class CompiledFunctions:
    def __init__(self, env: CompiledEnv) -> None:
        self._env, self._rng, self._addresses = env, None, np.zeros(4, np.int64)
        self._use(env.c)

    @classmethod
    def of(cls, env: CompiledEnv) -> "CompiledFunctions | None":
        """None if numba refuses the code."""
        with contextlib.suppress(Exception):
            return cls(env)
        return None

    def __deepcopy__(self, copies: dict[int, Any]) -> "CompiledFunctions":
        return CompiledFunctions(self._env)

    def start(self, state: np.ndarray, c: Any, rng: Any) -> None:
        self._use(c, rng)
        self._run("start", state)

    def observe(self, state: np.ndarray, c: Any, observation: np.ndarray) -> None:
        self._use(c)
        self._run("observe", state)
        observation[...] = self._observation

    def advance(self, state: np.ndarray, c: Any, action: Any, rng: Any, metrics: Any = None) -> tuple[float, bool]:
        """It also measures, into an array of the metrics."""
        self._use(c, rng)
        self._action[...] = action - first if (first := self._code.layout.first_choice) else action
        if metrics is not None:
            self._metrics[...] = metrics
        self._run("advance", state)
        if metrics is not None:
            metrics[...] = self._metrics
        if first is None:  # the function may have changed it in place
            action[...] = self._action
        return self._numbers.item(self._action.size + len(self._metrics)), bool(self._floats[0])

    def _use(self, c: Any, rng: Any = None) -> None:
        if c is not getattr(self, "_c", None):
            self._code = code_of(self._env, record := record_of(c))
            self._c, self._constants, layout = c, record.view(np.uint8), self._code.layout
            self._numbers = np.zeros(layout.exchanged + layout.features)
            self._metrics = self._numbers[layout.actions :][: len(layout.metrics)]
            self._floats = np.zeros(layout.features + 1, np.float32)
            self._action = np.ndarray(layout.action_shape, np.float64, self._numbers)
            self._observation = np.ndarray(layout.observation_shape, layout.observation_type, self._numbers)
        if rng is not None and rng is not self._rng:
            self._rng, self._addresses = rng, addresses_of(rng.bit_generator)

    def _run(self, entry: str, state: np.ndarray) -> None:
        if state.shape != (self._code.layout.state_size,) or state.dtype != np.float64 or not state.flags.carray:
            raise ValueError(f"the state must be an array of {self._code.layout.state_size} floats")
        try:
            call_from_python()(
                self._code.address(entry), self._constants, self._addresses, state, self._numbers, self._floats
            )
        except Exception as error:
            raise self._code.with_its_line(error, self._env.functions) from None
