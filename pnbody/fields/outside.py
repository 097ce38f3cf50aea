"""All the outside fields of a run, with the books of what they have given the bodies.

A declared field has a potential, which counts as energy. A function has none, so its work is booked.
One rank may ask for a pull on its own, so a function's failure is kept until `follow` can raise it on all.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pnbody.bodies import Bodies, lengths
from pnbody.errors import InputError, RunError
from pnbody.fields.functions import CheckedFunction, Function
from pnbody.fields.profiles import Field, PointMass, Profile
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World
from pnbody.units import Units

BOOKS = ("work", "px", "py", "pz", "lx", "ly", "lz")
PROBE = 1e-6  # of the distance from the origin: how far ahead a body's path is tried for the field's gradient
# Where a pull passes through 0 its relative change is no guide, so count at most this many times √gradient.
SHARPEST_FLYBY = 30


class Pull(NamedTuple):
    acceleration: np.ndarray
    potential: np.ndarray
    working: np.ndarray | None  # the part of the acceleration that has no potential


class Outside:
    def __init__(self, world: World, fields: Sequence[Field | Function], units: Units) -> None:
        self.world, self._G = world, units.G
        self._profiles = [part for field in fields if isinstance(field, Field) for part in field.parts(units)]
        self._functions = [CheckedFunction(field, units) for field in fields if not isinstance(field, Field)]
        self.has_functions = self._is_untried = bool(self._functions)
        self._failure: Exception | None = None
        self.names = [field.model if isinstance(field, Field) else "a function" for field in fields]
        self.books = np.zeros(len(BOOKS))
        # These describe the bodies that `follow` saw last.
        self.acceleration, self.energy, self.time_scale = np.empty((0, 3)), 0.0, math.inf
        self.changing, self._rates = np.empty(0), np.zeros(len(BOOKS))

    def at(self, position: np.ndarray, time: float) -> Pull:
        acceleration, potential = np.zeros_like(position), np.zeros(len(position))
        try:
            for function in self._functions if len(position) and self._failure is None else ():
                acceleration += function(position, time)
        except Exception as error:
            self._failure = error
        working = acceleration.copy() if self._functions else None
        for profile in self._profiles:
            pull, depth = profile.pull(position - profile.position)
            acceleration += (self._G * profile.mass) * pull
            potential += (self._G * profile.mass) * depth
        return Pull(acceleration, potential, working)

    def follow(self, bodies: Bodies, time: float, dt: float) -> None:
        """Look at the bodies after a step, and book its `dt` by the trapezium rule. Collective.

        For the leapfrog's impulses that is exact.
        """
        if self._is_untried:  # a rank may hold a single body, for which more shapes would pass
            self.at(self.world.concatenate(bodies.position[:2])[:2], time)
            self._is_untried = False
        pull = self.at(bodies.position, time)
        terms = rates(bodies.mass, bodies.position, bodies.velocity, pull)
        sums = exact_sum(self.world, np.column_stack([terms, bodies.mass * pull.potential]))
        self.books += (self._rates + sums[:-1]) * (dt / 2)
        self.acceleration, self._rates, self.energy = pull.acceleration, sums[:-1], float(sums[-1])
        self.changing = self.rates_of_change(bodies, self.acceleration, time)
        rate = float(self.world.maximum(self.changing.max(initial=0)))
        self.time_scale = 1 / rate if rate else math.inf
        if self.has_functions:
            self._raise_failure()

    def _raise_failure(self) -> None:
        """A refusal is raised on every rank, and a function's own error where it arose. Collective."""
        failure, self._failure = self._failure, None
        try:
            with self.world.together():
                if isinstance(failure, InputError):
                    raise failure
                if failure is not None:
                    raise RunError(f"pnbody: a field function failed on rank {self.world.rank}: {failure!r}")
        except RunError:
            if failure is None or isinstance(failure, InputError):
                raise
        if failure is not None:
            raise failure

    def refuse_infinite(self, bodies: Bodies) -> None:
        """Collective."""
        for profile in self._profiles:
            is_on = (bodies.position == profile.position).all(axis=1) & isinstance(profile, PointMass)
            if found := self.world.concatenate(np.sort(bodies.id[is_on])[:1]).tolist():
                raise InputError(
                    f"body {min(found)} lies on the point-mass field at {tuple(profile.position)}, where its "
                    "pull is infinite. Move one of them, or use a plummer field."
                )

    def rates_of_change(self, bodies: Bodies, pull: Any, time: float) -> np.ndarray:
        """How fast the field's `pull` changes along each path: on a circle, the angular speed."""
        speed, strength, distance = map(lengths, (bodies.velocity, pull, bodies.position))
        heading = np.where(speed[:, None] > 0, bodies.velocity, pull)
        reach = PROBE * np.where(distance > 0, distance, 1)
        ahead = bodies.position + heading * _ratio(reach, lengths(heading))[:, None]
        gradient = lengths(self.at(ahead, time).acceleration - pull) / reach
        falling = np.sqrt(gradient)
        return np.clip(_ratio(gradient * speed, strength), falling, SHARPEST_FLYBY * falling)

    @property
    def columns(self) -> dict[str, float]:
        """Those of diagnostics.csv."""
        booked = {f"field_{name}": float(value) for name, value in zip(BOOKS, self.books, strict=True)}
        return {"field_potential": self.energy} | booked


def as_function(profile: Profile, G: float) -> Function:
    """For a mass that is moved about: what it gives the bodies is then booked as work."""
    return lambda position, time: G * profile.mass * profile.pull(position - profile.position)[0]


def rates(mass: np.ndarray, position: np.ndarray, velocity: np.ndarray, pull: Pull) -> np.ndarray:
    """How fast each body adds to each of the `BOOKS`."""
    force = mass[:, None] * pull.acceleration
    x, y, z = (np.zeros_like(velocity) if pull.working is None else pull.working * velocity).T
    return np.column_stack([mass * (x + y + z), force, np.cross(position, force)])


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, math.inf)
