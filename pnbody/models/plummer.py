"""An untapered, unsoftened Plummer sphere with no set-up, for trying out the force kernels.

It is sampled as by Aarseth, Hénon and Wielen (1974, A&A 37, 183). The model of run files is in `spheres`.
"""

import numpy as np

from pnbody.models.eddington import in_any_direction

MASS_KEPT = 0.999  # the usual cut, at 38.7 scale radii: bodies beyond it would drag the centre of mass


def plummer(random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions and velocities in equilibrium, with G, the mass and the scale radius all 1."""
    enclosed = (MASS_KEPT * random.random(count)) ** (2 / 3)
    radius = np.sqrt(enclosed / (1 - enclosed))
    escape_speed = np.sqrt(2 / np.sqrt(1 + radius**2))
    # The fraction q of the escape speed has the density q² (1 − q²)^(7/2), so q² follows a beta law.
    speed = escape_speed * np.sqrt(random.beta(3 / 2, 9 / 2, count))
    return in_any_direction(random, radius), in_any_direction(random, speed)
