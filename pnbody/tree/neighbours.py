"""Neighbour search: the pairs of bodies whose straight paths pass close to each other.

A cell has a box round its paths' starts and one round their ends. Two cells are apart if one stays to the
same side of the other at both times. So a motion that they share, such as an orbit, costs nothing.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pnbody.backends.compiling import inlined, kernel
from pnbody.tree.kd_tree import CHILD, FIRST, STOP, KdTree

START, END, MASS, RADIUS, PATH = 0, 3, 6, 7, 8  # the places in a path's row, and its length


def paths_of(bodies: Mapping[str, np.ndarray] | np.ndarray, span: float, radius: ArrayLike = 0) -> np.ndarray:
    """The line along which a leapfrog step would carry each body, as the rows of a `KdTree`."""
    columns = (bodies[name] for name in ("position", "velocity", "acceleration", "mass"))
    paths = np.empty((len(bodies["mass"]), PATH))
    _trace(tuple(map(np.ascontiguousarray, columns)), span, paths)
    paths[:, RADIUS] = radius
    return paths


def close_pairs(
    a: KdTree, b: KdTree, reach: float, are_paths: bool = True, most: int | None = None
) -> np.ndarray:
    """Pairs that pass within `reach` plus both their radii. Past `most`, only their count has a meaning."""
    most = most or len(a.low) * len(b.low)
    stack, room = np.empty((len(a.cells) + len(b.cells) + 3, 2), np.int64), len(a.low) + 1024
    while True:
        pairs = np.empty((room, 2), np.int64)
        room = search_pairs(a, b, (reach, a is b, are_paths, most), stack, pairs)
        if room > most:
            return np.broadcast_to(pairs[0], (room, 2))
        if room <= len(pairs):
            return pairs[:room]


@kernel
def _trace(columns: tuple, span: float, paths: np.ndarray) -> None:
    position, velocity, acceleration, mass = columns
    for i in range(len(mass)):
        for axis in range(3):
            drift = velocity[i, axis] + acceleration[i, axis] * (span / 2)
            paths[i, START + axis] = position[i, axis]
            paths[i, END + axis] = position[i, axis] + drift * span
        paths[i, MASS] = mass[i]


@inlined
def _apart(
    low_a: np.ndarray, high_a: np.ndarray, i: int, low_b: np.ndarray, high_b: np.ndarray, j: int, reach: float
) -> bool:
    """Two tracers are always apart."""
    a, b = np.uint64(i), np.uint64(j)
    reach += high_a[a, RADIUS] + high_b[b, RADIUS]
    apart = (high_a[a, MASS] == 0) & (high_b[b, MASS] == 0)
    for c in range(3):
        apart |= (low_a[a, c] - high_b[b, c] > reach) & (low_a[a, END + c] - high_b[b, END + c] > reach)
        apart |= (low_b[b, c] - high_a[a, c] > reach) & (low_b[b, END + c] - high_a[a, END + c] > reach)
    return apart


@inlined
def _pass_within(a: np.ndarray, i: int, b: np.ndarray, j: int, reach: float) -> bool:
    reach += a[i, RADIUS] + b[j, RADIUS]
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
def search_pairs(a: KdTree, b: KdTree, terms: tuple, stack: np.ndarray, pairs: np.ndarray) -> int:
    """Count the pairs of items that pass within `reach`, and list those that fit. Give up past `most`."""
    reach, are_same, are_paths, most = terms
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
