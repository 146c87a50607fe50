"""The source of a random controller, from a grammar of all that the C export covers."""

import random

HEADER = """
import math
import numpy as np
import es_controller as es

TABLE, LIMIT, COUNT = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75], [0.0, 1.0, -2.0]]), 1.5, 3

def leak(values, at, new):
    values[at] = 0.5 * values[at] + 0.1 * math.tanh(new)
    return values[at]

def both(first, second=2):
    if first > second:
        return second, first
    return first, second

def halved(values):
    values = values / 2
    return values

def blend(into, other):
    into[:] = np.tanh(into + other[::-1])

class Random(es.CompiledModel):
    parameters = dict(k=es.Real(start=0.7), n=es.Integer(-3, 3, start=-2), gain=es.Real(shape=(3, 3), start=TABLE.T))
    memory_size, in_python = 3, IN_PYTHON

    @staticmethod
    def control(p, memory, observation, action):
        x, y, index, m, v = observation[0], 0.5, 1, -4, observation[:3] * 1
        w = memory
"""
RULES = {
    "real": [
        *("x", "y", "p.k", "LIMIT", "observation[<index>]", "memory[<index>]", "v[<index>]", "0.37", "-2.5"),
        *("(<real> + <real>)", "<real> - <real>", "(<real> * <real>)", "(<real> - <whole>)", "-<real>"),
        *("(<number> / <divisor>)", "(<real> // <divisor>)", "(<real> % <divisor>)", "(<real>) ** 2"),
        *("math.sin(<number>)", "math.atan2(<real>, 0.3)", "np.tanh(<real>)", "math.sqrt(abs(<real>))"),
        *("min(<real>, <number>)", "max(<real>, <number>, <real>)", "(<real> if <truth> else <number>)"),
        *("leak(memory, <index>, <real>)", "leak(v, <index>, <real>)", "(<vector> @ <vector>)", "np.sum(<vector>)"),
        *("p.gain[<index>, <index>]", "both(<real>)[1]", "(<real> or <real>)", "float(<whole>)", "<vector>.max()"),
    ],
    "whole": [
        *("index", "m", "p.n", "COUNT", "2", "-7", "0", "len(memory)", "(<whole> + <whole>)", "(<whole> * <whole>)"),
        *("(<whole> // -3)", "(<whole> % -4)", "(<whole> % 5)", "(<whole> // (abs(<whole>) + 1))", "-<whole>"),
        *("int(5 * math.sin(<real>))", "math.floor(3 * np.tanh(<real>))", "min(<whole>, <whole>)", "int(<truth>)"),
        *("(<whole> % 3) ** 2", "(<whole> and <whole>)", "round(4 * math.cos(<real>))"),
    ],
    "truth": [
        *("index > 0", "x < 0.1", "<real> < <number>", "<whole> == <whole>", "<whole> != <whole>", "not <whole>"),
        *("<real> <= <real> < <real>", "(<truth> and <truth>)", "(<truth> or <truth>)", "not (<truth>)"),
    ],
    "vector": [
        *("observation[1:4]", "TABLE[0]", "p.gain[:, 1]", "observation[::-2]", "(memory * 1)", "np.ones(COUNT)"),
        *("(<vector> + <vector>)", "(<real> * <vector>)", "(p.gain @ <vector>)", "(<vector> @ TABLE)"),
        *("np.sin(<vector>)", "halved(<vector>)", "np.array([<real>, <real>, 1.0])", "np.clip(<vector>, -1, LIMIT)"),
        *("(memory + v)", "((TABLE @ p.gain.T) @ v)"),
    ],
    "number": ["x", "<real>", "<whole>"],
    "index": ["0", "-1", "2", "index", "(<whole>) % 3", "(<whole>) % -3"],
    "divisor": ["0.71", "-1.3", "3", "(abs(<real>) + 0.53)"],
    "line": [
        *("x = math.tanh(<real>)", "y += math.sin(<number>)", "y *= 0.5", "m = (<whole>) % 11 - 5", "m //= 2"),
        *("index = (<whole>) % 3", "x, y = y, x", "x, y = both(np.tanh(<real>), <whole> % 2)", "pass"),
        *("memory[<index>] = np.tanh(<real>)", "memory[1:] = memory[:-1]", "memory[:] = np.tanh(<vector>)"),
        *("v = np.tanh(<vector>)", "v[0], v[1] = v[1], v[0]", "v -= 0.1 * np.sin(<vector>)", "leak(memory, 1, y)"),
        *(
            "action[m % 2] += np.tanh(<real>)",
            "unused = <real>",
            "w[:] = np.sin(memory[::-1] + <vector>)",
            "memory[1:] += 0.1 * np.sin(w[:2])",
            "blend(memory, w)",
            "blend(v, <vector>)",
            "memory[0] -= leak(memory, 0, <real>)",
        ),
    ],
}


def _expand(rng, rule, depth):
    options = [each for each in RULES[rule] if depth > 0 or "<" not in each.replace("< ", "")] or RULES[rule]
    text = rng.choice(options)
    while marks := [(text.find(f"<{name}>"), name) for name in RULES if f"<{name}>" in text]:
        name = min(marks)[1]
        text = text.replace(f"<{name}>", _expand(rng, name, depth - 1), 1)
    return text


def _lines(rng, depth, in_a_loop=False):
    def inner(is_a_loop=False):
        return [f"    {line}" for line in _lines(rng, depth - 1, in_a_loop or is_a_loop)]

    def test():
        return _expand(rng, "truth", 2)

    lines = []
    for _ in range(rng.randint(2, 4)):
        kind = rng.choice(["line"] * 3 + ["if", "for", "while"] * (depth > 0) + ["leave"] * in_a_loop)
        if kind == "if":
            lines += [f"if {test()}:", *inner(), f"elif {test()}:", *inner(), "else:", *inner()]
        elif kind == "for":
            counter, ends = rng.choice([f"i{depth}", "index"]), rng.choice(["3", "index + 1", "2, -1, -1", "-3, 3, 2"])
            lines += [f"for {counter} in range({ends}):", f"    y += 0.1 * v[{counter}]", *inner(True)]
        elif kind == "while":
            lines += [f"n{depth} = 0", f"while n{depth} < 3 and ({test()}):", f"    n{depth} += 1", *inner(True)]
        elif kind == "leave":
            lines += [f"if {test()}:", f"    {rng.choice(['break', 'continue'])}"]
        else:
            lines.append(_expand(rng, "line", 3))
    return lines


def source(seed, in_python=True):
    lines = [*_lines(random.Random(seed), 2), "action[0] += 5 + np.tanh(x) + 0.1 * m + 0.1 * index"]
    lines.append("action[1] += 5 + np.tanh(y) + np.mean(np.tanh(v + memory))")
    return HEADER.replace("IN_PYTHON", str(in_python)) + "".join(f"        {line}\n" for line in lines)
