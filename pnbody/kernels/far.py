"""The far field: expansions of accepted sources, one source per lane."""

import math
from typing import Any, NamedTuple

import numpy as np

from pnbody.kernels.compiling import inlined
from pnbody.kernels.lanes import WIDTH, larger, load, narrow, prefetch, splat, total
from pnbody.kernels.multipoles import local_terms
from pnbody.kernels.spline import REACH, Spline
from pnbody.kernels.tree import Node, Tree, distance2, inverse, node, offset, softened_distance2
from pnbody.kernels.unrolling import gather_moments, m2l, spline_m2l

BATCH = 256  # sources at a time: they stay in the first-level cache, and float32 sums stay accurate
LEAST_U = 0.003  # the powers of its inverse still fit float32
CORE_U = 0.4  # well within the spline's inner piece, whose u⁵ has derivatives that diverge at 0


class FarBatch(NamedTuple):
    """The arguments of `multipoles.m2l` or `spline.m2l` for a batch of sources."""

    cell: np.ndarray
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    source_angle: np.ndarray
    sink_angle: np.ndarray
    u: np.ndarray
    per_u: np.ndarray
    potential: np.ndarray
    pull: np.ndarray
    sums: np.ndarray  # (terms, lanes)


def far_batch(order: int) -> FarBatch:
    size = BATCH + WIDTH
    sums = np.zeros((len(local_terms(order)), WIDTH), np.float32)
    return FarBatch(np.zeros(size, np.int32), *np.zeros((7, size), np.float32), *np.zeros((2, size)), sums)  # type: ignore[call-arg]


@inlined
def add_far_field(tree: Tree, sink: Node, sources: np.ndarray, batch: FarBatch, local: np.ndarray) -> None:
    for start in range(0, len(sources), BATCH):
        count = min(BATCH, len(sources) - start)
        deepest, strongest = _fill(tree, sink, sources[start : start + count], batch)
        per_potential, per_pull = splat(inverse(deepest)), splat(inverse(strongest))
        for s in range(0, count, WIDTH):
            potential, pull = load(batch.potential, s) * per_potential, load(batch.pull, s) * per_pull
            _add_lanes(tree.spline, tree, batch, s, narrow(potential), narrow(pull))
        for term in range(len(local)):
            local[term] += total(load(batch.sums[term], 0)) * (strongest if term else deepest)
            for lane in range(WIDTH):
                batch.sums[term, lane] = 0


@inlined
def _add_lanes(spline: Spline, tree: Tree, batch: FarBatch, s: int, potential: Any, pull: Any) -> None:
    moments = gather_moments(tree.order, tree.moments, batch.cell, s)
    direction = load(batch.x, s), load(batch.y, s), load(batch.z, s)
    source, sink = load(batch.source_angle, s), load(batch.sink_angle, s)
    if spline is not None:
        u, per_u = load(batch.u, s), load(batch.per_u, s)
        spline_m2l(tree.order, batch.sums, moments, direction, source, sink, potential, pull, u, per_u)
    else:
        m2l(tree.order, batch.sums, moments, direction, source, sink, potential, pull)


@inlined
def _closeness(spline: Spline, sink: Node, source: Node, batch: FarBatch, s: int) -> float:
    """1 / d. For the spline it also notes u, and 1 / u as far as the cells' sizes resolve it."""
    if spline is not None:
        r2, h2 = distance2(sink, source), REACH * REACH * larger(sink.softening2, source.softening2)
        batch.u[s] = batch.per_u[s] = 1
        if r2 < h2:
            closeness = 1 / math.sqrt(h2)
            u, radii = math.sqrt(r2) * closeness, (sink.radius + source.radius) * closeness
            batch.u[s], batch.per_u[s] = u, 1 / (larger(larger(u, radii), LEAST_U) if u < CORE_U else u)
            return closeness
        return 1 / math.sqrt(r2)
    return 1 / math.sqrt(softened_distance2(sink, source))


@inlined
def _fill(tree: Tree, sink: Node, sources: np.ndarray, batch: FarBatch) -> tuple[float, float]:
    """Return the largest potential and pull: the units in which all of them fit float32."""
    deepest = strongest = 0.0
    for s in range(len(sources)):
        source = node(tree, sources[s])
        prefetch(tree.moments, sources[s], 128)
        closeness = _closeness(tree.spline, sink, source, batch, s)
        potential = source.mass * closeness
        pull = potential * closeness
        batch.cell[s] = max(sources[s], 0)  # a body has no radius, so any cell's moments serve: they vanish
        batch.x[s], batch.y[s], batch.z[s] = offset(sink, source, closeness)
        batch.source_angle[s], batch.sink_angle[s] = source.radius * closeness, sink.radius * closeness
        batch.potential[s], batch.pull[s] = potential, pull
        deepest, strongest = larger(potential, deepest), larger(pull, strongest)
    for s in range(len(sources), len(sources) + WIDTH):
        batch.cell[s] = batch.potential[s] = batch.pull[s] = batch.sink_angle[s] = 0
        batch.x[s] = batch.y[s] = batch.z[s] = batch.source_angle[s] = 0
    return deepest, strongest
