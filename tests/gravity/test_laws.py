"""What every softening kernel in the table must satisfy."""

import numpy as np
import pytest
from scipy.integrate import quad

import pnbody
from pnbody.gravity.laws import KERNELS

pytestmark = pytest.mark.parametrize("kernel", KERNELS)


def test_its_centre_is_plummers_and_its_pull_is_its_potentials_slope(kernel):
    law, r = KERNELS[kernel](), np.geomspace(0.01, 1000, 200)
    psi, f = law.array_pair(1.0, r * r, 0.5)
    inner, outer = (law.array_pair(1.0, (r * side) ** 2, 0.5)[0] for side in (1 - 1e-5, 1 + 1e-5))
    assert law.array_pair(1.0, np.zeros(1), 0.5)[0] == pytest.approx(2) and psi[-1] == pytest.approx(1e-3)
    assert f * r == pytest.approx((inner - outer) / (2e-5 * r), rel=1e-4)


def test_a_shells_excess_is_the_integral_of_its_potential(kernel):
    law = KERNELS[kernel]()
    excess, _ = law.shell_excess(np.array([0.1, 2.0]), 0.5)
    integral = quad(lambda r: r * law.array_pair(1.0, np.float64(r * r), 0.5)[0] - 1, 0.1, 2)[0]
    assert excess[1] - excess[0] == pytest.approx(integral, rel=1e-6)


@pytest.mark.parametrize(
    ("keys", "error"), [({"gravity": "direct"}, 1e-12), ({"theta": 0}, 1e-12), ({"gravity": "tree"}, 1e-2)]
)
def test_every_method_sums_the_law_that_numpy_has(kernel, keys, error):
    position = np.random.default_rng(1).normal(size=(600, 3))
    offset = position - position[:, None]
    _, f = KERNELS[kernel]().array_pair(1.0, (offset * offset).sum(axis=2), 0.2)
    true = (f[..., None] * offset).sum(axis=1)
    found = pnbody.accelerations(position, 1.0, 0.2, kernel=kernel, **keys)
    assert (np.linalg.norm(found - true, axis=1) < error * np.linalg.norm(true, axis=1)).all()
