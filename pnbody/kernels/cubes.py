"""The textbook's rules for the tree (Barnes & Hut 1986): how to cut, when to open, and how a cell pulls.

The root is centred on the origin, and widths are powers of two. So a cube of width w covers (i w, (i + 1) w]
on each axis, without rounding at any depth, and its width and any point inside tell where it is.

A cube is split in eight by up to three cuts in two. The slabs between are cells too, which are always opened,
as the root is. A cube whose bodies are all in one eighth is the same mass as that eighth, and is left out.
A cell's `weight` is its width: 0 for a leaf, which is one body or more at a point, and infinite for a slab.
"""

import math
from typing import Any

import numpy as np

from pnbody.kernels.compiling import inlined
from pnbody.kernels.lanes import larger, smaller
from pnbody.kernels.tree import Field, Node, Tree, distance2, node, offset, pair_field

MARGIN = 1 + 1e-9  # keeps rounding out of what is said of all a sink's bodies at once
OUTSIDE = 0.57  # under this width / distance, 1 / sqrt(3), a body cannot be inside the cube
_EXPONENT, _TINIEST = 2047 << 52, 5e-324


@inlined
def _power_below(x: float) -> float:
    return larger(np.int64(np.float64(x).view(np.int64) & _EXPONENT).view(np.float64), _TINIEST)


@inlined
def _slot(x: float, width: float) -> float:
    """The cube that holds x ends at this many widths."""
    slot = np.ceil(x / width)
    return larger(slot, 1.0) if x > 0 else slot  # the quotient may underflow


@inlined
def _parting(low: float, high: float) -> tuple[float, float]:
    """The width and the middle of the smallest cube that holds both."""
    if low == high:
        return 0.0, low
    if low <= 0 < high:
        return np.inf, 0.0
    half = _power_below(0.5 * (high - low))
    while _slot(low, 2 * half) != _slot(high, 2 * half):
        half *= 2
    return 2 * half, _slot(low, half) * half


@inlined
def cube_of(box: np.ndarray) -> tuple[float, int, float]:
    """The width of the smallest cube round a box, and the axis and place of its next cut; -1 for a point."""
    widest, axis, cut = 0.0, -1, 0.0
    for k in range(3):
        width, middle = _parting(-box[k + 4], box[k])
        if width > widest:
            widest, axis, cut = width, k, middle
    return widest, axis, cut


@inlined
def outline_cube(tree: Tree, cell: Any, box: np.ndarray) -> None:
    """Set a weighed cell's width, and mark the slabs among its children.

    One softening has to stand for all of a cell's, so it counts as no narrower than their spread.
    """
    cell.x = smaller(larger(cell.x, -box[4]), box[0])  # rounding must not take the centre out of the cube
    cell.y = smaller(larger(cell.y, -box[5]), box[1])
    cell.z = smaller(larger(cell.z, -box[6]), box[2])
    spread = math.sqrt(box[3] + box[7])
    cell.weight = larger(cube_of(box)[0], 2 * _power_below(spread) if spread else 0.0)
    if cell.child:
        for k in range(cell.child, cell.child + 2):
            if tree.cells[k].weight == cell.weight:
                tree.cells[k].weight = np.inf


@inlined
def accepts(theta: float, point: Node, cube: Node) -> bool:
    """Whether the cube is one mass for a body at the point."""
    width, d2 = cube.weight, distance2(point, cube)
    narrow = width * width < theta * theta * d2
    if narrow & (width * width > OUTSIDE * OUTSIDE * d2):
        return not (
            _slot(point.x, width) == _slot(cube.x, width)
            and _slot(point.y, width) == _slot(cube.y, width)
            and _slot(point.z, width) == _slot(cube.z, width)
        )
    return narrow | (width == 0)


@inlined
def all_open(theta: float, sink: Node, cube: Node) -> bool:
    """True only if every body of the sink opens the cube."""
    return cube.weight > MARGIN * theta * (math.sqrt(distance2(sink, cube)) + sink.radius)


@inlined
def all_accept(theta: float, sink: Node, cube: Node) -> bool:
    """True only if every body of the sink accepts the cube."""
    nearest = math.sqrt(distance2(sink, cube)) / MARGIN - sink.radius * MARGIN
    return cube.weight == 0 or cube.weight < smaller(theta, OUTSIDE) * nearest


@inlined
def add_masses(tree: Tree, leaf: Node, sources: np.ndarray, is_source: bool, field: Field) -> float:
    """Set the field in a leaf, in float64. Return the largest mass / distance³ of a source's mean body."""
    psi = ax = ay = az = steepest = 0.0
    for index in sources:
        source = node(tree, index)
        depth, tide = pair_field(tree.spline, source, leaf)
        x, y, z = offset(source, leaf, tide)
        psi, ax, ay, az = psi + depth, ax + x, ay + y, az + z
        if tide > steepest:
            steepest = larger(tide / source.count, steepest)
    own = 1 / math.sqrt(leaf.softening2) if is_source and leaf.count > 1 else 0.0
    steepest = larger(leaf.mass / leaf.count * own * own * own, steepest)
    for i in range(leaf.first, leaf.first + leaf.count):
        field.potential[i] = -psi - (leaf.mass - tree.bodies[i].mass) * own
        field.acceleration[i, 0], field.acceleration[i, 1], field.acceleration[i, 2] = ax, ay, az
        field.cost[i] = len(sources)
    return steepest
