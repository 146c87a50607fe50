"""What a call of `minimize` and a generation cost when the function costs nothing."""

import tempfile
import time

import numpy as np

import es_controller as es
from benchmarks.common import verdict
from es_controller.processes.keeping import dismiss_kept_children
from es_controller.search.pycma import import_cma

_WORKERS, _ROUNDS = (1, 2), 5


def _sphere(x):
    return float(x @ x)


def _rough_sphere(x):
    """A search takes more than 20,000 calls to converge on it."""
    return float(x @ x) + 1e9 * x[0] % 1


def _seconds_of(f, dimensions, calls, workers):
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        found = es.minimize(f, np.ones(dimensions), maxfev=calls, workers=workers, quiet=True, out=out)
        assert found.message == "max_episodes"
        return time.perf_counter() - began


def _pycmas_seconds(f, dimensions, calls):
    """Its bare loop of `ask` and `tell`, which checks no stop rule and writes nothing."""
    cma, began = import_cma(), time.perf_counter()
    search = cma.CMAEvolutionStrategy(np.ones(dimensions), 0.5, {"verbose": -9})
    while search.countevals < calls:
        candidates = search.ask()
        search.tell(candidates, [f(x) for x in candidates])
    return time.perf_counter() - began


def second_call(options):
    """240 calls, on new processes and then on those that were kept."""
    for workers in _WORKERS:
        rounds = []
        for _ in range(_ROUNDS):
            dismiss_kept_children()
            rounds.append([_seconds_of(_sphere, 5, 240, workers) for _ in range(2)])
        new, kept = np.median(rounds, axis=0)
        share = kept / new
        print(f"workers={workers}: {new:.2f} s, then {kept:.3f} s: {share:.2f} (0.2: {verdict(share <= 0.2)})")


def trivial_calls(options):
    """20,000 calls against pycma, taken in turns. The best of five, as the machine's speed wanders."""
    for dimensions in (10, 100):
        for workers in _WORKERS:
            case, rounds = (_rough_sphere, dimensions, 20_000), []
            for _ in range(_ROUNDS):
                dismiss_kept_children()
                rounds.append([_seconds_of(*case, workers), _seconds_of(*case, workers), _pycmas_seconds(*case)])
            new, kept, theirs = np.min(rounds, axis=0)
            print(
                f"{dimensions} dimensions, workers={workers}: pycma {theirs:.2f} s, ours {kept / theirs:.2f} times "
                f"that (2: {verdict(kept <= 2 * theirs)}), and {new / theirs:.2f} with the start of the workers",
                flush=True,
            )
