"""Cutting bodies into cells: halve each cell's tight box along its longest side.

That needs no keys and has no depth limit, so an escaper costs one level. Softening is a fourth side, which
keeps bodies of different softenings in different cells wherever the difference would matter.
A box is a row of eight: the largest of each coordinate, then the largest of its negative.
"""

from typing import Any

import numpy as np

from pnbody.kernels.compiling import inlined, kernel
from pnbody.kernels.cubes import cube_of
from pnbody.kernels.lanes import larger, smaller
from pnbody.kernels.tree import LEAF, Columns, Tree

LEAST_STRENGTH = 1e-290  # stands for an acceleration of 0, and leaves a weight finite


@inlined
def _cut_of(box: np.ndarray, stretch2: float, theta: float | None) -> tuple[int, float]:
    """The axis and the place at which to halve a box, or its cube. The axis is -1 if the box is a point."""
    if theta is not None:
        _, axis, middle = cube_of(box)
        if axis >= 0:
            return axis, middle
    axis, longest = -1, 0.0
    for k in range(4):
        side = box[k] + box[k + 4]
        length2 = side * side if k < 3 else side * stretch2
        if length2 > longest:
            axis, longest = k, length2
    low, high = -box[axis + 4], box[axis]
    middle = 0.5 * (low + high)
    return axis, middle if middle < high else low


@inlined
def _bound(table: np.ndarray, first: int, count: int, box: np.ndarray) -> None:
    x = y = z = e = -np.inf
    x0 = y0 = z0 = e0 = np.inf
    for i in range(np.uint32(first), np.uint32(first + count)):
        x, y, z, e = (
            larger(table[i, 0], x),
            larger(table[i, 1], y),
            larger(table[i, 2], z),
            larger(table[i, 3], e),
        )
        x0, y0, z0, e0 = (
            smaller(table[i, 0], x0),
            smaller(table[i, 1], y0),
            smaller(table[i, 2], z0),
            smaller(table[i, 3], e0),
        )
    for k, value in enumerate((x, y, z, e, -x0, -y0, -z0, -e0)):
        box[k] = value


@inlined
def _swap(table: np.ndarray, i: int, j: int) -> None:
    for k in range(8):
        table[i, k], table[j, k] = table[j, k], table[i, k]


@inlined
def _partition(
    table: np.ndarray, first: int, count: int, axis: int, cut: float, rows: np.ndarray, halves: Any
) -> int:
    """Put the bodies up to the cut first, and count them. Listing the sides first avoids branches.

    If given two boxes as `halves`, it widens them on the way, which saves a large cell a pass through memory.
    """
    low, high = first, first + count - 1
    for i in range(np.uint32(first), np.uint32(first + count)):
        above = table[i, np.uint32(axis)] > cut
        rows[np.uint32(low)] = rows[np.uint32(high)] = i
        low += not above
        high -= above
        if halves is not None:
            x, y, z, e, half = table[i, 0], table[i, 1], table[i, 2], table[i, 3], halves[np.uint32(above)]
            for k, value in enumerate((x, y, z, e, -x, -y, -z, -e)):
                half[k] = larger(value, half[k])
    late, early = low - 1, first + count - 1
    while late >= first and rows[late] >= low:
        _swap(table, rows[late], rows[early])
        late -= 1
        early -= 1
    return low - first


@kernel
def bound(table: np.ndarray, first: np.ndarray, count: np.ndarray, boxes: np.ndarray) -> None:
    """The box of each run of bodies. `table` is the bodies seen as rows of eight float64."""
    for k in range(len(first)):
        _bound(table, first[k], count[k], boxes[k])


@kernel
def halve(
    table: np.ndarray,
    first: np.ndarray,
    count: np.ndarray,
    boxes: np.ndarray,
    stretch2: float,
    theta: float | None,
    rows: np.ndarray,
    lower: np.ndarray,
    halves: np.ndarray,
) -> None:
    """Cut each run of bodies where its box says. Count the `lower` half, and widen the boxes of both."""
    for k in range(len(first)):
        axis, cut = _cut_of(boxes[k], stretch2, theta)
        lower[k] = _partition(table, first[k], count[k], axis, cut, rows, halves[k])


@kernel
def grow(
    tree: Tree, table: np.ndarray, boxes: np.ndarray, branch: int, free: int, end: int, rows: np.ndarray
) -> int:
    """Make the cells below `branch` in rows `free` to `end`. Return the next free row, or -1 if none."""
    index, tree.cells[branch].child = branch, -1  # a waiting cell's `child` names the next one that waits
    while index >= 0:
        cell, box = tree.cells[index], boxes[index]
        index, cell.child = cell.child, 0
        _bound(table, cell.first, cell.held, box)
        axis, cut = _cut_of(box, tree.stretch2, tree.theta)
        if cell.count <= LEAF and (tree.theta is None or axis < 0):
            _sort_leaf(tree.bodies, table, cell.first, cell.held, rows)
        elif axis >= 0:
            if free + 2 > end:
                return -1
            lower = _partition(table, cell.first, cell.held, axis, cut, rows, None)
            _start_cell(tree.cells[free], cell.first, lower, cell.owner, free + 1)
            _start_cell(tree.cells[free + 1], cell.first + lower, cell.held - lower, cell.owner, index)
            index = cell.child = free
            free += 2
    return free


@inlined
def _start_cell(cell: Any, first: int, count: int, owner: int, waiting: int) -> None:
    cell.first, cell.count, cell.held, cell.owner, cell.child = first, count, count, owner, waiting


@inlined
def _sort_leaf(bodies: np.ndarray, table: np.ndarray, first: int, count: int, rows: np.ndarray) -> None:
    """By id: count each body's place, then move it there."""
    for i in range(first, first + count):
        own, place = bodies[i].id, first
        for j in range(np.uint32(first), np.uint32(first + count)):
            place += bodies[j].id < own
        rows[i] = place
    for i in range(first, first + count):
        while rows[i] != i:
            place = rows[i]
            _swap(table, i, place)
            rows[i], rows[place] = rows[place], place


@inlined
def _describe(columns: Columns, row: int, body: Any) -> None:
    body.x, body.y, body.z = columns.position[row, 0], columns.position[row, 1], columns.position[row, 2]
    body.softening2 = columns.softening[row] * columns.softening[row]
    body.weight = 1 / (columns.threshold * larger(columns.strength[row], LEAST_STRENGTH))
    body.mass, body.id, body.row = columns.G * columns.mass[row], columns.id[row], row


@kernel
def pack(columns: Columns, bodies: np.ndarray) -> int:
    """Fill the table of bodies, those with mass first, and count those."""
    sources, tracers = 0, len(bodies)
    for row in range(len(bodies)):
        if columns.mass[row] > 0:
            _describe(columns, row, bodies[sources])
            sources += 1
        else:
            tracers -= 1
            _describe(columns, row, bodies[tracers])
    return sources


@kernel
def copy_runs(source: np.ndarray, target: np.ndarray, runs: np.ndarray) -> None:
    """`runs` is a table of `tree.RUN`."""
    for k in range(len(runs)):
        run = runs[k]
        for i in range(run.count):
            target[run.target + i] = source[run.source + i]
            target[run.target + i].row = run.row + i
