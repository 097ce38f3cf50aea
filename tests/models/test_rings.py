import numpy as np
import pytest

from pnbody.models import Body, make
from pnbody.models.rings import Disc, Torus

SUN = Body(name="sun", mass=3, position=(1, 2, 3), velocity=(0, 1, 0))
EDGES = {"around": "sun", "inner_radius": 2, "outer_radius": 4}


def about_the_sun(world, ring, G=1):
    bodies = make(world, [ring], 20_000, seed=1, G=G, listed=[SUN])
    return bodies.position[1:] - bodies.position[0], bodies.velocity[1:] - bodies.velocity[0]


@pytest.mark.parametrize("model", [Disc, Torus])
def test_a_ring_circles_the_sun_and_the_mass_inside_each_orbit(world, model):
    position, velocity = about_the_sun(world, model(mass=2, softening=0.5, **EDGES), G=7)
    (x, y, _), (vx, vy, _) = position.T, velocity.T
    radius = np.hypot(x, y)
    inside = 3 + 2 * radius.argsort().argsort() / len(radius)
    pull = 7 * inside * radius / (radius**2 + 0.25) ** 1.5
    assert (x * vy - y * vx) / radius == pytest.approx(np.sqrt(pull * radius), rel=3e-3)
    assert np.abs(x * vx + y * vy).max() < 1e-13
    assert (radius.min(), radius.max()) == pytest.approx((2, 4), abs=0.01)


def test_a_disc_is_flat_and_even_and_its_speeds_fill_their_spread(world):
    position, velocity = about_the_sun(world, Disc(mass=1e-9, speed_spread=0.1, **EDGES))
    assert not position[:, 2].any() and not velocity[:, 2].any()
    radius = np.linalg.norm(position, axis=1)
    assert np.mean(radius < 3) == pytest.approx((9 - 4) / (16 - 4), abs=0.01)
    ratio = np.linalg.norm(velocity, axis=1) / np.sqrt(3 / radius)
    assert np.quantile(ratio, [0, 0.25, 1]) == pytest.approx([0.9, 0.95, 1.1], abs=2e-3)


def test_a_torus_fills_its_tube_evenly_and_keeps_its_height(world):
    position, velocity = about_the_sun(world, Torus(mass=1e-9, **EDGES))
    radius = np.hypot(*position.T[:2])
    from_axis = np.hypot(radius - 3, position[:, 2])
    assert np.quantile(from_axis, [0.25, 1]) == pytest.approx([0.5, 1], abs=0.01)
    quarter_orbit_later = velocity[:, 2] / np.sqrt(3 / radius**3)
    assert quarter_orbit_later.std() == pytest.approx(position[:, 2].std(), rel=0.02)


def test_a_sun_and_its_rings_have_their_centre_of_mass_where_the_sun_was_put(world):
    stranger = Body(mass=5, position=(9, 0, 0))
    bodies = make(world, [Disc(**EDGES), Torus(**EDGES)], 50, seed=1, G=1, listed=[stranger, SUN])
    assert bodies.id.tolist() == list(range(1, 53))
    assert bodies.position[0].tolist() == [9, 0, 0]
    assert np.average(bodies.position[1:], 0, bodies.mass[1:]) == pytest.approx(SUN.position, abs=1e-14)
    assert np.average(bodies.velocity[1:], 0, bodies.mass[1:]) == pytest.approx(SUN.velocity, abs=1e-14)
