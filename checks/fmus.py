"""Compares `FmuEnv` with FMPy on other people's FMUs: python checks/fmus.py FILE.fmu ...

Every input gets random values, and every output must be the same to the last bit, in two episodes in a row.
"""

import os
import sys

import fmpy
import numpy as np
from gymnasium.spaces import Box

import es_controller as es

STEPS = 300


def observe(state, c, observation):
    pass


def reward(state, c, action, rng):
    return 0.0, False


def through_fmpy(file, description, inputs, outputs, seconds, actions):
    def suffix(variable):
        is_3 = description.fmiVersion.startswith("3")
        return variable.type if variable.type != "Enumeration" else "Int64" if is_3 else "Integer"

    def seen():
        return [getattr(fmu, f"get{suffix(each)}")([each.valueReference])[0] for each in outputs]

    fmu = fmpy.instantiate_fmu(fmpy.extract(file), description, "CoSimulation")
    getattr(fmu, "setupExperiment", dict)()
    fmu.enterInitializationMode()
    fmu.exitInitializationMode()
    yield seen()
    for step, action in enumerate(actions):
        for each, value in zip(inputs, action, strict=True):
            value = value if each.type.startswith(("Real", "Float")) else int(value)
            getattr(fmu, f"set{suffix(each)}")([each.valueReference], [value])
        try:
            flags = fmu.doStep(step * seconds, seconds)
            has_ended = isinstance(flags, tuple) and flags[1]
        except fmpy.fmi1.FMICallException:
            has_ended = fmu.getBooleanStatus(fmpy.fmi2.fmi2Terminated)
        yield seen()
        if has_ended:
            return


def compare(file):
    description = fmpy.read_model_description(file)
    single = [x for x in description.modelVariables if not x.dimensions and x.type not in ("String", "Binary", "Clock")]
    inputs, outputs = ([each for each in single if each.causality == side] for side in ("input", "output"))
    seconds = float(getattr(description.defaultExperiment, "stepSize", None) or 0.1)
    members = {
        "fmu_file": file,
        "step_seconds": seconds,
        "inputs": [each.name for each in inputs],
        "outputs": {f"x{number}": each.name for number, each in enumerate(outputs)},
        "observation_space": Box(-1, 1, (1,)),
        "action_space": Box(0, 2, (len(inputs),)),
    }
    env = type("Plant", (es.FmuEnv,), members | {"observe": staticmethod(observe), "reward": staticmethod(reward)})()
    actions = np.random.default_rng(0).uniform(0, 2, (STEPS, len(inputs)))
    for column, each in enumerate(inputs):
        if not each.type.startswith(("Real", "Float")):
            actions[:, column] = actions[:, column] // 1 + (each.type == "Enumeration")
    theirs = list(through_fmpy(file, description, inputs, outputs, seconds, actions))
    for _ in range(2):
        env.reset(seed=0)
        ours, has_ended = [[getattr(env.state, key) for key in env.outputs]], False
        while not has_ended and len(ours) <= STEPS:
            has_ended = env.step(actions[len(ours) - 1])[2]
            ours.append([getattr(env.state, key) for key in env.outputs])
        assert env.runs_compiled and ours == theirs, file
    print(f"{file}: {len(inputs)} inputs and {len(outputs)} outputs agree over {len(ours) - 1} steps")


for path in sys.argv[1:]:
    compare(os.path.abspath(path))
