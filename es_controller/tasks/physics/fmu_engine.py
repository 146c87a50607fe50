"""An FMU's C functions, called from the compiled loop in the order that the FMI standard sets.

Each episode gets a new instance, as many FMUs reset badly. One that may be instantiated only once is reset instead.
"""

import contextlib
import ctypes
import functools
import os
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from fmpy import fmi2

from es_controller.errors import UsageError
from es_controller.kernels.foreign import address_of, array_at, call_c, record_at
from es_controller.tasks.physics.engine import GOES_ON, HAS_ENDED, HAS_FAILED, Steps
from es_controller.tasks.physics.fmu_files import Fmu, Variable, Wiring

_WARNING, _DISCARD, _ERROR, _FATAL = 1, 2, 3, 4  # status codes
_CO_SIMULATION, _TERMINATED = 1, 3  # of FMI 2: a type of FMU, and a kind of status
_IDLE, _RUNNING, _CORRUPTED = range(3)
_MOST_MESSAGES = 5  # that a process passes on

_CALLED = ("EnterInitializationMode", "ExitInitializationMode", "DoStep", "Terminate", "Reset", "FreeInstance")
_ONLY_IN_2 = ("SetupExperiment", "GetBooleanStatus")
_PARAMETERS, _STARTS, _INPUTS, _OUTPUTS = range(4)
# How a value is passed. Whole numbers lie in the low bytes of a word.
_REAL, _SINGLE, _WHOLE, _TRUTH = range(4)

_INSTANCE = np.dtype([(name, np.int64) for name in ("pointer", "standing", "user")])
_LINK = np.dtype(
    [(name, np.int64) for name in ("function", "reference", "way", "unused_bits", "place")] + [("value", "f8")]
)
_TABLE = np.dtype(
    [(name, np.int64) for name in ("version", "is_single", "instance", "name", "token", "resources", "logger", "steps")]
    + [(name, np.int64) for name in ("Instantiate", *_CALLED, *_ONLY_IN_2)]
    + [("links", np.int64, (4, 2)), ("seconds", np.float64), ("word", np.int64), ("flags", np.int64, 4)]
)
_WORD, _FLAGS, _REFERENCE = _TABLE.fields["word"][1], _TABLE.fields["flags"][1], _LINK.fields["reference"][1]  # type: ignore[index]
_LINK_SIZE = _LINK.itemsize

_messages: list[str] = []


def _note(status: int, message: bytes | None) -> None:
    if status >= _WARNING:
        _messages.append(text := (message or b"").decode(errors="replace"))
        if len(_messages) <= _MOST_MESSAGES:
            warnings.warn(f"The FMU says: {text}", stacklevel=1)
        del _messages[_MOST_MESSAGES:-1]


@functools.cache
def _logger(version: int) -> tuple[int, Any]:
    """The address that Instantiate takes, and what must stay alive for it."""
    if version == 3:
        kind = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p)
        return address_of(function := kind(lambda _, status, __, message: _note(status, message))), function
    from fmpy.logging import addLoggerProxy  # it formats a message, which Python cannot do for C

    function, callbacks = (
        fmi2.fmi2CallbackLoggerTYPE(lambda *given: _note(given[2], given[4])),
        fmi2.fmi2CallbackFunctions(),
    )
    callbacks.logger = function
    callbacks.allocateMemory = ctypes.cast(ctypes.CDLL(None).calloc, fmi2.fmi2CallbackAllocateMemoryTYPE)
    callbacks.freeMemory = ctypes.cast(ctypes.CDLL(None).free, fmi2.fmi2CallbackFreeMemoryTYPE)
    addLoggerProxy(ctypes.byref(callbacks))
    return ctypes.addressof(callbacks), (function, callbacks)


@functools.cache
def _loaded(library: str) -> tuple[Any, np.ndarray]:
    """With the one instance of this process, for an FMU that allows no more."""
    try:
        with contextlib.chdir(os.path.dirname(library)):  # some look there for their other libraries
            return ctypes.CDLL(library), np.zeros(1, _INSTANCE)
    except OSError as error:
        raise UsageError(f"The FMU's library cannot be loaded: {error}.") from None


