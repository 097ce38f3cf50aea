"""The names in a snapshot, which its writer and its reader share. docs/files.md describes them."""

from typing import NamedTuple

# It holds what GADGET's header has no place for. pynbody would take a "Parameters" for the header.
GROUP = "pnbody"
VERSION = 1  # goes up when an older reader would misread a new file

UNIT_ATTRIBUTES = ("UnitLength_in_cm", "UnitMass_in_g", "UnitVelocity_in_cm_per_s")


class Dataset(NamedTuple):
    name: str
    dtype: str
    row: tuple[int, ...] = ()
    # The powers of the units that it is measured in.
    length: int = 0
    mass: int = 0
    velocity: int = 0


DATASETS = {
    "position": Dataset("Coordinates", "<f8", (3,), length=1),
    "velocity": Dataset("Velocities", "<f8", (3,), velocity=1),
    "mass": Dataset("Masses", "<f8", mass=1),
    "id": Dataset("ParticleIDs", "<u8"),
    "softening": Dataset("Softenings", "<f8", length=1),
    "component": Dataset("Components", "<u2"),
    "acceleration": Dataset("Acceleration", "<f8", (3,), velocity=2, length=-1),
    "potential": Dataset("Potential", "<f8", velocity=2),
    "strength": Dataset("GuideAcceleration", "<f8", velocity=2, length=-1),
    "pace": Dataset("OwnSteps", "<f8", (2,), length=1, velocity=-1),
    "position_low": Dataset("CoordinatesRemainder", "<f8", (3,), length=1),
    "velocity_low": Dataset("VelocitiesRemainder", "<f8", (3,), velocity=1),
    "change": Dataset("Predictor", "<f8", (21,), velocity=2, length=-1),
}
