"""Bodies that circle a central one anticlockwise, about the z axis."""

from dataclasses import MISSING, dataclass

import numpy as np

from pnbody.gravity.law import pair_field
from pnbody.keys import key, not_negative, positive, text
from pnbody.models.parts import Body, Component
from pnbody.models.plummer import in_any_direction
from pnbody.quantities import measured


@dataclass(frozen=True, kw_only=True)
class Ring(Component):
    around: str = key(text, "NAME", "The name of the [[body]] that it orbits.", default=MISSING)
    inner_radius: float = key(
        measured("length", not_negative), "R", "The radius of its inner edge.", default=MISSING
    )
    outer_radius: float = key(
        measured("length", positive), "R", "The radius of its outer edge.", default=MISSING
    )
    speed_spread: float = key(
        not_negative, "S", "Speeds are uniform from 1 - S to 1 + S of the circular speed. Default: 0.", 0.0
    )

    def __post_init__(self) -> None:
        if self.inner_radius > self.outer_radius:
            raise ValueError("inner_radius is larger than outer_radius. Swap them.")
        if self.speed_spread > 1:
            raise ValueError(
                f"speed_spread must be at most 1, not {self.speed_spread:g}. For 10%, write 0.1."
            )

    @property
    def host_name(self) -> str:
        return self.around

    def _angular_speed(
        self, radius: np.ndarray, enclosed: np.ndarray, G: float, kernel: str, host: Body | None
    ) -> np.ndarray:
        """Of a circular orbit. The `enclosed` share of the ring's own mass pulls as if from the centre."""
        assert host is not None
        mass, softening = G * (host.mass + enclosed * self.mass), host.softening or 0
        if kernel == "spline":
            return np.sqrt(pair_field(kernel, mass, radius * radius, softening)[1])
        return np.sqrt(mass / np.hypot(radius, softening) ** 3)

    def _circling(
        self, random: np.random.Generator, radius: np.ndarray, angular_speed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        angle = random.uniform(0, 2 * np.pi, len(radius))
        rate = angular_speed * (1 + self.speed_spread * random.uniform(-1, 1, len(radius)))
        x, y, z = radius * np.cos(angle), radius * np.sin(angle), np.zeros_like(radius)
        return np.column_stack([x, y, z]), np.column_stack([-rate * y, rate * x, z])


class Disc(Ring):
    """Exactly planar, with a uniform surface density."""

    def draw(
        self, random: np.random.Generator, count: int, G: float, kernel: str, host: Body | None
    ) -> tuple[np.ndarray, np.ndarray]:
        enclosed, hole = 1 - random.random(count), (self.inner_radius / self.outer_radius) ** 2
        radius = self.outer_radius * np.sqrt(hole + enclosed * (1 - hole))
        return self._circling(random, radius, self._angular_speed(radius, enclosed, G, kernel, host))


class Torus(Ring):
    """A tube whose circular cross-section is filled evenly."""

    def draw(
        self, random: np.random.Generator, count: int, G: float, kernel: str, host: Body | None
    ) -> tuple[np.ndarray, np.ndarray]:
        tube = (self.outer_radius - self.inner_radius) / 2
        across = 2 * random.beta(3 / 2, 3 / 2, count) - 1  # the semicircle law
        height = np.sqrt(1 - across**2)
        enclosed = 1 / 2 + (across * height + np.arcsin(across)) / np.pi
        radius = self.inner_radius + tube * (1 + across)
        angular_speed = self._angular_speed(radius, enclosed, G, kernel, host)
        position, velocity = self._circling(random, radius, angular_speed)
        # A body bobs once in an orbit. Two coordinates of a point on a sphere, as its z and vz / Ω, fill
        # the height evenly and at all phases, so the tube does not flatten all at once.
        bobbing = in_any_direction(random, tube * height)
        position[:, 2], velocity[:, 2] = bobbing[:, 0], bobbing[:, 1] * angular_speed
        return position, velocity
