"""The near field: pair forces between neighbouring leaves, one source per lane.

float32 holds only offsets from the sink's centre, in units of the neighbourhood's size and mass. A body
with a partner too close for those offsets to resolve is summed again in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pnbody.kernels.compiling import inlined
from pnbody.kernels.lanes import (
    WIDTH,
    gather,
    larger,
    largest,
    load,
    narrow,
    smaller,
    splat,
    sqrt,
    store,
    total,
)
from pnbody.kernels.spline import Spline
from pnbody.kernels.tree import LEAF, Field, Node, Tree, inverse, node, offset, pair_field
from pnbody.kernels.unrolling import sharpness, spline_pair

BATCH = 48  # leaves at a time: they stay in the first-level cache, and float32 sums stay accurate
ROUNDING = 8  # of the error that one interaction may make: what the rounding of all near pairs may
FAR_OFF = 1e6  # the softness of a massless lane that must add nothing: it keeps either law finite


class NearBatch(NamedTuple):
    body: np.ndarray
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    softness: np.ndarray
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
        _fill(tree, sink, count, per_length, inverse(mass), batch)
        for k in range(sink.count):
            i = sink.first + k
            body = tree.bodies[i]
            place = own + k if own >= 0 else count
            kept = batch.mass[place], batch.softness[place]
            batch.mass[place], batch.softness[place] = 0, FAR_OFF
            sums = _sum_in_lanes(tree.spline, body, sink, per_length, count, batch)
            batch.mass[place], batch.softness[place] = kept
            steepest = _settle(tree, i, sink, sums, per_length, mass, batch.body[:count], field)
            tide = larger(steepest, tide)
        sources += count
    return sources, tide


@inlined
def _settle(
    tree: Tree, i: int, sink: Node, sums: tuple, per_length: float, mass: float, sources: Any, field: Field
) -> float:
    """Give body i its float32 sums, in the batch's units, or else better ones. Return its largest tide.

    Offsets are good to 2^-24 of the sink's radius, so a sum that passes is good to 2^-(11 + order). Where
    other pulls cancel it, that, or the rounding of its largest term, may be more than the body allows.
    """
    psi, x, y, z, steepest = sums
    blur, pull = steepest * sink.radius * per_length, mass * per_length * per_length
    if (
        blur * 2.0 ** (len(tree.order) - 13) <= abs(x) + abs(y) + abs(z) < np.inf
        and (blur + math.sqrt(psi * steepest)) * pull * tree.bodies[i].weight <= 2.0**24 * ROUNDING
    ):
        add_to_body(field, i, psi * mass * per_length, x * pull, y * pull, z * pull)
        return steepest * pull * per_length
    psi, x, y, z, steepest = _sum_exactly(tree, i, sources)
    add_to_body(field, i, psi, x, y, z)
    return steepest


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
    x0, y0, z0, scale = splat(sink.x), splat(sink.y), splat(sink.z), splat(per_length)
    for s in range(count, count + WIDTH):
        batch.body[s] = sink.first
    for s in range(0, count, WIDTH):
        x, y, z, softening2, mass, _, _, _ = gather(tree.bodies, batch.body, s)
        store(batch.x, s, narrow((x - x0) * scale))
        store(batch.y, s, narrow((y - y0) * scale))
        store(batch.z, s, narrow((z - z0) * scale))
        store(batch.softness, s, _softness(tree.spline, narrow(softening2 * (scale * scale))))
        store(batch.mass, s, narrow(mass * splat(per_mass)))
    for s in range(count, count + WIDTH):
        batch.x[s] = batch.y[s] = batch.z[s] = batch.mass[s] = 0
        batch.softness[s] = FAR_OFF


@inlined
def _softness(spline: Spline, softening2: Any) -> Any:
    """A softening in the form that its law uses: eps², or 1 / h."""
    if spline is not None:
        return sharpness(softening2)
    return softening2


@inlined
def _sum_in_lanes(
    spline: Spline, body: Any, sink: Node, per_length: float, count: int, batch: NearBatch
) -> tuple[float, ...]:
    x, y, z = offset(body, sink, per_length)
    px, py, pz = splat(np.float32(x)), splat(np.float32(y)), splat(np.float32(z))
    softness = splat(_softness(spline, np.float32(body.softening2 * (per_length * per_length))))
    psi = ax = ay = az = steepest = splat(np.float32(0))
    for s in range(0, count, WIDTH):
        dx, dy, dz = load(batch.x, s) - px, load(batch.y, s) - py, load(batch.z, s) - pz
        mass, other = load(batch.mass, s), load(batch.softness, s)
        if spline is not None:
            depth, tide = spline_pair(dx * dx + dy * dy + dz * dz, smaller(other, softness))
            psi, tide = psi + mass * depth, mass * tide
        else:
            distance2 = larger(other, softness) + dx * dx + dy * dy + dz * dz
            tide = mass / (distance2 * sqrt(distance2))
            psi += tide * distance2
        ax += tide * dx
        ay += tide * dy
        az += tide * dz
        steepest = larger(tide, steepest)
    sums = np.float64(total(psi)), np.float64(total(ax)), np.float64(total(ay)), np.float64(total(az))
    return (*sums, np.float64(largest(steepest)))


@inlined
def _sum_exactly(tree: Tree, i: int, sources: np.ndarray) -> tuple[float, ...]:
    psi = ax = ay = az = steepest = 0.0
    for j in sources:
        if j != i:
            depth, tide = pair_field(tree.spline, tree.bodies[j], tree.bodies[i])
            x, y, z = offset(tree.bodies[j], tree.bodies[i], tide)
            psi, ax, ay, az = psi + depth, ax + x, ay + y, az + z
            steepest = larger(tide, steepest)
    return psi, ax, ay, az, steepest
