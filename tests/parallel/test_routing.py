import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ranks import on_ranks

from pnbody.parallel.routing import Route
from pnbody.parallel.world import World

RANKS = 3


def move_and_return(world, rows, destinations, seed):
    route = Route.to(world, destinations)
    shuffle = np.random.default_rng(seed).permutation(len(route.origin))
    shuffled = route.then(shuffle)
    moved = shuffled.send(rows)
    assert np.array_equal(moved, route.send(rows)[shuffle])
    assert np.array_equal(shuffled.back().send(moved), rows)
    assert np.array_equal(shuffled.back().back().send(rows), moved)
    return route.send(rows)


def move_each(world, cases):
    return [move_and_return(world, *case[world.rank], seed) for seed, case in enumerate(cases)]


@given(count=st.integers(0, 30), row=st.sampled_from([(), (3,)]), seed=st.integers(0, 1000))
def test_a_route_on_one_rank_only_reorders(count, row, seed):
    rows = np.random.default_rng(seed).random((count, *row))
    assert np.array_equal(move_and_return(World.alone(), rows, np.zeros(count, int), seed), rows)


@pytest.mark.mpi
def test_rows_reach_their_ranks_in_order_and_come_back():
    random = np.random.default_rng(1)
    cases = []
    for _ in range(40):
        targets = random.choice(RANKS, random.integers(1, RANKS + 1))  # often leaves a rank with nothing
        cases.append(
            [(random.random((n, 3)), random.choice(targets, n)) for n in random.choice([0, 1, 20], RANKS)]
        )
    for rank, results in enumerate(on_ranks(RANKS, move_each, cases)):
        for case, moved in zip(cases, results, strict=True):
            assert np.array_equal(moved, np.concatenate([rows[to == rank] for rows, to in case]))
