"""What a run file's [[body]] and [[component]] tables declare. Each model adds keys of its own."""

from abc import ABC, abstractmethod
from dataclasses import MISSING, dataclass

import numpy as np

from pnbody.keys import key, not_negative, positive, text
from pnbody.quantities import measured, measured_vector
from pnbody.settings import body_type

Vector = tuple[float, ...]
ZERO = (0.0,) * 3


@dataclass(frozen=True, kw_only=True)
class Body:
    name: str = key(
        text, "TEXT", "Its name in snapshots and movies; several may share one. Default: bodies.", "bodies"
    )
    mass: float = key(measured("mass", not_negative), "M", "Its mass; 0 makes it a tracer.", default=MISSING)
    position: Vector = key(measured_vector("length"), "[X, Y, Z]", "Where it is. Default: the origin.", ZERO)
    velocity: Vector = key(measured_vector("velocity"), "[X, Y, Z]", "Its velocity. Default: at rest.", ZERO)
    softening: float | None = key(
        measured("length", not_negative), "EPS", "Its Plummer length. Default: the run's."
    )
    type: int = key(body_type, "K", "Its GADGET type, 0 to 5. Default: 1.", default=1)


@dataclass(frozen=True, kw_only=True)
class Component(ABC):
    """Bodies of equal mass. A model refuses keys that contradict each other with a ValueError."""

    name: str | None = key(text, "TEXT", "Its name in snapshots and movies. Default: the model's.")
    mass: float = key(measured("mass", positive), "M", "Its total mass. Default: 1.", default=1.0)
    share: float | None = key(positive, "W", "Its weight when the bodies are shared out. Default: its mass.")
    position: Vector = key(measured_vector("length"), "[X, Y, Z]", "Its centre. Default: the origin.", ZERO)
    velocity: Vector = key(
        measured_vector("velocity"), "[X, Y, Z]", "The velocity of its centre. Default: at rest.", ZERO
    )
    softening: float | None = key(
        measured("length", not_negative), "EPS", "The Plummer length of its bodies. Default: the run's."
    )
    type: int = key(body_type, "K", "The GADGET type of its bodies, 0 to 5. Default: 1.", default=1)

    @property
    def model(self) -> str:
        return self.__class__.__name__.lower()

    @property
    def label(self) -> str:
        return self.name or self.model

    @property
    def host_name(self) -> str | None:
        """The name of the [[body]] that it orbits."""
        return None

    @abstractmethod
    def draw(
        self, random: np.random.Generator, count: int, G: float, kernel: str, host: Body | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions and velocities about its centre. The host comes with the softening of their pairs."""
