import numpy as np
import pytest
from scipy import integrate, stats

from pnbody.models.eddington import equilibrium


def plummer_density(r):
    return 3 / (4 * np.pi) * (1 + r * r) ** -2.5


def plummer_mass(r):
    return r**3 * (1 + r * r) ** -1.5


def hernquist_density(r):
    return 1 / (2 * np.pi * r * (1 + r) ** 3)


def hernquist_mass(r):
    return (r / (1 + r)) ** 2


def plummer_f(r):
    return 24 * np.sqrt(2) / (7 * np.pi**3) * (1 + r * r) ** -1.75


def hernquist_f(r):
    """Hernquist (1990, ApJ 356, 359), eq. 17, at the energy of a body at rest at r."""
    q = (1 + r) ** -0.5
    bracket = 3 * np.arcsin(q) + q * np.sqrt(1 - q * q) * (1 - 2 * q * q) * (8 * q**4 - 8 * q * q - 3)
    return bracket / (8 * np.sqrt(2) * np.pi**3 * (1 - q * q) ** 2.5)


@pytest.mark.parametrize(
    ("density", "mass", "f"),
    [(plummer_density, plummer_mass, plummer_f), (hernquist_density, hernquist_mass, hernquist_f)],
)
def test_the_distribution_function_is_the_analytic_one(density, mass, f):
    found = equilibrium(density, mass, 1e-3, 1e4, 1.0, "")
    middle = np.sqrt(found.radius[1:] * found.radius[:-1])
    inside = middle < 100
    assert found.f[inside] == pytest.approx(f(middle[inside]), rel=3e-3)


def test_plummer_radii_and_speeds_follow_their_analytic_laws():
    found = equilibrium(plummer_density, plummer_mass, 1e-3, 1e4, 3.0, "")
    radius, speed = found.radii_and_speeds(np.random.default_rng(1), 300_000)
    assert stats.kstest(radius, plummer_mass).pvalue > 0.01
    assert stats.kstest(speed**2 * np.hypot(1, radius) / 6, stats.beta(3 / 2, 9 / 2).cdf).pvalue > 0.01


@pytest.mark.parametrize("softening", [0, 0.05])
def test_a_cusp_round_a_black_hole_obeys_the_jeans_equation(softening):
    def mass(r):
        return hernquist_mass(r) + 0.05 * (r / np.hypot(r, softening)) ** 3

    def mean_square_speed(r):
        pressure = integrate.quad(lambda s: hernquist_density(s) * mass(s) / s**2, r, np.inf)[0]
        return 3 * pressure / hernquist_density(r)

    found = equilibrium(hernquist_density, mass, 1e-5, 1e4, 1.0, "")
    radius, speed = found.radii_and_speeds(np.random.default_rng(2), 1_000_000)
    for r in (0.1, 1, 10):
        shell = np.abs(radius / r - 1) < 0.1
        assert np.mean(speed[shell] ** 2) == pytest.approx(mean_square_speed(r), rel=0.03)


def test_a_core_round_a_point_mass_is_refused_with_the_mend():
    with pytest.raises(ValueError, match=r"negative near r = .*Lower black_hole\."):
        equilibrium(plummer_density, lambda r: plummer_mass(r) + 0.1, 1e-3, 1e3, 1.0, "Lower black_hole.")
