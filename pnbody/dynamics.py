"""All that pulls on the bodies: their own gravity, and outside fields."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pnbody.bodies import Bodies
from pnbody.errors import InputError, RunError
from pnbody.fields.outside import Outside
from pnbody.gravity import Forces, Gravity, Guide


@dataclass
class Dynamics:
    gravity: Gravity
    outside: Outside | None
    time: float = 0.0  # at which the present step began

    def forces(
        self, bodies: Bodies, guide: Guide | None, elapsed: float, gravity: Gravity | None = None
    ) -> Forces:
        """At a time within the present step. A part of the bodies may bring its own `gravity`. Collective."""
        gravity = gravity or self.gravity
        if gravity.world.sum(not np.isfinite(bodies.position).all()):
            raise breakdown(self.time, "positions are no longer finite")
        with within_step(self.time):
            forces = gravity(bodies, guide)
        if self.outside:
            forces.acceleration += self.outside.at(bodies.position, self.time + elapsed).acceleration
        return forces


@contextmanager
def within_step(time: float | Fraction) -> Iterator[None]:
    """What would be bad input at the start is a failure of the run once it has begun."""
    try:
        yield
    except InputError as error:
        raise RunError(f"In the step from t = {float(time):.9g}: {error}") from error


def breakdown(time: float | Fraction, cause: str) -> RunError:
    return RunError(
        f"In the step from t = {float(time):.9g}, {cause}. Try a smaller --dt or a larger --softening."
    )
