"""How far a part is from a shape of the ground. Two convex shapes are apart if they are so along one of their sides."""

import math

from es_controller.kernels.jit import inlined
from es_controller.kernels.lanes import Lanes, fused, higher, lower, magnitude, spread
from es_controller.kernels.views import View
from es_controller.zoo.rigid_bodies.ground import Shape
from es_controller.zoo.rigid_bodies.motion import Pose, turned, turned_back


@inlined
def extent(part: View, pose: Pose) -> tuple[Lanes, Lanes, Lanes]:
    """The part's left, right and bottom."""
    left, right, bottom = spread(math.inf), spread(-math.inf), spread(math.inf)
    for k in range(part.side_count):
        x, y = turned(pose, part.sides[k].corner_x, part.sides[k].corner_y)
        left, right, bottom = lower(x, left), higher(x, right), lower(y, bottom)
    return pose.x + left, pose.x + right, pose.y + bottom


@inlined
def seen_from(pose: Pose, shape: Shape) -> Shape:
    """The functions below want the shape in the part's frame."""
    x, y = turned_back(pose, shape.x - pose.x, shape.y - pose.y)
    cos, sin = turned_back(pose, shape.cos, shape.sin)
    return Shape(x, y, cos, sin, shape.half_length, shape.half_depth)


@inlined
def gaps_from_faces(part: View, shape: Shape) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The part's distance from the shape's top, bottom, right and left."""
    lowest, highest, leftmost, rightmost = spread(math.inf), spread(-math.inf), spread(math.inf), spread(-math.inf)
    for k in range(part.side_count):
        along, up = turned_back(shape, part.sides[k].corner_x - shape.x, part.sides[k].corner_y - shape.y)
        lowest, highest = lower(up, lowest), higher(up, highest)
        leftmost, rightmost = lower(along, leftmost), higher(along, rightmost)
    depth, length = shape.half_depth, shape.half_length
    return lowest - depth, -highest - depth, leftmost - length, -rightmost - length


@inlined
def gap_from_side(side: View, shape: Shape) -> Lanes:
    along, up = turned_back(shape, side.normal_x, side.normal_y)
    to_the_centre = fused(shape.x - side.middle_x, side.normal_x, (shape.y - side.middle_y) * side.normal_y)
    return to_the_centre - fused(magnitude(along), shape.half_length, magnitude(up) * shape.half_depth)
