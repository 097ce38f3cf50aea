"""The local expansions that cells have been given before the walk reaches them.

Only the cells just ahead of the walk have any, so they take rows of a table in turn, and hand them back.
A row is in float32, in the units of the first M2L that it got.
"""

from typing import NamedTuple

import numpy as np

from pnbody.backends.compiling import inlined
from pnbody.backends.simd import WIDTH, load, splat, store, whole_vectors, widen
from pnbody.gravity.multipoles import harmonic_terms, local_terms
from pnbody.gravity.slope import SLOPE

DISCARDED = WIDTH  # the row for what nobody needs. Each before it serves a single body, in that lane.
MOST_UNITS = 1e12  # a larger M2L becomes the row's unit
LEAST_UNIT = 1e-300

ROW = np.dtype([("per_potential", "f8"), ("per_pull", "f8"), ("count", "i4"), ("next", "i4")], align=True)


class Pending(NamedTuple):
    row_of: np.ndarray  # each cell, or 0
    rows: (
        np.ndarray
    )  # the free ones are a chain that starts at `DISCARDED`, whose count is that of the rows used
    general: np.ndarray  # (rows, terms)
    harmonic: np.ndarray
    slope: np.ndarray


def pending_for(order: int, cells: int, most: int) -> Pending:
    """For at most so many at a time. Rows that are never used take no memory."""
    count = DISCARDED + 1 + most
    tables = (
        np.zeros((count, whole_vectors(len(terms(order)))), np.float32)
        for terms in (local_terms, harmonic_terms)
    )
    return Pending._make([np.zeros(cells, np.int32), np.zeros(count, ROW), *tables, np.zeros((count, SLOPE))])


@inlined
def row_for(pending: Pending, cell: int, potential: float, pull: float) -> tuple[int, float, float]:
    """For an M2L of this size. Return the row, and the size in its units."""
    at = np.uint32(pending.row_of[np.uint32(cell)])
    if not at:
        chain = pending.rows[DISCARDED]
        at = np.uint32(chain.next or DISCARDED + 1 + chain.count)
        chain.count += not chain.next
        chain.next, pending.row_of[np.uint32(cell)] = pending.rows[at].next, at
        pending.rows[at].per_potential = 1 / max(potential, LEAST_UNIT)
        pending.rows[at].per_pull = 1 / max(pull, LEAST_UNIT)
    row = pending.rows[at]
    if max(potential * row.per_potential, pull * row.per_pull) > MOST_UNITS:
        by_potential, by_pull = 1 / max(potential * row.per_potential, 1), 1 / max(pull * row.per_pull, 1)
        for terms in (pending.general[at], pending.harmonic[at]):
            for term in range(len(terms)):
                terms[term] *= by_pull if term else by_potential
        row.per_potential, row.per_pull = row.per_potential * by_potential, row.per_pull * by_pull
    row.count += 1
    return int(at), potential * row.per_potential, pull * row.per_pull


@inlined
def collect(pending: Pending, cell: int, general: np.ndarray, harmonic: np.ndarray, slope: np.ndarray) -> int:
    """Add a cell's row to these expansions, and free it. Return the count of its M2L."""
    at = np.uint32(pending.row_of[cell])
    if not at:
        return 0
    row, chain = pending.rows[at], pending.rows[DISCARDED]
    _move(pending.general[at], 1 / row.per_potential, 1 / row.per_pull, general)
    _move(pending.harmonic[at], 1 / row.per_potential, 1 / row.per_pull, harmonic)
    for k in range(SLOPE):
        slope[k], pending.slope[at, k] = slope[k] + pending.slope[at, k], 0
    count, row.count, row.next, chain.next = row.count, 0, chain.next, at
    return count


@inlined
def _move(terms: np.ndarray, potential: float, pull: float, local: np.ndarray) -> None:
    psi = local[0] + terms[0] * potential
    for term in range(0, len(terms), WIDTH):
        store(local, term, load(local, term) + widen(load(terms, term)) * splat(pull))
        store(terms, term, splat(np.float32(0)))
    local[0] = psi
