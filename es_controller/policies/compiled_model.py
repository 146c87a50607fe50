"""A `CompiledModel` of the user's, one step at a time. It runs the same machine code as a compiled task does."""

import dis
import functools
import itertools
import keyword
import numbers
from types import FunctionType
from typing import Any

import numpy as np

from es_controller.core.model import CompiledModel, Model, NotFiniteError
from es_controller.core.parameters import CHOICE, Parameters, Values
from es_controller.errors import UsageError
from es_controller.kernels.meaning import compare_meanings
from es_controller.kernels.translation import explain
from es_controller.kernels.users_code import UsersCode, call_from_python
from es_controller.policies.actions import from_numbers
from es_controller.policies.architecture import Spaces
from es_controller.policies.control_code import ENTRY, Layout, as_in_a_block, code_of
from es_controller.policies.observations import Encoder
from es_controller.support.boundary import MistakeError, place_of
from es_controller.support.units import brief

_LARGEST_MEMORY = 1_000_000
_REHEARSED_STEPS = 20


class CompiledControl(Model):
    def __init__(self, theirs: CompiledModel, named: Parameters, spaces: Spaces, ignored: tuple[int, ...]) -> None:
        _check_definition(theirs, named)
        self.theirs, self.named, self.size = theirs, named, named.size
        self.layout = layout = Layout.of(named, int(theirs.memory_size), spaces, ignored)
        self._block = np.zeros(layout.places[-1])
        self._params, self._memory, observation, action, _ = np.split(self._block, layout.places)
        self._observation, self._numbers = observation.reshape(layout.observation_shape), action
        self._encoder = None if spaces.observations["kind"] == "vector" else Encoder(spaces.observations)
        self._action, self._given = from_numbers(spaces.actions, action), None
        floats, outputs = np.zeros(observation.size), np.zeros(layout.outputs, np.float32)
        self._arguments = layout.constants(reads_features=False), np.zeros(0, int), self._block, floats, outputs

    @functools.cached_property
    def code(self) -> UsersCode:
        try:
            return code_of(self.theirs.control, self.layout)
        except Exception as error:
            if type(error) is KeyError:  # numba does not say where, but Python may
                self._run_in_python(self.named.flat("start"))
            raise UsageError(
                f"numba cannot compile {type(self.theirs).__name__}: {explain(error)}. "
                "To run it as plain Python, far slower, set in_python = True in the class."
            ) from None

    def initial(self, rng: np.random.Generator) -> np.ndarray:
        return self.named.flat("start")

    def note_mask(self, mask: Any) -> None:
        if mask is not None:
            raise ValueError("a CompiledModel gives the action itself, so no mask can choose among its outputs")

    def reset(self) -> None:
        self._given = None
        self._memory.fill(0)

    def act(self, params: np.ndarray, observation: Any) -> Any:
        if params is not self._given:
            self._given, self._params[...] = params, as_in_a_block(params, self.named)  # type: ignore[assignment]
        seen = self._encoder.encode(observation) if self._encoder else np.asarray(observation)
        self._observation[...] = seen.reshape(self._observation.shape)
        remembered = self._memory.copy()
        self._run_in_python(params) if self.theirs.in_python else self._run()
        if self._numbers[0] != self._numbers[0]:
            self._memory[...] = remembered
            raise NotFiniteError(f"control met or gave NaN or infinity ({place_of(self.theirs.control)})")
        return self._action()

    def _run(self) -> None:
        entry = self.code.address(ENTRY)
        try:
            call_from_python()(entry, *self._arguments)
        except Exception as error:
            raise self.code.with_its_line(error, [self.theirs.control]) from None

    def _run_in_python(self, params: np.ndarray) -> None:
        self._observation.flat[list(self.layout.ignored)] = 0
        action, is_valid = np.zeros(self.layout.action_shape), np.isfinite(self._observation).all()
        if is_valid:
            self.theirs.control(Values(self.named.values(params)), self._memory, self._observation, action)
        self._numbers[...] = self._within_range(action) if is_valid else np.nan

    def _within_range(self, action: np.ndarray) -> np.ndarray:
        low, high, is_whole = np.transpose(self.layout.ranges)
        flat = action.ravel() + (0 if np.isfinite(action).all() else np.nan)
        return np.where(is_whole, np.rint(flat), flat).clip(low, high)

    def check_meaning(self) -> None:
        """On made-up observations. What fails on those may never come in an episode, so that is left to the run."""
        params, rng, control = self.named.flat("start"), np.random.default_rng(0), self.theirs.control

        def compiled(p: Any, memory: np.ndarray, observation: np.ndarray, action: np.ndarray) -> None:
            self._memory[...], self._observation[...] = memory, observation
            self._run()
            memory[...], observation[...], action.flat[:] = self._memory, self._observation, self._numbers

        def settle(p: Any, memory: np.ndarray, observation: np.ndarray, action: np.ndarray) -> None:
            action.flat[:] = self._within_range(action)

        self._params[...], memory, _ = as_in_a_block(params, self.named), np.zeros_like(self._memory), self.code
        for _ in range(_REHEARSED_STEPS):
            seen, action = rng.normal(0, 0.5, self._observation.shape), np.zeros(self.layout.action_shape)
            seen.flat[list(self.layout.ignored)] = 0
            try:
                compare_meanings(
                    control, compiled, Values(self.named.values(params)), memory, seen, action, settle=settle
                )
            except UsageError:
                raise
            except Exception:
                return


def _check_definition(theirs: CompiledModel, named: Parameters) -> None:
    kind, control = type(theirs), getattr(theirs, "control", None)
    control = getattr(control, "py_func", control)
    if not isinstance(control, FunctionType) or control.__code__.co_argcount != 4:
        wanted = "a @staticmethod control(p, memory, observation, action)"
        raise MistakeError(f"{kind.__name__} needs {wanted}", control or kind)
    if not isinstance(size := theirs.memory_size, numbers.Integral) or not 0 <= size <= _LARGEST_MEMORY:
        wanted = f"a whole number from 0 to {_LARGEST_MEMORY:,}"
        raise MistakeError(f"{kind.__name__}.memory_size must be {wanted}, not {brief(size)}", kind)
    for name, each in named.declared.items():
        if each.kind == CHOICE:
            raise MistakeError(f"the parameter {name} is a Choice, but compiled code needs an Integer", kind)
        if not name.isidentifier() or keyword.iskeyword(name):
            raise MistakeError(f"the parameter {name} needs a name that Python allows after `p.`", kind)
    _check_fills_its_action(control)


def _check_fills_its_action(control: Any) -> None:
    """Either slip would silently leave every action at zero."""
    action, steps = control.__code__.co_varnames[3], list(dis.get_instructions(control))
    for earlier, step in itertools.pairwise(steps):
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)  # Python 3.13 fuses two steps
        stored = names[: step.opname.count("STORE_FAST") + step.opname.count("STORE_DEREF")]
        replaces = action in stored and not (earlier.opname == "BINARY_OP" and earlier.argrepr.endswith("="))
        returns = step.opname == "RETURN_VALUE" and not (earlier.opname == "LOAD_CONST" and earlier.argval is None)
        if replaces or returns or (step.opname == "RETURN_CONST" and step.argval is not None):
            place = f"{control.__code__.co_filename}, line {step.positions and step.positions.lineno}"
            raise UsageError(f"control must fill its argument, as in {action}[0] = x, and return nothing ({place}).")
