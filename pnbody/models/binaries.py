"""Primordial binaries: each takes one place in a sphere's model, and two neighbouring rows.

Their masses come first, on any scale. Their orbits follow once the sphere's total has fixed that scale.
"""

import math
from dataclasses import dataclass

import numpy as np

from pnbody.core.elements import Elements, state_of
from pnbody.core.units import Units
from pnbody.models.parts import Sample

DAY, SOLAR_RADIUS = 86400.0, 6.957e10  # in s and cm
LOG_PERIOD = 4.8, 2.3  # the mean and the deviation, in days (Duquennoy & Mayor 1991, A&A 248, 485)
CIRCULAR = 11.6  # days: tides have made their shorter orbits round
RADIUS_POWERS = 0.8, 0.57  # of a main-sequence star's mass, under and over the Sun's
CLEARANCE = 2  # the least pericentre, in sums of the radii: a closer star would nearly fill its Roche lobe
SOFTEST, ENERGY_RANGE = 3, 100  # with no physical units: the least binding energy in kT, and the most over it
WIDEST = 0.05  # of the distance between the core's stars: wider pairs would be chance neighbours


@dataclass(frozen=True)
class Binaries:
    count: int
    G: float
    units: Units | None  # if they have a physical size
    kT: float  # two thirds of the mean kinetic energy of a star's motion through the cluster
    spacing: float  # between the core's stars
    lightest: float | None  # a star's least weight, unless all are equal
    body_radius: float

    def check(self, mean_mass: float) -> None:
        if self._closest(*np.full((2, 1), mean_mass))[0] > WIDEST * self.spacing:
            raise ValueError(
                "its stars are too large, for the distance between them, to make binaries. Raise its radius, "
                "lower any body_radius, or leave out binary_fraction."
            )

    def paired(self, sample: Sample, random: np.random.Generator, first: int) -> Sample:
        """A block that starts at the row `first`, with both stars of each binary at their centre of mass."""
        pairs, rows = self._pairs(sample, first), np.arange(len(sample.position))
        rows[: 2 * pairs] //= 2
        weight = np.ones(len(rows)) if sample.weight is None else sample.weight[rows]
        if self.lightest:  # a flat distribution of mass ratios
            weight[1 : 2 * pairs : 2] = random.uniform(self.lightest, weight[: 2 * pairs : 2])
        return Sample(sample.position[rows], sample.velocity[rows], weight)

    def orbiting(
        self, sample: Sample, random: np.random.Generator, first: int, scale: float, as_centres: bool
    ) -> Sample:
        """`paired`, and set on their orbits. A star's mass is its weight times `scale`.

        `as_centres` leaves each primary at the centre of mass with both masses, and its companion with none.
        """
        position, velocity, weight = self.paired(sample, random, first)
        assert weight is not None
        pairs = self._pairs(sample, first)
        one, other = slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)
        relative = self._relative_states(random, scale * weight[one], scale * weight[other])
        if as_centres:
            weight[one], weight[other] = weight[one] + weight[other], 0
        share = (weight[other] / (weight[one] + weight[other]))[:, None]
        for column, offset in zip((position, velocity), relative, strict=True):
            column[one] -= share * offset
            column[other] += (1 - share) * offset
        return Sample(position, velocity, weight)

    def _pairs(self, sample: Sample, first: int) -> int:
        return min(max(self.count - first // 2, 0), len(sample.position) // 2)

    def _relative_states(
        self, random: np.random.Generator, one: np.ndarray, other: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of stars with these masses, in any orientation and at any phase."""
        size, shape, tilt, *turns = random.random((6, len(one)))
        mu, closest = self.G * (one + other), self._closest(one, other)
        hard = (
            self.G * one * other / (2 * self.kT)
        )  # bound by kT: encounters break up wider ones (Heggie 1975)
        widest = np.maximum(np.minimum(hard / (1 if self.units else SOFTEST), WIDEST * self.spacing), closest)
        if self.units:
            a, is_round = _by_period(
                size, mu * (DAY / self.units.time_s / (2 * math.pi)) ** 2, closest, widest
            )
        else:
            a, is_round = (
                widest * np.maximum(1 / ENERGY_RANGE, closest / widest) ** size,
                np.zeros(len(mu), bool),
            )
        a = np.clip(a, closest, widest)
        e = (
            np.sqrt(shape) * (1 - closest / a) * ~is_round
        )  # thermal, f(e) = 2e (Jeans 1919), up to the closest
        node, periapsis_angle, anomaly = 360 * np.array(turns)
        inclination = np.degrees(np.arccos(2 * tilt - 1))
        return state_of(Elements(a, e, inclination, node, periapsis_angle, anomaly, a * (1 - e)), mu)

    def _closest(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        radii = np.full((2, len(one)), self.body_radius)
        if self.units:
            suns = np.array([one, other]) / self.units.solar_mass
            radii = np.maximum(
                radii, suns ** np.where(suns < 1, *RADIUS_POWERS) * SOLAR_RADIUS / self.units.length_cm
            )
        return CLEARANCE * radii.sum(axis=0)


def _by_period(
    share: np.ndarray, daily: np.ndarray, closest: np.ndarray, widest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Semi-major axes at these quantiles between the limits, and which are circular.

    `daily` is the cube of the axis whose period is a day.
    """
    from scipy.special import ndtr, ndtri

    mean, deviation = LOG_PERIOD
    low, high = (ndtr((np.log10(a**3 / daily) / 2 - mean) / deviation) for a in (closest, widest))
    days = 10 ** (mean + deviation * ndtri(low + share * (high - low)))
    return np.cbrt(daily * days * days), days < CIRCULAR
