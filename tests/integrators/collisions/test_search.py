import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pnbody.core.bodies import Bodies
from pnbody.gravity.forces import Effort, Forces
from pnbody.integrators.collisions.rules import Rules
from pnbody.integrators.collisions.search import Search
from pnbody.integrators.state import State
from pnbody.parallel.world import World


@pytest.mark.parametrize("has_radii", [False, True])
@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 300), st.floats(0.001, 0.2), st.floats(0.01, 3), st.booleans(), st.integers(0, 99))
def test_the_tree_finds_the_first_contacts_that_solving_for_all_pairs_does(
    has_radii, count, reach, speed, flat, seed
):
    random, axes = np.random.default_rng(seed), [1, 1, not flat]
    position, velocity = random.random((count, 3)) * axes, (random.normal(0, speed, (count, 3)) + 50) * axes
    bodies = Bodies.of(position, velocity=velocity, mass=random.random(count) < 0.8)
    state = State(bodies, Forces(0 * position, np.zeros(count), 0.0, Effort()))
    bodies.radius[:], rules = reach * random.random(count) ** 4, Rules(reach, 0.0)
    if has_radii:
        reach, rules = bodies.radius + bodies.radius[:, None], Rules(0.0, 0.0, "merge")
    found = Search(World.alone(), state, rules, 0.1).first_contacts()

    r, v = position - position[:, None], velocity - velocity[:, None]
    a, b, c = (v * v).sum(2), (r * v).sum(2), (r * r).sum(2) - reach**2
    with np.errstate(all="ignore"):
        times = np.where(c < 0, 0, (-b - np.sqrt(b * b - a * c)) / a)
    can_meet = (bodies.mass + bodies.mass[:, None] > 0) & ~np.eye(count, dtype=bool)
    first = np.where(can_meet & (times >= 0) & (times <= 0.1), times, np.inf).min(axis=1)
    assert found["one"]["id"].tolist() == bodies.id[first < np.inf].tolist()
    np.testing.assert_allclose(found["delay"], first[first < np.inf], 1e-6)
