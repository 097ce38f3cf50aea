"""The opening rule: what to do with a pair of nodes.

The verdict does not change when sink and source change places, so the forces are equal and opposite. The
real walk and the scout that fetches remote cells both ask here, so they cannot disagree.
"""

from typing import NamedTuple

from pnbody.kernels.compiling import inlined
from pnbody.kernels.tree import LEAF, Node, larger, softened_distance2
from pnbody.kernels.unrolling import Order

WIDEST = 0.9  # of (sink's radius + source's radius) / distance; the series diverges at 1
FEW_PAIRS = 40  # cost no more than one expansion
LEAF_SHRINK = 1 / 3  # a leaf is split into its bodies only for a partner this much smaller
ALIKE = 0.9  # nodes nearer in size than this are both split


class Verdict(NamedTuple):
    far: bool  # use the expansion
    near: bool  # sum the pairs
    split_sink: bool
    split_source: bool


@inlined
def judge(order: Order, sink: Node, source: Node, same: bool) -> Verdict:
    """Accept if the error, (radii / d)^order mass / d², is within what both nodes allow (Dehnen 2014, §4)."""
    radii = sink.radius + source.radius
    closeness = 1 / softened_distance2(sink, source)
    angle2 = radii * radii * closeness
    pull = larger(source.mass * sink.weight, sink.mass * source.weight) * closeness
    error2 = pull * pull
    for _ in range(len(order)):
        error2 *= angle2
    accurate = (angle2 < WIDEST * WIDEST) & (error2 < 1) & (not same)

    leaves = (sink.count <= LEAF) & (source.count <= LEAF)
    near = leaves & ((not accurate) | (sink.count * source.count <= FEW_PAIRS))
    far = (accurate | (radii == 0)) & (not near)
    split = not (near | far)
    sink_size, source_size = _size(sink), _size(source)
    return Verdict(
        far, near, split & (sink_size >= ALIKE * source_size), split & (source_size >= ALIKE * sink_size)
    )


@inlined
def _size(node: Node) -> float:
    return node.radius * (LEAF_SHRINK if node.count <= LEAF else 1.0)