class FmuEngine:
    def __init__(self, fmu: Fmu, wiring: Wiring, seconds: float) -> None:
        (self._library, shared), self._version = _loaded(str(fmu.folder / fmu.library)), fmu.version
        is_single = fmu.description.coSimulation.canBeInstantiatedOnlyOncePerProcess
        self._instance, self._table = shared if is_single else np.zeros(1, _INSTANCE), np.zeros(1, _TABLE)
        table, self.address, resources = self._table[0], self._table.ctypes.data, fmu.folder / "resources"
        table["version"], table["is_single"], table["seconds"] = fmu.version, is_single, seconds
        table["instance"], table["logger"] = self._instance.ctypes.data, _logger(fmu.version)[0]
        texts = (
            fmu.description.modelName,
            fmu.description.guid,
            resources.as_uri() if fmu.version == 2 else f"{resources}/",
        )
        for name, text in zip(("name", "token", "resources"), texts, strict=True):
            table[name] = ctypes.addressof(_as_c_string(text))
        table["Instantiate"] = self._function("Instantiate" if fmu.version == 2 else "InstantiateCoSimulation")
        for name in (*_CALLED, *_ONLY_IN_2 * (fmu.version == 2)):
            table[name] = self._function(name)
        places = {key: place for place, key in enumerate(wiring.fields, 1)}
        self._links = [
            self._linked("Set", ((0, each) for _, each in wiring.parameters)),
            self._linked("Set", ((places[key], each) for key, each in wiring.starts)),
            self._linked("Set", ((0, each) for each in wiring.inputs)),
            self._linked("Get", ((places[key], each) for key, each in wiring.outputs)),
        ]
        table["links"] = [(each.ctypes.data, len(each)) for each in self._links]

    def _function(self, name: str) -> int:
        if not (function := getattr(self._library, name := f"fmi{self._version}{name}", None)):
            raise UsageError(f"The FMU's library lacks the function {name}.")
        return address_of(function)

    def _linked(self, verb: str, variables: Iterable[tuple[int, Variable]]) -> np.ndarray:
        rows = []
        for place, (reference, name, storage, start) in variables:
            way = {"f8": _REAL, "f4": _SINGLE}.get(storage, _TRUTH if name == "Boolean" else _WHOLE)
            unused_bits = 64 - 8 * int(storage[1]) if storage[0] == "i" else 0
            rows.append((self._function(verb + name), reference, way, unused_bits, place, start))
        return np.array(rows, _LINK)

    @property
    def is_running(self) -> bool:
        return bool(self._instance["standing"] == _RUNNING)

    @property
    def last_message(self) -> str:
        return f"It says: {_messages[-1]}" if _messages else ""

    def close(self) -> None:
        if (instance := self._instance[0])["standing"] != _CORRUPTED and not self._table["is_single"]:
            _let_go(record_at(self.address, _TABLE))
        elif instance["user"] == self.address:
            instance["user"] = 0


@functools.cache
def _as_c_string(text: str) -> Any:
    """It lasts, as an FMU may keep the pointer."""
    return ctypes.create_string_buffer(os.fsencode(text or "plant"))


# The rest runs in Python and compiled.


def _call(table: Any, function: int, arguments: tuple) -> int:
    """After an error, only a reset or the instance's end may follow. After a fatal one, nothing may."""
    instance = record_at(table.instance, _INSTANCE)
    status = call_c(function, (instance.pointer, *arguments)) & 0xFFFFFFFF
    if status == _FATAL:
        instance.standing = _CORRUPTED
        raise RuntimeError("the FMU has reported a fatal error, after which it must not be called again")
    if status >= _ERROR:
        instance.standing = _IDLE
    return status


def _links_of(table: Any, role: int) -> np.ndarray:
    return array_at(table.links[role, 0], (table.links[role, 1],), _LINK)


def _pass(table: Any, role: int, number: int) -> bool:
    """One value, between the FMU and the table's `word`."""
    reference, word = table.links[role, 0] + number * _LINK_SIZE + _REFERENCE, _address_of_the_word(table)
    function = _links_of(table, role)[number]["function"]
    return _call(table, function, (reference, 1, word, 1)) <= _WARNING  # FMI 2 ignores the last


def _address_of_the_word(table: Any) -> int:
    return record_at(table.instance, _INSTANCE).user + _WORD


def _set(table: Any, role: int, number: int, value: float) -> bool:
    way, word = _links_of(table, role)[number]["way"], _address_of_the_word(table)
    if way == _REAL:
        array_at(word, (1,), np.float64)[0] = value
    elif way == _SINGLE:
        array_at(word, (1,), np.float32)[0] = value
    else:
        table.word = int(np.rint(value)) if way == _WHOLE else int(value >= 0.5)
    return _pass(table, role, number)


def _get_outputs(table: Any, state: np.ndarray) -> bool:
    word, links = _address_of_the_word(table), _links_of(table, _OUTPUTS)
    for number in range(len(links)):
        table.word, link = 0, links[number]
        if not _pass(table, _OUTPUTS, number):
            return False
        if link["way"] == _REAL:
            state[link["place"]] = array_at(word, (1,), np.float64)[0]
        elif link["way"] == _SINGLE:
            state[link["place"]] = array_at(word, (1,), np.float32)[0]
        else:
            whole = np.int64(table.word) << link["unused_bits"] >> link["unused_bits"]
            state.view(np.int64)[link["place"]] = whole if link["way"] == _WHOLE else int(whole != 0)
    return True


