"""The fast multipole method (FMM; Dehnen 2002, 2014), which is `--gravity tree`.

Moments go up the tree by P2M and M2M. A sink takes M2L from its far sources and P2P from its near ones, and
its local expansion goes down by L2L, and to its bodies by L2P.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from pnbody.backends.compiling import inlined, kernel
from pnbody.backends.unrolling import Order, unrolled
from pnbody.gravity import multipoles
from pnbody.gravity.acceptance import shape_factor, verdict_by_error
from pnbody.gravity.laws.law import ForceLaw
from pnbody.gravity.m2l import FarBatch, add_far_field, far_batch
from pnbody.gravity.p2p import NearBatch, add_near_field, add_to_body, near_batch
from pnbody.tree.building import halve_longest_side
from pnbody.tree.layout import LEAF, Node, Tree, inverse, offset
from pnbody.tree.method import Interactions, Sums, Verdict
from pnbody.tree.upward import set_radius, weigh

# The tightest tolerance for which each order is the fastest, and its threshold in units of the tolerance.
# One bounds a body's error and the other an interaction's, as calibrated by `tools/benchmarks/accuracy.py`.
ORDERS = ((6e-3, 4, 0.08), (7e-4, 5, 0.05), (7e-5, 6, 0.035), (0, 8, 0.02))

p2m, m2m = unrolled(multipoles.p2m), unrolled(multipoles.m2m)
l2l, l2p = unrolled(multipoles.l2l), unrolled(multipoles.l2p)


class Workspace(NamedTuple):
    local: np.ndarray  # the expansion of each sink from the root down
    cost: np.ndarray  # and that of each of its bodies so far
    far: FarBatch
    near: NearBatch
    point: np.ndarray  # psi and the acceleration at one body


class Fmm(NamedTuple):
    """A `TreeMethod`."""

    order: Order
    threshold: float
    stretch2: float
    law: ForceLaw | None = None  # a tree is built without one, so that all laws share that code

    @classmethod
    def of(cls, tolerance: float) -> Self:
        """A cell's mean softening then errs by under a fifth of the tolerance."""
        order, share = next((order, share) for tightest, order, share in ORDERS if tolerance >= tightest)
        return cls((True,) * order, share * tolerance, 4 / tolerance)

    @property
    def cells_per_body(self) -> float:
        return 8 / LEAF

    @property
    def moment_columns(self) -> int:
        return multipoles.moment_columns(len(self.order))

    def choose_cut(self, box: np.ndarray) -> tuple[int, float]:
        return halve_longest_side(box, self.stretch2)

    def ends_at(self, count: int) -> bool:
        return count <= LEAF

    def summarise(self, tree: Tree, index: int, box: np.ndarray, room: np.ndarray) -> None:
        weigh(tree, tree.cells[index], box)
        set_radius(tree, tree.cells[index], box)
        _set_moments(self.order, tree, index, room)

    def finish(self, tree: Tree, cells: int) -> None:
        _apply_shape_factors(tree, cells)

    def verdict(self, sink: Node, source: Node, same: bool) -> Verdict:
        return verdict_by_error(self.order, self.law, sink, source, same)

    def request_verdict(self, sink: Node, source: Node, same: bool) -> Verdict:
        return self.verdict(sink, source, same)

    def scratch(self, depth: int) -> Workspace:
        local = np.empty((depth, len(multipoles.local_terms(len(self.order)))))
        return Workspace(local, np.zeros(depth), far_batch(len(self.order)), near_batch(), np.empty(4))

    def evaluate(self, tree: Tree, found: Interactions, scratch: Workspace, sums: Sums) -> tuple[int, float]:
        sink, depth, local = found.sink, found.depth, scratch.local[found.depth]
        _inherit(self.order, tree, found, scratch.local[depth - 1], local)
        add_far_field(self.order, self.law, tree, sink, found.far, scratch.far, local)
        pairs, max_gm_over_r3 = add_near_field(
            self.order, self.law, tree, sink, found.near, scratch.near, sums
        )
        above = scratch.cost[depth - 1] if found.is_cell else 0.0
        scratch.cost[depth] = above + pairs + len(found.far) * len(local) / sink.count
        if sink.child == 0:
            _to_bodies(self.order, tree, sink, local, scratch.cost[depth], scratch.point, sums)
        meets_itself = pairs > 0 and found.is_cell and found.is_source
        return len(found.far) + (pairs - meets_itself) * sink.count, max_gm_over_r3

    def is_counted(self, cell: Node) -> bool:
        return True


@inlined
def _set_moments(order: Order, tree: Tree, index: int, room: np.ndarray) -> None:
    cell = tree.cells[index]
    per_mass, per_length = inverse(cell.mass), inverse(cell.radius)
    for k in range(len(room)):
        room[k] = 0
    if cell.child:
        for k in range(cell.child, cell.child + 2):
            child = tree.cells[k]
            shift = offset(cell, child, per_length)
            m2m(order, room, tree.moments[k], shift, child.mass * per_mass, child.radius * per_length)
    else:
        for k in range(cell.first, cell.first + cell.count):
            body = tree.bodies[k]
            p2m(order, room, offset(cell, body, per_length), body.mass * per_mass)
    for k in range(len(room)):
        tree.moments[index, k] = room[k]


@kernel
def _apply_shape_factors(tree: Tree, cells: int) -> None:
    """It comes last, so that parents do not inherit them."""
    for index in range(cells):
        if tree.cells[index].mass > 0:
            tree.cells[index].strictness *= shape_factor(tree.moments[index])


@inlined
def _inherit(order: Order, tree: Tree, found: Interactions, above: np.ndarray, local: np.ndarray) -> None:
    """A root starts from nothing. So does a single body, which already has its leaf's field."""
    if found.is_cell and found.depth > 1:
        sink, parent = found.sink, tree.cells[found.parent]
        per_length = inverse(parent.radius)
        l2l(order, local, above, offset(sink, parent, per_length), parent.radius, sink.radius * per_length)
    else:
        for term in range(len(local)):
            local[term] = 0


@inlined
def _to_bodies(
    order: Order, tree: Tree, sink: Node, local: np.ndarray, cost: float, point: np.ndarray, sums: Sums
) -> None:
    per_length = inverse(sink.radius)
    for i in range(sink.first, sink.first + sink.count):
        body = tree.bodies[i]
        l2p(order, point, local, offset(body, sink, per_length), sink.radius)
        psi, x, y, z = point
        if sink.count > LEAF and body.mass > 0:  # many bodies at one point: their field includes this one's
            psi -= body.mass / math.sqrt(body.softening2)
        add_to_body(sums, i, psi, x, y, z)
        sums.cost[i] += cost
