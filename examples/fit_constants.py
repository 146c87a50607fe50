"""Fit a simulator's constants to measurements: python examples/fit_constants.py"""

import numpy as np

import es_controller as es


def swing(length, damping):
    """The angles of a pendulum over four seconds."""
    angle, speed, angles = 1.0, 0.0, []
    for _ in range(200):
        speed -= 0.02 * (9.81 / length * np.sin(angle) + damping * speed)
        angle += 0.02 * speed
        angles.append(angle)
    return np.array(angles)


MEASURED = swing(0.8, 0.3) + np.random.default_rng(0).normal(0, 0.01, 200)  # stands for your recording


def mismatch(constants):
    return np.mean((swing(*constants) - MEASURED) ** 2)


if __name__ == "__main__":
    best = es.minimize(mismatch, [1.0, 0.1], sigma=0.2, bounds=([0.1, 0], [3, 2]), max_time="1m")
    if best:  # under mpirun, only rank 0 gets it
        print(f"length {best.x[0]:.2f}, damping {best.x[1]:.2f}, after {best.nfev} simulations")
