"""M2L, the far field of the FMM: expansions of the accepted sources, one in each lane of a SIMD vector."""

from typing import NamedTuple

import numpy as np
from numba import types

from pnbody.backends.compiling import inlined
from pnbody.backends.simd import WIDTH, Numbers, gatherer, larger, load, narrow, prefetch, splat, total
from pnbody.backends.unrolling import Order, unrolled
from pnbody.gravity.laws.law import ForceLaw
from pnbody.gravity.multipoles import local_terms, m2l, moment_columns
from pnbody.tree.layout import Node, Tree, distance2, inverse, node, offset

BATCH = 256  # sources at a time: they stay in the first-level cache, and float32 sums stay accurate
PREFETCHED = 128  # bytes of a source's moments: all of them, up to order 5


_gather_moments = gatherer(types.float32, lambda order: moment_columns(len(order)))
_m2l = unrolled(lambda order, law, u, per_u, *rest: m2l(order, *rest, law.radial(order, u, per_u)))  # type: ignore[call-arg]


class FarBatch(NamedTuple):
    """The arguments of `multipoles.m2l` and `ForceLaw.radial` for a batch of sources."""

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
    singles, doubles = np.zeros((7, size), np.float32), np.zeros((2, size))
    return FarBatch._make([np.zeros(size, np.int32), *singles, *doubles, sums])


@inlined
def add_far_field(
    order: Order,
    law: ForceLaw,
    tree: Tree,
    sink: Node,
    sources: np.ndarray,
    batch: FarBatch,
    local: np.ndarray,
) -> None:
    for start in range(0, len(sources), BATCH):
        count = min(BATCH, len(sources) - start)
        deepest, strongest = _fill(law, tree, sink, sources[start : start + count], batch)
        per_potential, per_pull = splat(inverse(deepest)), splat(inverse(strongest))
        for s in range(0, count, WIDTH):
            potential, pull = load(batch.potential, s) * per_potential, load(batch.pull, s) * per_pull
            _add_vector(order, law, tree, batch, s, narrow(potential), narrow(pull))
        for term in range(len(local)):
            local[term] += total(load(batch.sums[term], 0)) * (strongest if term else deepest)
            for lane in range(WIDTH):
                batch.sums[term, lane] = 0


@inlined
def _add_vector(
    order: Order, law: ForceLaw, tree: Tree, batch: FarBatch, s: int, potential: Numbers, pull: Numbers
) -> None:
    moments = _gather_moments(order, tree.moments, batch.cell, s)
    direction = load(batch.x, s), load(batch.y, s), load(batch.z, s)
    source, sink = load(batch.source_angle, s), load(batch.sink_angle, s)
    u, per_u = load(batch.u, s), load(batch.per_u, s)
    _m2l(order, law, u, per_u, batch.sums, moments, direction, source, sink, potential, pull)


@inlined
def _fill(law: ForceLaw, tree: Tree, sink: Node, sources: np.ndarray, batch: FarBatch) -> tuple[float, float]:
    """Return the largest potential and pull: the units in which all of them fit float32."""
    deepest = strongest = 0.0
    for s in range(len(sources)):
        source = node(tree, sources[s])
        prefetch(tree.moments, sources[s], PREFETCHED)
        softening2, radii = larger(sink.softening2, source.softening2), sink.radius + source.radius
        per_d, batch.u[s], batch.per_u[s] = law.expansion_units(distance2(sink, source), softening2, radii)
        potential = source.mass * per_d
        pull = potential * per_d
        batch.cell[s] = max(sources[s], 0)  # a body has no radius, so any cell's moments serve: they vanish
        batch.x[s], batch.y[s], batch.z[s] = offset(sink, source, per_d)
        batch.source_angle[s], batch.sink_angle[s] = source.radius * per_d, sink.radius * per_d
        batch.potential[s], batch.pull[s] = potential, pull
        deepest, strongest = larger(potential, deepest), larger(pull, strongest)
    for s in range(len(sources), len(sources) + WIDTH):
        batch.cell[s] = batch.potential[s] = batch.pull[s] = batch.sink_angle[s] = 0
        batch.x[s] = batch.y[s] = batch.z[s] = batch.source_angle[s] = 0
    return deepest, strongest
