"""Stellar masses, from initial mass functions that are broken power laws."""

import numpy as np

# Each piece's upper end in solar masses, and its α in dN/dm ∝ m^−α.
MASS_FUNCTIONS = {
    "salpeter": {np.inf: 2.35},  # 1955, ApJ 121, 161
    "kroupa": {0.08: 0.3, 0.5: 1.3, np.inf: 2.3},  # 2001, MNRAS 322, 231, eq. 2
}


def star_masses(name: str, lightest: float, heaviest: float, share: np.ndarray) -> np.ndarray:
    """The masses below which these shares of the stars lie. All are in solar masses."""
    law = MASS_FUNCTIONS[name]
    edges = np.clip([0, *law], lightest, heaviest)
    power = 1 - np.array(list(law.values()))
    growth = (edges[1:] / edges[:-1]) ** power
    height = np.cumprod([1, *growth[:-1]])  # dN / d ln m at each piece's lower end
    below = np.cumsum([0, *(height * (growth - 1) / power)])
    number = share * below[-1]
    piece = np.searchsorted(below[1:-1], number, side="right")
    return edges[piece] * (1 + power[piece] * (number - below[piece]) / height[piece]) ** (1 / power[piece])
