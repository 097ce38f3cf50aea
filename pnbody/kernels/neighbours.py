"""A tree of straight paths, and the pairs of them that pass close to each other.

A cell has a box round its paths' starts and one round their ends. Two cells are apart if one stays to the
same side of the other at both times. So a motion that they share, such as an orbit, costs nothing.
"""

from typing import NamedTuple

import numpy as np

from pnbody.kernels.compiling import inlined, kernel

LEAF = 8
START, END, MASS, COLUMNS = 0, 3, 6, 7  # the places in a path's row
FIRST, STOP, CHILD = 0, 1, 2  # and in a cell's


class PathTree(NamedTuple):
    """Its items are boxes from `low` to `high`. For single paths, those are one table."""

    low: np.ndarray
    high: np.ndarray
    order: np.ndarray  # the items, so that a cell's are contiguous
    cells: np.ndarray  # level by level; two children are adjacent, and a leaf's child is 0
    cell_low: np.ndarray
    cell_high: np.ndarray


@kernel
def trace_paths(
    position: np.ndarray,
    velocity: np.ndarray,
    acceleration: np.ndarray,
    mass: np.ndarray,
    span: float,
    paths: np.ndarray,
) -> None:
    """The line along which a leapfrog step would carry each body."""
    for i in range(len(mass)):
        for axis in range(3):
            drift = velocity[i, axis] + acceleration[i, axis] * (span / 2)
            paths[i, START + axis] = position[i, axis]
            paths[i, END + axis] = position[i, axis] + drift * span
        paths[i, MASS] = mass[i]


@kernel
def divide_paths(low: np.ndarray, order: np.ndarray, cells: np.ndarray) -> int:
    """Halve each cell's longest side until the leaves are small. Return the count of cells."""
    cells[0, FIRST], cells[0, STOP], made, cell = 0, len(order), 1, 0
    while cell < made:
        first, stop = cells[cell, FIRST], cells[cell, STOP]
        cells[cell, CHILD] = 0
        if stop - first > LEAF:
            axis, middle = _longest_side(low, order, first, stop)
            cut = first
            for k in range(first, stop):
                item = order[np.uint64(k)]
                order[np.uint64(k)] = order[np.uint64(cut)]
                order[np.uint64(cut)] = item
                cut += low[item, axis] < middle
            if not first < cut < stop:
                cut = (first + stop) // 2
            cells[cell, CHILD] = made
            cells[made, FIRST], cells[made, STOP] = first, cut
            cells[made + 1, FIRST], cells[made + 1, STOP] = cut, stop
            made += 2
        cell += 1
    return made


@inlined
def _longest_side(low: np.ndarray, order: np.ndarray, first: int, stop: int) -> tuple[int, float]:
    """Its axis and its middle, judged from a sample: the shape of the tree changes no result."""
    x0 = y0 = z0 = np.inf
    x1 = y1 = z1 = -np.inf
    for k in range(first, stop, 1 + (stop - first) // 32):
        item = order[np.uint64(k)]
        x, y, z = low[item, 0], low[item, 1], low[item, 2]
        x0, y0, z0, x1, y1, z1 = min(x0, x), min(y0, y), min(z0, z), max(x1, x), max(y1, y), max(z1, z)
    if x1 - x0 >= max(y1 - y0, z1 - z0):
        return 0, (x0 + x1) / 2
    return (1, (y0 + y1) / 2) if y1 - y0 >= z1 - z0 else (2, (z0 + z1) / 2)


@kernel
def fit_boxes(tree: PathTree) -> None:
    low, high = tree.cell_low, tree.cell_high
    for cell in range(len(tree.cells) - 1, -1, -1):
        child = tree.cells[cell, CHILD]
        for c in range(COLUMNS):
            if child:
                least, most = min(low[child, c], low[child + 1, c]), max(high[child, c], high[child + 1, c])
            else:
                least, most = np.inf, -np.inf
                for k in range(tree.cells[cell, FIRST], tree.cells[cell, STOP]):
                    item = tree.order[np.uint64(k)]
                    least, most = min(least, tree.low[item, c]), max(most, tree.high[item, c])
            low[cell, c], high[cell, c] = least, most


@inlined
def _apart(
    low_a: np.ndarray, high_a: np.ndarray, i: int, low_b: np.ndarray, high_b: np.ndarray, j: int, reach: float
) -> bool:
    """Two tracers are always apart."""
    a, b = np.uint64(i), np.uint64(j)
    apart = (high_a[a, MASS] == 0) & (high_b[b, MASS] == 0)
    for c in range(3):
        apart |= (low_a[a, c] - high_b[b, c] > reach) & (low_a[a, END + c] - high_b[b, END + c] > reach)
        apart |= (low_b[b, c] - high_a[a, c] > reach) & (low_b[b, END + c] - high_a[a, END + c] > reach)
    return apart


@inlined
def _pass_within(a: np.ndarray, i: int, b: np.ndarray, j: int, reach: float) -> bool:
    closing = length2 = distance2 = 0.0
    for c in range(3):
        start = a[i, c] - b[j, c]
        move = a[i, END + c] - b[j, END + c] - start
        closing, length2 = closing - start * move, length2 + move * move
    share = min(closing / length2, 1.0) if closing > 0 else 0.0
    for c in range(3):
        start = a[i, c] - b[j, c]
        distance2 += (start + share * (a[i, END + c] - b[j, END + c] - start)) ** 2
    return distance2 <= reach * reach


@kernel
def close_pairs(
    a: PathTree,
    b: PathTree,
    reach: float,
    are_same: bool,
    are_paths: bool,
    most: int,
    stack: np.ndarray,
    pairs: np.ndarray,
) -> int:
    """Count the pairs of items that pass within `reach`, and list those that fit. Give up past `most`."""
    stack[0, 0], stack[0, 1], depth, found = 0, 0, 1, 0
    while depth and found <= most:
        depth -= 1
        p, q = stack[depth, 0], stack[depth, 1]
        if _apart(a.cell_low, a.cell_high, p, b.cell_low, b.cell_high, q, reach):
            continue
        below_p, below_q, is_itself = a.cells[p, CHILD], b.cells[q, CHILD], are_same and p == q
        is_larger = a.cells[p, STOP] - a.cells[p, FIRST] > b.cells[q, STOP] - b.cells[q, FIRST]
        if below_p and is_itself:
            for k in range(3):
                stack[depth + k, 0], stack[depth + k, 1] = below_p + k // 2, below_p + (k + 1) // 2
            depth += 3
        elif below_p and (is_larger or not below_q):
            stack[depth, 0], stack[depth + 1, 0], stack[depth + 1, 1] = below_p, below_p + 1, q
            depth += 2
        elif below_q:
            stack[depth, 1], stack[depth + 1, 0], stack[depth + 1, 1] = below_q, p, below_q + 1
            depth += 2
        else:
            for k in range(a.cells[p, FIRST], a.cells[p, STOP]):
                i = a.order[np.uint64(k)]
                if _apart(a.low, a.high, i, b.cell_low, b.cell_high, q, reach):
                    continue
                for n in range(k + 1 if is_itself else b.cells[q, FIRST], b.cells[q, STOP]):
                    j = b.order[np.uint64(n)]
                    if _apart(a.low, a.high, i, b.low, b.high, j, reach):
                        continue
                    if not are_paths or _pass_within(a.low, i, b.low, j, reach):
                        if found < len(pairs):
                            pairs[found, 0], pairs[found, 1] = i, j
                        found += 1
    return found