def _let_go(table: Any) -> None:
    instance = record_at(table.instance, _INSTANCE)
    if instance.standing == _CORRUPTED:
        raise RuntimeError("the FMU has reported a fatal error, after which it must not be called again")
    if instance.standing == _RUNNING:
        _call(table, table.Terminate, ())
    instance.standing = _IDLE
    if instance.pointer and not table.is_single:
        call_c(table.FreeInstance, (instance.pointer,))
        instance.pointer = 0


def _instantiate(table: Any) -> bool:
    instance = record_at(table.instance, _INSTANCE)
    if instance.pointer:
        return _call(table, table.Reset, ()) <= _WARNING
    if table.version == 2:
        of_2 = table.name, _CO_SIMULATION, table.token, table.resources, table.logger, 0, 0
        instance.pointer = call_c(table.Instantiate, of_2)
    else:
        of_3 = table.name, table.token, table.resources, 0, 0, 0, 0, 0, 0, 0, table.logger, 0
        instance.pointer = call_c(table.Instantiate, of_3)
    return instance.pointer != 0


def _initialise(table: Any, state: np.ndarray) -> bool:
    if not _instantiate(table):
        return False
    if table.version == 2 and _call(table, table.SetupExperiment, (0, 0.0, 0.0, 0, 0.0)) > _WARNING:
        return False
    for role in (_PARAMETERS, _STARTS):
        links = _links_of(table, role)
        for number in range(len(links)):
            link = links[number]
            held = state[link["place"]] if link["way"] < _WHOLE else float(state.view(np.int64)[link["place"]])
            if not _set(table, role, number, link["value"] if role == _PARAMETERS else held):
                return False
    return (
        _call(table, table.EnterInitializationMode, (0, 0.0, 0.0, 0, 0.0)) <= _WARNING  # FMI 2 ignores these
        and _call(table, table.ExitInitializationMode, ()) <= _WARNING
        and _get_outputs(table, state)
    )


def _after_start(state: np.ndarray) -> None:
    table = record_at(int(state[0]), _TABLE)
    _let_go(table)
    instance = record_at(table.instance, _INSTANCE)
    instance.user, table.steps = int(state[0]), 0
    if _initialise(table, state):
        instance.standing = _RUNNING


def _step(state: np.ndarray, action: Any) -> int:
    table, flags = record_at(int(state[0]), _TABLE), int(state[0]) + _FLAGS
    instance = record_at(table.instance, _INSTANCE)
    if instance.user != int(state[0]):
        raise RuntimeError("this FMU allows one instance in a process, and another environment has taken it")
    if instance.standing != _RUNNING:
        return HAS_FAILED
    for number in range(table.links[_INPUTS, 1]):
        if not _set(table, _INPUTS, number, float(action[number])):
            return HAS_FAILED
    table.flags[1] = 0  # it asks for the end. FMI 2 ignores the four flags, and has a status for that
    times = table.steps * table.seconds, table.seconds
    status = _call(table, table.DoStep, (*times, 1, flags, flags + 8, flags + 16, flags + 24))
    table.steps += 1
    if status == _DISCARD and table.version == 2:
        _call(table, table.GetBooleanStatus, (_TERMINATED, flags + 8))
    has_ended = table.flags[1] != 0 and status <= _DISCARD
    if (status > _WARNING and not has_ended) or not _get_outputs(table, state):
        return HAS_FAILED
    return HAS_ENDED if has_ended else GOES_ON


def _after_reward(state: np.ndarray) -> None:
    pass


@functools.lru_cache(64)
def steps_for(wiring: Wiring, own_size: int, action_shape: tuple[int, ...]) -> Steps:
    kinds = {
        key: "f8" if x.storage[0] == "f" else "?" if x.type == "Boolean" else "i8" for key, x in wiring.fields.items()
    }
    layout: Any = {"names": [*kinds, "own"], "formats": [*kinds.values(), ("f8", (own_size,))]}
    fields = np.dtype(layout | {"offsets": range(8, 8 * len(kinds) + 9, 8)})
    scope = {"__name__": __name__}
    values_in = eval(f"lambda c: (0.0, {''.join(f'float(c.{key}), ' for key, _ in wiring.parameters)})", scope)
    as_numbers = eval("lambda action: action.reshape(-1)" if action_shape else "lambda action: (action + 0.0,)", scope)

    def view(state: np.ndarray) -> Any:
        return record_at(state.ctypes.data, fields)

    def before_start(state: np.ndarray, c: Any) -> None:
        table, values = record_at(int(state[0]), _TABLE), values_in(c)
        parameters = _links_of(table, _PARAMETERS)
        for number in range(len(parameters)):
            parameters[number]["value"] = values[number + 1]
        for link in _links_of(table, _STARTS):
            if link["way"] < _WHOLE:
                state[link["place"]] = link["value"]
            else:
                state.view(np.int64)[link["place"]] = int(link["value"])

    def step(state: np.ndarray, action: Any) -> int:
        return _step(state, as_numbers(action))

    return Steps(view, before_start, _after_start, step, _after_reward)
