"""The near field: pair forces between neighbouring leaves, one source per lane.

float32 holds only offsets from the sink's centre, in units of the neighbourhood's size and mass. A body
with a partner too close for those offsets to resolve is summed again in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pnbody.kernels import lanes
from pnbody.kernels.compiling import inlined
from pnbody.kernels.lanes import WIDTH, largest, load, splat, sqrt, total
from pnbody.kernels.tree import LEAF, Field, Node, Tree, inverse, larger, node, offset, softened_distance2

BATCH = 48  # leaves at a time: they stay in the first-level cache, and float32 sums stay accurate
FAR_OFF = 1e6  # the softening² of a lane that must add nothing


class NearBatch(NamedTuple):
    body: np.ndarray
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    softening2: np.ndarray
    mass: np.ndarray


def near_batch() -> NearBatch:
    size = (BATCH + 1) * LEAF + WIDTH
    return NearBatch(np.zeros(size, np.uint32), *np.zeros((5, size), np.float32))


@inlined
def add_near_field(
    tree: Tree, sink: Node, leaves: np.ndarray, batch: NearBatch, field: Field
) -> tuple[int, float]:
    """Return the number of source bodies, and the largest mass / distance³ met."""
    sources, tide = 0, 0.0
    for start in range(0, len(leaves), BATCH):
        count, own, length, mass = _list_bodies(tree, sink, leaves[start : start + BATCH], batch)
        per_length = inverse(length)
        # Offsets are good to 2^-24 of the radius, so a sum that passes is good to 2^-(11 + order).
        blur = sink.radius * per_length * 2.0 ** (len(tree.order) - 13)
        _fill(tree, sink, count, per_length, inverse(mass), batch)
        for k in range(sink.count):
            i = sink.first + k
            body = tree.bodies[i]
            place = own + k if own >= 0 else count
            kept = batch.mass[place], batch.softening2[place]
            batch.mass[place], batch.softening2[place] = 0, FAR_OFF
            psi, x, y, z, steepest = _sum_in_lanes(body, sink, per_length, count, batch)
            batch.mass[place], batch.softening2[place] = kept
            if steepest * blur <= abs(x) + abs(y) + abs(z) < np.inf:
                pull = mass * per_length * per_length
                psi, x, y, z = psi * mass * per_length, x * pull, y * pull, z * pull
                steepest *= pull * per_length
            else:
                psi, x, y, z, steepest = _sum_exactly(tree, i, batch.body[:count])
            add_to_body(field, i, psi, x, y, z)
            tide = larger(steepest, tide)
        sources += count
    return sources, tide


@inlined
def add_to_body(field: Field, i: int, psi: float, x: float, y: float, z: float) -> None:
    field.potential[i] -= psi
    field.acceleration[i, 0] += x
    field.acceleration[i, 1] += y
    field.acceleration[i, 2] += z


@inlined
def _list_bodies(
    tree: Tree, sink: Node, leaves: np.ndarray, batch: NearBatch
) -> tuple[int, int, float, float]:
    """Return their count, the place of the sink's own among them or -1, and units of length and mass."""
    count, own, length, mass, softening2 = 0, -1, sink.radius, 0.0, sink.softening2
    for index in leaves:
        leaf = node(tree, index)
        own = count if leaf.first == sink.first else own
        for k in range(LEAF):  # a fixed length leaves nothing to mispredict
            batch.body[np.uint32(count) + np.uint32(k)] = leaf.first + k
        count += leaf.count
        x, y, z = offset(leaf, sink, 1.0)
        length = larger(abs(x) + abs(y) + abs(z) + leaf.radius, length)
        mass, softening2 = larger(leaf.mass, mass), larger(leaf.softening2, softening2)
    return count, own, length + math.sqrt(softening2), mass


@inlined
def _fill(tree: Tree, sink: Node, count: int, per_length: float, per_mass: float, batch: NearBatch) -> None:
    per_area = per_length * per_length
    for s in range(count):
        body = tree.bodies[batch.body[s]]
        batch.x[s], batch.y[s], batch.z[s] = offset(body, sink, per_length)
        batch.softening2[s], batch.mass[s] = body.softening2 * per_area, body.mass * per_mass
    for s in range(count, count + WIDTH):
        batch.x[s] = batch.y[s] = batch.z[s] = batch.mass[s] = 0
        batch.softening2[s] = FAR_OFF


@inlined
def _sum_in_lanes(
    body: Any, sink: Node, per_length: float, count: int, batch: NearBatch
) -> tuple[float, ...]:
    x, y, z = offset(body, sink, per_length)
    px, py, pz = splat(np.float32(x)), splat(np.float32(y)), splat(np.float32(z))
    softening2 = splat(np.float32(body.softening2 * (per_length * per_length)))
    one = splat(np.float32(1))
    psi = ax = ay = az = steepest = splat(np.float32(0))
    for s in range(0, count, WIDTH):
        dx, dy, dz = load(batch.x, s) - px, load(batch.y, s) - py, load(batch.z, s) - pz
        closeness2 = one / (lanes.larger(load(batch.softening2, s), softening2) + dx * dx + dy * dy + dz * dz)
        potential = load(batch.mass, s) * sqrt(closeness2)
        tide = potential * closeness2
        psi += potential
        ax += tide * dx
        ay += tide * dy
        az += tide * dz
        steepest = lanes.larger(tide, steepest)
    sums = np.float64(total(psi)), np.float64(total(ax)), np.float64(total(ay)), np.float64(total(az))
    return (*sums, np.float64(largest(steepest)))


@inlined
def _sum_exactly(tree: Tree, i: int, sources: np.ndarray) -> tuple[float, ...]:
    psi = ax = ay = az = steepest = 0.0
    for j in sources:
        if j != i:
            closeness = 1 / math.sqrt(softened_distance2(tree.bodies[j], tree.bodies[i]))
            tide = tree.bodies[j].mass * closeness * closeness * closeness
            x, y, z = offset(tree.bodies[j], tree.bodies[i], tide)
            psi, ax, ay, az = psi + tree.bodies[j].mass * closeness, ax + x, ay + y, az + z
            steepest = larger(tide, steepest)
    return psi, ax, ay, az, steepest
