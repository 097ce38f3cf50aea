"""Bodies on Kepler orbits that the snapshots do not resolve: where they are, and what they draw.

The major bodies and the point-mass fields form a hierarchy, whose pairs are judged one by one. Among a few
bodies all are major. Any other goes round the major body, or the centre of mass, whose pull best explains its
acceleration.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from math import inf, pi
from typing import NamedTuple

import numpy as np

from pnbody_render.bodies import Bodies, sample, weights
from pnbody_render.cores import SAMPLE
from pnbody_render.ellipses import on_ellipses, periods
from pnbody_render.hierarchy import Hierarchy
from pnbody_render.orbits import Legs, States, changed, travel
from pnbody_render.snapshots import Gravity

FEWEST_SPANS = 4  # in a period: a body with fewer moves along its ellipse
MAJORS, OUTSTANDING = 30, 10  # among many bodies: the heaviest, if they have this many times the median mass
IMMOVABLE = 1e15  # a fixed point's inertia, over all the mass
SLIGHT = 0.02  # of a pair's separation: the side that moves by less, such as a sun, draws no ellipse
FAINT = 0.01  # of a body's acceleration: a centre that pulls less is not what it orbits
POINTS = 360  # on an ellipse

Pulls = tuple[np.ndarray, np.ndarray]  # accelerations, at the start and at the end
Ellipses = Callable[..., Iterable[tuple[int, np.ndarray]]]


class Paths(NamedTuple):
    """What becomes of the trails at one time. By default, nothing."""

    rows: np.ndarray = np.zeros(0, int)  # ascending
    wobble: np.ndarray = np.zeros((0, 3))  # of those: their offsets by orbits that are too fast to show
    trailless: np.ndarray = np.zeros(0, int)
    ellipses: Ellipses = lambda count=0: ()  # each with the row whose colour it has

    def wobble_of(self, rows: np.ndarray) -> np.ndarray:
        return (rows[:, None] == self.rows) @ self.wobble


class Planets:
    """Orbits of a period under `blurred` are drawn as ellipses."""

    def __init__(
        self, bodies: Bodies, legs: Legs, pulls: Pulls, gravity: Gravity, span: float, blurred: float
    ) -> None:
        self._bodies, self._all, self._all_pulls, self._span, self._G = bodies, legs, pulls, span, gravity.G
        self._rows = rows = _major_rows(bodies)
        fixed, still = gravity.fixed_position, np.zeros_like(gravity.fixed_position, np.float32)
        self._legs = Legs(
            *(States(np.vstack([x[rows], fixed]), np.vstack([v[rows], still])) for x, v in legs)
        )
        self._pulls = np.array([np.vstack([each[rows], still]) for each in pulls])
        self._mass = np.append(bodies.mass[rows], gravity.fixed_mass)
        is_fixed = np.arange(len(self._mass)) >= len(rows)
        self._inertia = weights(self._mass) * np.where(is_fixed, IMMOVABLE, 1)
        self._hierarchy = Hierarchy(self._legs, weights(self._mass), span, self._inertia)

        pairs = self._hierarchy.jacobi[:-1]
        self._sides = sides = np.array([pairs > 0, pairs < 0])
        inertia = sides @ self._inertia
        self._shares = inertia[::-1] / inertia.sum(axis=0)  # of the separation, by which each side moves
        # A side that holds a fixed point does not fall towards the other.
        self._mu = gravity.G * (sides @ self._mass * ~(sides @ is_fixed)[::-1]).sum(axis=0)
        apart = changed(self._hierarchy.legs, lambda column: column[:-1])
        period, _ = periods(apart, tuple(pairs @ self._pulls), self._mu)
        self._riding = np.flatnonzero(period < max(FEWEST_SPANS * span, blurred))
        self._drawn = np.flatnonzero(period < blurred)
        # A planet that is caught in a close encounter has no ellipse, and its trail would still be false.
        widest = np.maximum(*(np.linalg.norm(each.position, axis=1) for each in apart))
        is_lost = np.isinf(period) & (2 * pi * widest**1.5 < span * np.sqrt(self._mu))
        is_satellite = self._shares > 1 - SLIGHT
        self._hidden = np.flatnonzero((period < blurred) | (is_lost & is_satellite.any(axis=0)))
        satellites = (sides & is_satellite[..., None])[:, self._hidden, : len(rows)]
        self._trailless = rows[satellites.any(axis=(0, 1))]

    def are_needed(self) -> bool:
        """Whether the snapshots leave any orbit unresolved, or there is a fixed point to go round."""
        if len(self._riding) or len(self._hidden) or len(self._mass) > len(self._rows):
            return True
        return self._span > 0 and not self._bodies.are_few and bool((self._hosts >= 0).any())

    def position(self, share: float, rows: np.ndarray | slice) -> np.ndarray:
        majors = self._hierarchy.to_positions @ self._separations(share)
        if self._bodies.are_few:
            return majors[: len(self._rows)][rows]
        rows = np.arange(*rows.indices(len(self._bodies))) if isinstance(rows, slice) else rows
        now, hosts, sun = np.empty((len(rows), 3)), self._hosts[rows], [self._mass.argmax()]
        free, held = np.flatnonzero(hosts < 0), np.flatnonzero(hosts >= 0)
        now[free] = travel(
            _of(self._all, rows[free]), _of(self._legs, sun), majors[sun], self._span, inf, share
        )
        legs, mu = self._about(rows[held], hosts[held])
        now[held] = (self._centres @ majors)[hosts[held]] + on_ellipses(legs, mu, self._span, share, 1)[:, 0]
        are_major = np.isin(rows, self._rows)
        now[are_major] = majors[np.searchsorted(self._rows, rows[are_major])]
        return now

    def paths(self, share: float) -> Paths:
        separations = self._separations(share)
        wobble = self._hierarchy.to_positions[: len(self._rows), self._hidden] @ separations[self._hidden]
        return Paths(self._rows, wobble, self._trailless, partial(self._ellipses, share, separations))

    def _separations(self, share: float) -> np.ndarray:
        separations = self._hierarchy.separations(share)
        separations[self._riding] = self._points(self._riding, share, 1)[:, 0]
        return separations

    def _points(self, pairs: np.ndarray, share: float, count: int) -> np.ndarray:
        return on_ellipses(_of(self._hierarchy.legs, pairs), self._mu[pairs], self._span, share, count)

    def _ellipses(
        self, share: float, separations: np.ndarray, count: int = POINTS
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Those of each side's centre of mass, with the row of its heaviest body."""
        position = self._hierarchy.to_positions @ separations
        for pair, points in zip(self._drawn, self._points(self._drawn, share, count), strict=True):
            for sign, is_in, moved in zip((1, -1), self._sides[:, pair], self._shares[:, pair], strict=True):
                inertia = self._inertia * is_in
                if moved > SLIGHT and inertia.argmax() < len(self._rows):
                    centre = np.average(position, axis=0, weights=inertia)
                    yield self._rows[inertia.argmax()], centre + sign * moved * (points - points[0])

    @cached_property
    def _centres(self) -> np.ndarray:
        """The matrix from the major bodies to what a minor one may orbit: each, and last all together."""
        return np.vstack([np.eye(len(self._mass)), self._hierarchy.jacobi[-1]])

    def _about(self, rows: np.ndarray, hosts: np.ndarray) -> tuple[Legs, np.ndarray]:
        """These minor bodies relative to those centres, and G M for each."""
        centres = changed(self._legs, lambda column: (self._centres @ column).astype(column.dtype)[hosts])
        ends = zip(_of(self._all, rows), centres, strict=True)
        legs = Legs(*(States(own.position - its.position, own.velocity - its.velocity) for own, its in ends))
        return legs, self._G * ((self._centres != 0) @ self._mass)[hosts]

    @cached_property
    def _hosts(self) -> np.ndarray:
        """Each minor body's centre, or -1 if it needs no ellipse or has none."""
        hosts, least = np.full(len(self._bodies), -1, np.int16), np.full(len(self._bodies), inf)
        least[self._rows] = 0
        felt = FAINT * np.linalg.norm(self._all_pulls[0], axis=1)
        for host, centre in enumerate(self._centres):
            offset = self._all.start.position - centre @ self._legs.start.position
            mu = self._G * self._mass[centre != 0].sum()
            rows = np.flatnonzero(mu > felt * np.einsum("ij,ij->i", offset, offset))
            legs, mus = self._about(rows, np.full(len(rows), host))
            pulls = tuple(
                own[rows] - centre @ its for own, its in zip(self._all_pulls, self._pulls, strict=True)
            )
            period, perturbation = periods(legs, pulls, mus)
            is_better = perturbation < least[rows]
            least[rows[is_better]] = perturbation[is_better]
            hosts[rows[is_better]] = np.where(period[is_better] < FEWEST_SPANS * self._span, host, -1)
        return hosts


