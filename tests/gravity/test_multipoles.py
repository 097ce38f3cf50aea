"""The operators in a chain, as plain Python, with no tree."""

import numpy as np
import pytest

from pnbody.gravity.laws import KERNELS
from pnbody.gravity.multipoles import add_harmonic, l2l, l2p, local_terms, m2l, m2m, moment_terms, p2m

RNG = np.random.default_rng(0)
POSITION, MASS = RNG.uniform(-0.5, 0.5, (12, 3)), RNG.uniform(size=12)


def centre_of(rows):
    return MASS[rows] @ POSITION[rows] / MASS[rows].sum()


def field_through_the_chain(order, sink, softening, point, is_traceless=False):
    moments, centre = np.zeros(len(moment_terms(order))), centre_of(slice(None))
    for rows in (slice(0, 5), slice(5, None)):
        child, share = np.zeros_like(moments), MASS[rows].sum() / MASS.sum()
        for position, mass in zip(POSITION[rows], MASS[rows], strict=True):
            p2m(order, child, (centre_of(rows) - position) / 0.7, mass / MASS[rows].sum())
        m2m(order, moments, child, (centre - centre_of(rows)) / 0.9, share, 0.7 / 0.9)
    local, handed, field = *np.zeros((2, len(local_terms(order)))), np.zeros(4)
    d = np.hypot(np.linalg.norm(sink - centre), softening)
    pair = moments, (sink - centre) / d, 0.9 / d, 0.8 / d, MASS.sum() / d, MASS.sum() / d**2
    if is_traceless:
        add_harmonic(order, local, list(m2l(order, *pair, None)))
    else:
        local[:] = list(m2l(order, *pair, KERNELS["plummer"]().radial(order, 1, 1)))
    l2l(order, handed, local, np.array([0.1, 0.2, -0.1]) / 0.8, 0.8, 0.5)
    l2p(order, field, handed, (point - sink - [0.1, 0.2, -0.1]) / 0.4, 0.4)
    return field


@pytest.mark.parametrize("order", [2, 4, 5, 6, 7, 8])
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


@pytest.mark.parametrize("order", [5, 6, 7, 8])
def test_traceless_expansions_give_newtons_field_with_fewer_terms(order):
    sink = np.array([1.8, -1.4, 1.9])
    fields = [
        field_through_the_chain(order, sink, 0, sink + 0.3, is_traceless) for is_traceless in (True, False)
    ]
    assert fields[0] == pytest.approx(fields[1], rel=1e-12)
