"""The search for each body's fastest pair, against every pair written out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ranks import on_ranks

from pnbody.core.bodies import Bodies
from pnbody.integrators.timestep import CORE_FRACTION, FLYBY_FRACTION, PairRule, pair_rows
from pnbody.parallel.world import World
from pnbody.tree.fastest_pairs import fastest_pairs

RULE = PairRule(0.008, 0.012, False)


def crowd(count, seed):
    rng = np.random.default_rng(seed)
    position, velocity, pull = rng.normal(size=(3, count, 3)) * 10 ** rng.uniform(-2, 2, (3, count, 1))
    mass = 10 ** rng.uniform(-8, 0, count) * (rng.random(count) > 0.3)
    return Bodies.of(
        position, velocity=velocity, mass=mass, softening=rng.choice([0, 0, 0.01, 1], count)
    ), pull


def searched(world, count, seed, is_shared):
    (bodies, pull), share = crowd(count, seed), world.share(count)
    rates = np.zeros(len(share))
    fastest_pairs(world, RULE, pair_rows(bodies, pull, 1.0, np.full(count, np.inf))[share], rates, is_shared)
    return rates


@np.errstate(all="ignore")
def written_out(bodies, pull):
    mass, softening = (np.maximum.outer(column, column) for column in (bodies.mass, bodies.softening))
    apart, speed = (np.linalg.norm(v - v[:, None], axis=2) for v in (bodies.position, bodies.velocity))
    r, felt = np.hypot(apart, softening), bodies.mass / np.linalg.norm(pull, axis=1)[:, None]
    share = np.minimum(np.maximum(felt, felt.T) / r**2, 1)
    hard = np.fmin(RULE.hard * np.sqrt(r**3 / mass), FLYBY_FRACTION * r / speed / share)
    soft = np.maximum(RULE.soft * np.sqrt(r**3 / mass), CORE_FRACTION * np.sqrt(softening**3 / mass))
    step = np.where(softening > 0, soft, hard)
    np.fill_diagonal(step, np.inf)
    return step.min(axis=1) ** -2


@given(st.integers(1, 400), st.integers(0, 2**32))
def test_each_body_finds_its_fastest_pair(count, seed):
    due = written_out(*crowd(count, seed))
    np.testing.assert_allclose(searched(World.alone(), count, seed, False), due, 1e-12)
    assert searched(World.alone(), count, seed, True).max() == pytest.approx(due.max(), rel=1e-12)


@pytest.mark.mpi
@pytest.mark.parametrize("count", [2, 5000])
def test_the_ranks_change_no_bit(world, count):
    alone = searched(world, count, 1, False)
    assert np.concatenate(on_ranks(3, searched, count, 1, False)).tobytes() == alone.tobytes()
    assert np.concatenate(on_ranks(3, searched, count, 1, True)).max() == alone.max()