def planets_of(
    bodies: Bodies,
    legs: Legs,
    pulls: tuple[np.ndarray | None, np.ndarray | None],
    gravity: Gravity,
    span: float,
    blurred: float,
) -> Planets | None:
    """None where no orbit needs an ellipse, or the snapshots do not tell."""
    first, last = pulls
    if first is None or last is None or not (bodies.are_few or _surround_a_centre(bodies, gravity)):
        return None
    planets = Planets(bodies, legs, (first, last), gravity, span, blurred)
    return planets if planets.are_needed() else None


def _surround_a_centre(bodies: Bodies, gravity: Gravity) -> bool:
    """A cluster that goes round one as a whole would fall apart if each of its stars had an ellipse."""
    heaviest = bodies.mass.argmax()
    places = np.vstack([bodies.position[heaviest], gravity.fixed_position])
    centre = places[np.append(bodies.mass[heaviest], gravity.fixed_mass).argmax()]
    position = bodies.position[sample(range(len(bodies)), SAMPLE)]
    size, distance = (
        np.median(np.linalg.norm(position - point, axis=1)) for point in (np.median(position, axis=0), centre)
    )
    return bool(size >= distance / 2)


def _major_rows(bodies: Bodies) -> np.ndarray:
    if bodies.are_few:
        return np.arange(len(bodies))
    rows = np.flatnonzero(bodies.mass > OUTSTANDING * np.median(bodies.mass))
    return np.union1d(rows[np.argsort(-bodies.mass[rows], kind="stable")[:MAJORS]], bodies.heavy_rows())


def _of(legs: Legs, rows: np.ndarray | list) -> Legs:
    return changed(legs, lambda column: column[rows])
