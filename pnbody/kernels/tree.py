"""The tree over one rank's bodies and what it has imported, as flat tables.

A cell's bodies are contiguous, and its two children are adjacent and come after it. A cell depends only on
the bodies inside it, so every rank count builds the same cells. There are two roots: the bodies with mass,
and the tracers, which are never sources.

A cell without children is a leaf of up to `LEAF` bodies in id order, or any number of bodies at one point.
A tree with a `theta` follows the rules in `cubes` instead, and its leaves are all points.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pnbody.kernels.compiling import inlined
from pnbody.kernels.lanes import larger
from pnbody.kernels.spline import Spline
from pnbody.kernels.unrolling import Order, sharpness, spline_pair

LEAF = 24  # within 1% of the fastest among 16, 20, 24 and 32
SOURCES, TRACERS = 0, 1  # the roots

BODY = np.dtype(
    [
        ("x", "f8"),
        ("y", "f8"),
        ("z", "f8"),
        ("softening2", "f8"),  # a fourth coordinate: cells are cut along it too
        ("mass", "f8"),
        ("weight", "f8"),  # 1 / the error in acceleration that one interaction may make
        ("id", "u8"),
        ("row", "i8"),  # where the body was before the tree reordered it
    ],
    align=True,
)

CELL = np.dtype(
    [
        ("x", "f8"),  # the centre of mass
        ("y", "f8"),
        ("z", "f8"),
        ("softening2", "f8"),  # the middle of its bodies' range
        ("mass", "f8"),
        ("weight", "f8"),
        ("radius", "f8"),
        ("count", "i8"),  # bodies inside, on all ranks
        ("child", "i4"),  # 0 if it has none; ~(its index at its owner) while its contents are not here
        ("first", "i4"),  # body
        ("held", "i4"),  # bodies inside that this rank owns
        ("owner", "i4"),
    ],
    align=True,
)

# Neighbouring bodies that are copied together: their first place in two tables, and their first new `row`.
RUN = np.dtype([(name, "i8") for name in ("source", "target", "count", "row")], align=True)


def as_numbers(table: np.ndarray) -> np.ndarray:
    """The same memory as rows of plain numbers: float64, if it holds records."""
    return table.view(np.float64).reshape(len(table), table.itemsize // 8) if table.dtype.names else table


class Columns(NamedTuple):
    """What becomes the table of bodies."""

    position: np.ndarray
    softening: np.ndarray
    mass: np.ndarray
    id: np.ndarray
    G: float
    strength: np.ndarray  # the expected |acceleration|, or its floor
    threshold: float  # the share of it that one interaction may be wrong by


class Tree(NamedTuple):
    order: Order
    stretch2: float  # a cell whose softening² spans 1 counts as sqrt(stretch2) long
    bodies: np.ndarray
    cells: np.ndarray
    moments: np.ndarray  # (cells, terms), float32
    # None is a type, so neither kind of tree is compiled with the other's branches.
    theta: float | None = None
    spline: Spline = None  # only the walks heed it


class Node(NamedTuple):
    """A cell, or one body of a leaf, as the walk sees it."""

    x: float
    y: float
    z: float
    softening2: float
    mass: float
    weight: float
    radius: float
    count: int  # type: ignore[assignment]
    child: Any
    first: Any
    held: Any


class Field(NamedTuple):
    """What the walk adds up for each body."""

    acceleration: np.ndarray
    potential: np.ndarray
    cost: np.ndarray  # in pair forces


@inlined
def node(tree: Tree, index: int) -> Node:
    """The cell `index`, or the body `~index` if that is negative."""
    if index < 0:
        b = tree.bodies[np.uint32(~index)]
        return Node(b.x, b.y, b.z, b.softening2, b.mass, b.weight, 0.0, 1, 0, np.int64(~index), 1)
    c = tree.cells[np.uint32(index)]
    links = np.int64(c.child), np.int64(c.first), np.int64(c.held)
    return Node(c.x, c.y, c.z, c.softening2, c.mass, c.weight, c.radius, c.count, *links)


@inlined
def part(whole: Node, k: int) -> int:
    """The index of a node's k-th child, or of a leaf's k-th body."""
    return whole.child + k if whole.child > 0 else ~(whole.first + k)


@inlined
def parts(whole: Node) -> int:
    return 2 if whole.child > 0 else whole.count


@inlined
def offset(to: Any, start: Any, scale: float) -> tuple[float, float, float]:
    return (to.x - start.x) * scale, (to.y - start.y) * scale, (to.z - start.z) * scale


@inlined
def distance2(a: Any, b: Any) -> float:
    x, y, z = a.x - b.x, a.y - b.y, a.z - b.z
    return x * x + y * y + z * z


@inlined
def softened_distance2(a: Any, b: Any) -> float:
    """A pair uses the larger of its two softenings."""
    return distance2(a, b) + larger(a.softening2, b.softening2)


@inlined
def pair_field(spline: Spline, source: Any, sink: Any) -> tuple[float, float]:
    """The source's psi at the sink, and its pull / distance, in float64."""
    if spline is not None:
        per_h = sharpness(larger(source.softening2, sink.softening2))
        depth, tide = spline_pair(distance2(source, sink), per_h)
        return source.mass * depth, source.mass * tide
    closeness = 1 / math.sqrt(softened_distance2(source, sink))
    depth = source.mass * closeness
    return depth, depth * closeness * closeness


@inlined
def inverse(x: float) -> float:
    """1 / x, or 0 for a cell with no size or no mass."""
    return 1 / x if x > 0 else 0.0
