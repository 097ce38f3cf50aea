import weakref

import numpy as np
import pytest
from films import circling, cloud, planet
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pnbody_render.bodies import Bodies
from pnbody_render.interpolation import Interval, Timeline
from pnbody_render.snapshots import open_run

SHARES = np.linspace(0, 1, 21)


def bodies(position, velocity, mass=1.0, id=None):
    count = len(position)
    id = np.array(range(count) if id is None else id, np.uint64)
    mass = np.broadcast_to(np.array(mass, float), count)
    return Bodies(id, np.array(position, float), np.array(velocity, np.float32), mass, np.zeros(count), count)


def worst_error(states, mass, span):
    """`states` gives the true positions and velocities at any time."""
    interval = Interval(bodies(*states(0), mass), bodies(*states(span), mass), 0, span)
    return np.max(
        [np.linalg.norm(interval.position(t) - states(t)[0], axis=1) for t in span * SHARES], axis=0
    )


@given(st.floats(0.01, 200))
def test_a_circular_orbit_is_followed_however_many_turns_lie_between_snapshots(span):
    assert worst_error(lambda time: circling(np.array([0, 1]), 1, time), [1, 0], span).max() < 4e-3


def test_an_eccentric_orbit_is_followed_through_its_pericentre():
    def kepler(time, e=0.5):
        anomaly = mean = time - 0.1
        for _ in range(60):
            anomaly = mean + e * np.sin(anomaly)
        cos, sin, b = np.cos(anomaly), np.sin(anomaly), np.sqrt(1 - e**2)
        return [[0, 0, 0], [cos - e, b * sin, 0]], np.array([[0, 0, 0], [-sin, b * cos, 0]]) / (1 - e * cos)

    assert worst_error(kepler, [1, 0], 0.2).max() < 1e-3


def test_a_close_pass_between_two_snapshots_is_not_rounded_off():
    def comet(time, q=0.01):
        """Barker's equation."""
        d = 2 * np.sinh(np.arcsinh(1.5 * (time - 0.4) / np.sqrt(2 * q**3)) / 3)
        velocity = np.array([[0, 0, 0], [-d, 1, 0]]) * np.sqrt(2 / q) / (1 + d**2)
        return [[0, 0, 0], [q * (1 - d**2), 2 * q * d, 0]], velocity

    assert worst_error(comet, [1, 0], span=1).max() < 1e-3


def test_a_fast_moon_stays_with_its_fast_planet():
    def states(time):
        return np.add(circling(np.array([0, 1, 1]), 1, time), circling(np.array([0, 0, 0.01]), 30, time))

    assert worst_error(states, [1, 1e-3, 0], span=9).max() < 1e-4


def test_two_fast_discs_in_motion_keep_their_shape():
    rng = np.random.default_rng(0)
    radius, phase = rng.gamma(2, size=4000) + 0.1, rng.uniform(0, 2 * np.pi, 4000)
    side = np.repeat([[1], [-1]], 2000, axis=0)

    def states(time):
        position, velocity = circling(radius, 1 / np.hypot(radius, 1), time, phase)
        return position + side * [30, time / 4, 0], velocity + side * [0, 1 / 4, 0]

    assert np.median(worst_error(states, 1, span=8) / radius) < 0.1


def test_a_hard_binary_in_a_cluster_is_not_flung():
    position, velocity = cloud(1000), cloud(1000, 1)
    position[:2], velocity[:2] = [[2, 0, 0], [2.001, 0, 0]], [[0, 100, 0], [0, -100, 0]]
    interval = Interval(bodies(position, velocity), bodies(position, velocity), 0, 0.5)
    assert np.abs([interval.position(t)[:2] - position[:2] for t in 0.5 * SHARES]).max() < 0.1


@given(arrays(float, (4, 5, 3), elements=st.integers(-9, 9)), st.sampled_from([1e-3, 1, 1e3]))
def test_any_path_meets_both_snapshots_and_stays_near(states, span):
    x0, v0, x1, v1 = states
    v0, v1 = v0 - v0.mean(axis=0), v1 - v1.mean(axis=0)
    interval = Interval(bodies(x0, v0), bodies(x1, v1), 0, span)
    path = np.array([interval.position(time) for time in span * SHARES])
    assert np.allclose(path[[0, -1]], [x0, x1], atol=1e-6)
    assert np.abs(path).max() < 50


@given(st.permutations(range(4)))
def test_bodies_are_matched_by_id_even_above_2_to_the_53(order):
    ids, position, velocity = 2**63 + np.arange(4, dtype=np.uint64), cloud(4), cloud(4, 1)
    later = bodies((position + velocity)[order], velocity[order], id=ids[order])
    interval = Interval(bodies(position, velocity, id=ids), later, 0, 1)
    assert np.allclose(interval.position(0.5), position + velocity / 2, atol=1e-6)


def test_a_body_that_merges_ends_in_the_one_that_took_it():
    before = bodies([[9, 9, 0], [1, 0, 0], [-1, 0, 0]], [[0, 0, 0], [-40, 0, 0], [40, 0, 0]])
    after = bodies([[9, 9, 0], [0, 0, 0]], np.zeros((2, 3)), mass=[1, 2], id=[0, 2])
    path = np.array([Interval(before, after, 0, 1).position(time) for time in SHARES])
    assert np.abs(path[:, 1:]).max() <= 1 + 1e-9
    assert np.allclose(path[-1, 1:], 0)


def test_a_timeline_holds_two_snapshots_however_many_there_are(tmp_path):
    timeline, seen = Timeline(open_run(planet(tmp_path, range(10)))), []
    for time in np.arange(0, 9, 0.5):
        seen.append(weakref.ref(timeline.around(time).bodies))
        assert len({id(each()) for each in seen if each()}) <= 2
    assert timeline.around(9.0).position(9.0)[1] == pytest.approx([np.cos(9), np.sin(9), 0])
