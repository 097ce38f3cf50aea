"""The operators in a chain, as plain Python, with no tree."""

import numpy as np
import pytest

from pnbody.gravity.laws import KERNELS
from pnbody.gravity.multipoles import l2l, l2p, local_terms, m2l, m2m, moment_terms, p2m

RNG = np.random.default_rng(0)
POSITION, MASS = RNG.uniform(-0.5, 0.5, (12, 3)), RNG.uniform(size=12)


def centre_of(rows):
    return MASS[rows] @ POSITION[rows] / MASS[rows].sum()


def field_through_the_chain(order, sink, softening, point):
    moments, centre = np.zeros(len(moment_terms(order))), centre_of(slice(None))
    for rows in (slice(0, 5), slice(5, None)):
        child, share = np.zeros_like(moments), MASS[rows].sum() / MASS.sum()
        for position, mass in zip(POSITION[rows], MASS[rows], strict=True):
            p2m(order, child, (centre_of(rows) - position) / 0.7, mass / MASS[rows].sum())
        m2m(order, moments, child, (centre - centre_of(rows)) / 0.9, share, 0.7 / 0.9)
    local, handed, field = *np.zeros((2, len(local_terms(order)))), np.zeros(4)
    d = np.hypot(np.linalg.norm(sink - centre), softening)
    m2l(
        order,
        local,
        moments,
        (sink - centre) / d,
        0.9 / d,
        0.8 / d,
        MASS.sum() / d,
        MASS.sum() / d**2,
        KERNELS["plummer"]().radial(order, 1, 1),
    )
    l2l(order, handed, local, np.array([0.1, 0.2, -0.1]) / 0.8, 0.8, 0.5)
    l2p(order, field, handed, (point - sink - [0.1, 0.2, -0.1]) / 0.4, 0.4)
    return field


@pytest.mark.parametrize("order", [2, 4, 5, 6, 8])
@pytest.mark.parametrize("softening", [0, 1])
def test_the_force_error_falls_as_distance_to_the_order(order, softening):
    def error(distance):
        sink = distance * np.array([0.6, -0.48, 0.64])
        point = sink + np.array([0.3, 0.1, -0.2])
        field = field_through_the_chain(order, sink, softening * distance, point)
        closeness = (((POSITION - point) ** 2).sum(axis=1) + (softening * distance) ** 2) ** -0.5
        exact = (MASS * closeness**3) @ (POSITION - point)
        assert field[0] == pytest.approx(MASS @ closeness, rel=distance**-order)
        return np.linalg.norm(field[1:] - exact) / np.linalg.norm(exact)

    assert np.log2(error(10) / error(20)) == pytest.approx(order, abs=0.3)
