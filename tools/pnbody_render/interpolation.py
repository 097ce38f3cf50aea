"""The bodies at any time of a run, with two snapshots in memory. Bodies are matched by id."""

from collections.abc import Callable
from functools import partial
from math import inf

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from pnbody_render.bodies import Bodies, sample, weights
from pnbody_render.cores import SAMPLE, cores
from pnbody_render.orbits import Legs, States, travel
from pnbody_render.snapshots import Run

BINARY_SPEED = 4  # times the median speed, which in a cluster is over the speed of escape

Rows = np.ndarray | slice
ALL = slice(None)


class Instant:
    """One snapshot, at its own time."""

    def __init__(self, bodies: Bodies) -> None:
        self.bodies = bodies

    def position(self, time: float, rows: Rows = ALL) -> np.ndarray:
        return self.bodies.position[rows]

    def speed(self, time: float, rows: Rows = ALL) -> np.ndarray:
        return _speed(self.bodies.velocity[rows])


class Interval:
    """The bodies of one snapshot, on their way to the next."""

    def __init__(self, bodies: Bodies, later: Bodies, start: float, end: float) -> None:
        self.bodies = bodies
        self._start, self._span = start, end - start
        self._legs = Legs(States(bodies.position, bodies.velocity), _matched(bodies, later))
        if bodies.are_few:
            self._centres, self._fastest = self._legs, inf
            self._hierarchy = Hierarchy(self._legs, weights(bodies.mass), self._span)
        else:
            found = cores(bodies)
            self._centres = _each(
                self._legs, lambda column: np.array([core.middle(column) for core in found])
            )
            self._hierarchy = Hierarchy(self._centres, np.ones(len(found)), self._span)
            has_sun = len(found[0].rows) == 1  # whose inner planets are rightly fast
            self._fastest = inf if has_sun else BINARY_SPEED * _median_speed(bodies)

    def position(self, time: float, rows: Rows = ALL) -> np.ndarray:
        share = (time - self._start) / self._span
        centres = self._hierarchy.position(share)
        if self.bodies.are_few:
            return centres[rows]
        legs = _each(self._legs, lambda column: column[rows])
        return travel(legs, self._centres, centres, self._span, self._fastest, share)

    def speed(self, time: float, rows: Rows = ALL) -> np.ndarray:
        share = (time - self._start) / self._span
        start, end = (_speed(states.velocity[rows]) for states in self._legs)
        return start + share * (end - start)


Motion = Instant | Interval


class Timeline:
    """Reads each snapshot once, as long as time goes forward."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._held: dict[int, Bodies] = {}
        self._motions: dict[tuple[int, ...], Motion] = {}

    def around(self, time: float) -> Motion:
        times = self._run.times
        number = int(np.searchsorted(times, time, side="right")) - 1
        numbers = (number,) if time == times[number] else (number, number + 1)
        if numbers not in self._motions:
            self._motions.clear()
            self._held = {each: bodies for each, bodies in self._held.items() if each >= number}
            self._held |= {each: self._run.read(each) for each in numbers if each not in self._held}
            bodies = self._held[number]
            self._motions[numbers] = (
                Instant(bodies)
                if len(numbers) == 1
                else Interval(bodies, self._held[number + 1], times[number], times[number + 1])
            )
        return self._motions[numbers]


class Hierarchy:
    """A few bodies in Jacobi coordinates, so that a moon goes round its planet and that round its sun."""

    def __init__(self, legs: Legs, mass: np.ndarray, span: float) -> None:
        jacobi = _jacobi(legs, mass)
        self._to_positions = np.linalg.inv(jacobi)
        separations = _each(legs, lambda column: (jacobi @ column).astype(column.dtype))
        origin = _each(legs, lambda column: np.zeros_like(column[:1]))
        self._separations = partial(travel, separations, origin, origin.start.position, span, inf)

    def position(self, share: float) -> np.ndarray:
        return self._to_positions @ self._separations(share)


def _jacobi(legs: Legs, mass: np.ndarray) -> np.ndarray:
    """The matrix from positions to the separations of ever wider pairs, and last to the centre of mass."""
    clumps, separations = np.eye(len(mass)), []  # a clump's row takes the centre of its mass
    while len(mass) > 1:
        apart = np.maximum(*(cdist(clumps @ each.position, clumps @ each.position) for each in legs))
        period = apart**1.5 / np.sqrt(mass + mass[:, None])
        np.fill_diagonal(period, inf)
        pair = list(np.unravel_index(period.argmin(), period.shape))
        separations.append(clumps[pair[0]] - clumps[pair[1]])
        joined = np.average(clumps[pair], axis=0, weights=mass[pair])
        clumps = np.vstack([np.delete(clumps, pair, axis=0), joined])
        mass = np.append(np.delete(mass, pair), mass[pair].sum())
    return np.vstack([*separations, clumps])


def _matched(bodies: Bodies, later: Bodies) -> States:
    """Where each body ends. One that is gone ends in the nearest that gained mass, or else stays put."""
    if np.array_equal(bodies.id, later.id):
        return States(later.position, later.velocity)
    rows = later.rows_of(bodies.id)
    gone = rows < 0
    grown = np.flatnonzero(~gone & (later.mass[rows] > bodies.mass))
    if len(grown):
        _, nearest = KDTree(bodies.position[grown]).query(bodies.position[gone])
        rows[gone] = rows[grown[nearest]]
    end, lost = States(later.position[rows], later.velocity[rows]), rows < 0
    end.position[lost], end.velocity[lost] = bodies.position[lost], 0
    return end


def _each(legs: Legs, change: Callable[[np.ndarray], np.ndarray]) -> Legs:
    return Legs(*(States(*map(change, states)) for states in legs))


def _speed(velocity: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", velocity, velocity))


def _median_speed(bodies: Bodies) -> float:
    velocity = bodies.velocity[sample(range(len(bodies)), SAMPLE)]
    return float(np.median(_speed(velocity - velocity.mean(axis=0))))
