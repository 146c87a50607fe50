"""What becomes of the observations and the actions of the legged tasks when left and right change places."""

from collections.abc import Sequence

from es_controller.policies.family import Symmetry

Image = list[tuple[int, int]]  # for each place, the place that it takes its value from, and a sign


def _image(signs: str) -> Image:
    return [(place, -1 if sign == "-" else 1) for place, sign in enumerate(signs)]


def _joined(*parts: Image) -> Image:
    image: Image = []
    for part in parts:
        image += [(len(image) + place, sign) for place, sign in part]
    return image


def _limbs(right: Image) -> Image:
    """The right one and then the left one."""
    return [(place + len(right), sign) for place, sign in right] + right


def _symmetry(features: Sequence[Image], actions: Image) -> Symmetry:
    def twins(image: Image) -> tuple[int, ...]:
        return tuple(place for place, _ in image)

    def negated(image: Image) -> tuple[int, ...]:
        return tuple(place for place, (_, sign) in enumerate(image) if sign < 0)

    seen = _joined(*features)
    return Symmetry(twins(seen), negated(actions), negated(seen), twins(actions))


_HEIGHT, _ORIENTATION, _LINEAR, _ANGULAR = _image("+"), _image("+-+-"), _image("+-+"), _image("-+-")
_SPATIAL = _joined(_ANGULAR, _LINEAR)  # a velocity or a force


def _walker2d() -> Symmetry:
    legs = _limbs(_image("+++"))
    return _symmetry([_image("++"), legs, _image("+++"), legs], legs)


def _ant() -> Symmetry:
    def of_legs(leg: Image) -> Image:
        """The four go around the body, from the front left to the front right."""
        return [(place + twin * len(leg), sign) for twin in (3, 2, 1, 0) for place, sign in leg]

    leg = _image("-+")
    positions, velocities = _joined(_HEIGHT, _ORIENTATION, of_legs(leg)), _joined(_LINEAR, _ANGULAR, of_legs(leg))
    forces = _joined(_SPATIAL, of_legs(_joined(_SPATIAL, _SPATIAL, _SPATIAL)))
    return _symmetry([positions, velocities, forces], _joined(_limbs(leg), _limbs(leg)))


def _humanoid() -> Symmetry:
    def of_bodies(one: Image) -> Image:
        """The torso, the waist and the pelvis; the thigh, shin and foot of each leg; the two parts of each arm."""
        return _joined(one, one, one, _limbs(_joined(one, one, one)), _limbs(_joined(one, one)))

    limbs = _joined(_limbs(_image("++++")), _limbs(_image("--+")))
    joints, motors = _joined(_image("-+-"), limbs), _joined(_image("+--"), limbs)  # they differ in the waist's order
    inertia = _image("+++-+-+-++")
    positions, velocities = _joined(_HEIGHT, _ORIENTATION, joints), _joined(_LINEAR, _ANGULAR, joints)
    return _symmetry(
        [positions, velocities, of_bodies(inertia), of_bodies(_SPATIAL), joints, of_bodies(_SPATIAL)], motors
    )


WALKER2D, ANT, HUMANOID = _walker2d(), _ant(), _humanoid()
