"""The Plummer sphere, sampled as by Aarseth, Hénon and Wielen (1974, A&A 37, 183)."""

import math
from dataclasses import dataclass

import numpy as np

from pnbody.keys import key, positive
from pnbody.models.parts import Component, Sample, Sampler, Surroundings
from pnbody.quantities import measured

MASS_KEPT = 0.999  # the usual cut, at 38.7 scale radii: bodies beyond it would drag the centre of mass


@dataclass(frozen=True, kw_only=True)
class Plummer(Component):
    radius: float = key(measured("length", positive), "R", "Its scale radius. Default: 1.", default=1.0)

    def enclosed(self, radius: np.ndarray) -> np.ndarray:
        return self.mass * np.minimum((radius / np.hypot(radius, self.radius)) ** 3 / MASS_KEPT, 1)

    def samplers(self, surroundings: Surroundings) -> list[Sampler]:
        def draw(random: np.random.Generator, count: int) -> Sample:
            position, velocity = plummer(random, count)
            speed = math.sqrt(surroundings.G * self.mass / self.radius)
            return Sample(position * self.radius, velocity * speed)

        return [draw]


def plummer(random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions and velocities in equilibrium, with G, the mass and the scale radius all 1."""
    enclosed = (MASS_KEPT * random.random(count)) ** (2 / 3)
    radius = np.sqrt(enclosed / (1 - enclosed))
    escape_speed = np.sqrt(2 / np.sqrt(1 + radius**2))
    # The fraction q of the escape speed has the density q² (1 − q²)^(7/2), so q² follows a beta law.
    speed = escape_speed * np.sqrt(random.beta(3 / 2, 9 / 2, count))
    return in_any_direction(random, radius), in_any_direction(random, speed)


def in_any_direction(random: np.random.Generator, length: np.ndarray) -> np.ndarray:
    vector = random.standard_normal((len(length), 3))
    return vector * (length / np.linalg.norm(vector, axis=1))[:, None]
