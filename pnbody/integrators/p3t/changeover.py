"""The split of a pair's force: all near within a fifth of the reach, and all far beyond the reach.

Between, the far share is a polynomial with three derivatives of 0 at both ends (Iwasawa et al. 2015, eq. 5).
Both parts depend on the distance alone, so the split is of the Hamiltonian, and the step is symplectic.
"""

import math

import numpy as np

from pnbody.backends.compiling import inlined

ALL_NEAR = 0.2  # of the reach


@inlined
def pair_reach(reach: np.ndarray, a: int, b: int) -> float:
    return min(reach[a], reach[b])


@inlined
def far_share(distance2: float, reach: float) -> float:
    if not distance2 < reach * reach:
        return 1.0
    x = max(math.sqrt(distance2) / reach - ALL_NEAR, 0.0) * (1 / (1 - ALL_NEAR))
    return x * x * x * x * (35 + x * (-84 + x * (70 - 20 * x)))
