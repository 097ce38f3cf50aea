"""Random-looking bits from ids, where a result must follow a body and not its row or rank."""

import numpy as np


def scrambled(bits: np.ndarray) -> np.ndarray:
    """The output function of the SplitMix64 generator, which is one to one on uint64."""
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> 31
