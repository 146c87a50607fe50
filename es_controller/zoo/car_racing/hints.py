"""What the search may assume about a policy that sees the 16 x 16 picture. None of it tells where the road is."""

import numpy as np

from es_controller.policies.family import NetworkHints, Symmetry
from es_controller.zoo.car_racing.names import BRAKE, SCORE_BLOCKS, STEER

_SIDE, _SCENE_ROWS, _CARS_ROW = 16, 14, 11
_SCENE_GAIN, _DASHBOARD_GAIN = 0.75, 1.5  # few blocks show the dashboard, and the scene would drown them out
# Columns of the dashboard. The bars of steering and yaw swing to either side; those of the speeds have no side.
_OPPOSITE_BARS = ((6, 9), (7, 8), (10, 13), (11, 12))


def _gains() -> np.ndarray:
    """They fade towards the sides and behind the car, where other parts of the track distract the policy."""
    row, column = np.mgrid[:_SIDE, :_SIDE]
    sideways, behind = (column - (_SIDE - 1) / 2) / (_SIDE / 2), np.maximum(row - _CARS_ROW, 0)
    return np.where(row < _SCENE_ROWS, _SCENE_GAIN * np.exp(-2.5 * sideways**2 - 0.375 * behind**2), _DASHBOARD_GAIN)


def _twins() -> np.ndarray:
    blocks = np.arange(_SIDE * _SIDE).reshape(_SIDE, _SIDE)
    scene, dashboard = blocks[:_SCENE_ROWS, ::-1], blocks[_SCENE_ROWS:].copy()
    for left, right in _OPPOSITE_BARS:
        dashboard[:, [left, right]] = dashboard[:, [right, left]]
    return np.vstack([scene, dashboard])


HINTS = NetworkHints(
    one_sided_actions=(BRAKE,),
    ignored_features=SCORE_BLOCKS,
    feature_gains=dict(enumerate(_gains().ravel().tolist())),
    symmetry=Symmetry(tuple(_twins().ravel().tolist()), negated_actions=(STEER,)),
)
