"""An orthographic camera. Pixel (0, 0) is at the top left, and covers 0 to 1 along both axes."""

from math import cos, radians, sin
from typing import NamedTuple

import numpy as np

FULL_HD = 1920, 1080  # lengths in pixels are given for this size


class Camera(NamedTuple):
    centre: np.ndarray
    axes: np.ndarray  # the unit vectors to the right and downwards
    scale: float  # pixels per unit of length
    width: int
    height: int

    def project(self, position: np.ndarray) -> np.ndarray:
        """Columns and rows."""
        return (position - self.centre) @ self.axes.T * self.scale + (self.width / 2, self.height / 2)

    def coarser(self, factor: int) -> "Camera":
        """The same view, to within one of its larger pixels."""
        width, height = max(self.width // factor, 1), max(self.height // factor, 1)
        return self._replace(scale=self.scale * width / self.width, width=width, height=height)

    @property
    def magnification(self) -> float:
        """Of text, lines and discs."""
        return max(min(self.width / FULL_HD[0], self.height / FULL_HD[1]) ** 0.75, 0.3)


def axes(azimuth: float, elevation: float) -> np.ndarray:
    """From elevation 90°, x is to the right and y up; from 0°, z is up. The azimuth goes round z."""
    turn, lift = radians(azimuth), radians(elevation)
    right = cos(turn), sin(turn), 0.0
    down = sin(turn) * sin(lift), -cos(turn) * sin(lift), -cos(lift)
    return np.array([right, down])
