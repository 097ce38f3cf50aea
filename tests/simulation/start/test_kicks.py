import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pnbody.core.bodies import Bodies
from pnbody.core.errors import InputError
from pnbody.parallel.world import World
from pnbody.simulation.start.kicks import nudge, perturb


def kicks(bodies, percent=3, seed=1):
    kicked = bodies.map(np.copy)
    perturb(World.alone(), kicked, percent, seed)
    return kicked.velocity - bodies.velocity


def cloud(count):
    position, velocity = np.random.default_rng(0).normal(size=(2, count, 3))
    return Bodies.of(position, velocity=velocity - velocity.mean(axis=0), mass=1)


def test_kicks_are_the_given_part_of_the_speed_in_any_frame_and_favour_no_direction():
    bodies = cloud(30_000)
    speed = np.linalg.norm(bodies.velocity, axis=1)
    bodies.velocity += [100, 0, 0]
    direction = kicks(bodies) / (0.03 * speed[:, None])
    assert np.linalg.norm(direction, axis=1) == pytest.approx(1)
    for along in (*direction.T, direction.sum(axis=1) / np.sqrt(3)):  # uniform, by Archimedes' hat-box
        assert np.quantile(along, [0.1, 0.5, 0.75]) == pytest.approx([-0.8, 0, 0.5], abs=0.02)
    assert abs(np.corrcoef(direction[1:, 0], direction[:-1, 0])[0, 1]) < 0.02


@given(st.integers(0, 2), st.integers(0, 2**63 - 1), st.permutations(range(8)))
def test_a_plane_stays_a_plane_and_a_kick_goes_by_id_and_seed(axis, seed, rows):
    bodies = cloud(8)
    bodies.position[:, axis], bodies.velocity[:, axis] = 5, 0
    kick = kicks(bodies, seed=seed)
    assert not kick[:, axis].any()
    assert np.array_equal(kicks(bodies.map(lambda column: column[rows]), seed=seed), kick[rows])
    assert not np.array_equal(kicks(bodies, seed=seed ^ 1), kick)


@pytest.mark.parametrize(
    ("mass", "spared"), [([1, 1, 1], 0), ([5, 4, 3], 0), ([1, 1e-3, 0], 1), ([140] + [1] * 160, 1)]
)
def test_suns_are_spared_but_equals_are_not(mass, spared):
    bodies = cloud(len(mass))
    bodies.mass[:] = mass
    assert kicks(bodies).any(axis=1).tolist() == [False] * spared + [True] * (len(mass) - spared)


def test_bodies_at_rest_cannot_be_perturbed():
    with pytest.raises(InputError, match="at rest"):
        kicks(Bodies.of(np.eye(3), mass=1))


def test_the_nudge_goes_to_the_lowest_id(world):
    bodies = Bodies.of(np.eye(3), id=[2**63 + 1, 2**63, 2**63 + 2])
    nudge(world, bodies, 0.5)
    assert bodies.velocity.tolist() == [[0, 0, 0], [0.5, 0, 0], [0, 0, 0]]
