"""The upward pass: each cell's mass, centre, radius, weight and moments, from its bodies or its children."""

import math
from typing import Any

import numpy as np

from pnbody.kernels.compiling import inlined, kernel
from pnbody.kernels.cubes import outline_cube
from pnbody.kernels.lanes import larger
from pnbody.kernels.opening import caution
from pnbody.kernels.tree import LEAF, Tree, distance2, inverse, offset
from pnbody.kernels.unrolling import m2m, p2m

# Up to this many bodies, a cell's radius is measured and not merely bounded. No such cell spans two ranks.
MEASURED = 256


@inlined
def _outline(tree: Tree, theta: float | None, cell: Any, box: np.ndarray) -> None:
    """Set a cell's mass, centre, weight, softening and radius."""
    if cell.child:
        _weigh(cell, tree.cells, cell.child, 2, box)
    else:
        _weigh(cell, tree.bodies, cell.first, cell.count, box)
        if cell.count > LEAF:
            cell.mass = _mass_in_any_order(tree.bodies[cell.first : cell.first + cell.count])
    cell.softening2 = 0.5 * (box[3] - box[7])
    if theta is not None:
        outline_cube(tree, cell, box)
    cell.radius = larger(_radius(tree, cell, box), math.sqrt((box[3] + box[7]) * tree.stretch2))


@inlined
def _weigh(cell: Any, members: np.ndarray, first: int, count: int, box: np.ndarray) -> None:
    """Work from the middle of the box, which is exact for flat cells and serves for massless ones."""
    cell.x, cell.y, cell.z = 0.5 * (box[0] - box[4]), 0.5 * (box[1] - box[5]), 0.5 * (box[2] - box[6])
    mass = weight = x = y = z = 0.0
    for k in range(first, first + count):
        dx, dy, dz = offset(members[k], cell, members[k].mass)
        mass, x, y, z = mass + members[k].mass, x + dx, y + dy, z + dz
        weight = larger(members[k].weight, weight)
    cell.mass, cell.weight = mass, weight
    cell.x += x * inverse(mass)
    cell.y += y * inverse(mass)
    cell.z += z * inverse(mass)


@inlined
def _mass_in_any_order(bodies: np.ndarray) -> float:
    """The bodies at a point are not sorted, so add them as integers, to at least 31 bits each."""
    heaviest, whole = 0.0, 0
    for k in range(len(bodies)):
        heaviest = larger(bodies[k].mass, heaviest)
    unit = heaviest / ((1 << 62) // len(bodies))
    for k in range(len(bodies)):
        whole += int(bodies[k].mass * inverse(unit))
    return whole * unit


@inlined
def _radius(tree: Tree, cell: Any, box: np.ndarray) -> float:
    reach = 0.0
    if cell.count <= MEASURED or not cell.child:
        for k in range(np.uint32(cell.first), np.uint32(cell.first + cell.count)):
            reach = larger(reach, distance2(tree.bodies[k], cell))
        return math.sqrt(reach)
    for k in range(cell.child, cell.child + 2):
        reach = larger(reach, math.sqrt(distance2(tree.cells[k], cell)) + tree.cells[k].radius)
    x = larger(box[0] - cell.x, box[4] + cell.x)
    y = larger(box[1] - cell.y, box[5] + cell.y)
    z = larger(box[2] - cell.z, box[6] + cell.z)
    return min(reach, math.sqrt(x * x + y * y + z * z))


@inlined
def _expand(tree: Tree, index: int, sums: np.ndarray) -> None:
    """Set an outlined cell's moments. `sums` is room for them in float64."""
    cell = tree.cells[index]
    per_mass, per_length = inverse(cell.mass), inverse(cell.radius)
    for k in range(len(sums)):
        sums[k] = 0
    if cell.child:
        for k in range(cell.child, cell.child + 2):
            child = tree.cells[k]
            shift = offset(cell, child, per_length)
            m2m(tree.order, sums, tree.moments[k], shift, child.mass * per_mass, child.radius * per_length)
    else:
        for k in range(cell.first, cell.first + cell.count):
            body = tree.bodies[k]
            p2m(tree.order, sums, offset(cell, body, per_length), body.mass * per_mass)
    for k in range(len(sums)):
        tree.moments[index, k] = sums[k]


@kernel
def summarise(tree: Tree, boxes: np.ndarray, cells: np.ndarray, sums: np.ndarray) -> None:
    """Finish the listed cells, children before parents."""
    for index in cells:
        _outline(tree, tree.theta, tree.cells[index], boxes[index])
        if tree.theta is None:
            _expand(tree, index, sums)


@kernel
def temper(tree: Tree, count: int) -> None:
    """Apply each cell's caution to its weight. It comes last, so that parents do not inherit it."""
    for index in range(count):
        if tree.cells[index].mass > 0:
            tree.cells[index].weight *= caution(tree.moments[index])
