import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ranks import on_ranks

from pnbody.parallel.sorting import sorting_route
from pnbody.parallel.world import World

RANKS = 3


def sort_each(world, cases):
    return [sorting_route(world, case[world.rank]).send(case[world.rank]) for case in cases]


@given(st.lists(st.integers(0, 2**64 - 1)))
def test_keys_end_ascending(values):
    keys = np.array(values, np.uint64)
    assert sorting_route(World.alone(), keys).send(keys).tolist() == sorted(values)


@pytest.mark.mpi
def test_ranks_end_with_even_shares_however_the_keys_are_spread():
    random = np.random.default_rng(1)
    spreads = [
        range(100),
        [2**k for k in range(64)],
        [*range(50), *range(2**64 - 50, 2**64)],
        range(2**53, 2**53 + 10),
        [7, 3],
        [0],
        [],
    ]
    keys = [random.permutation(np.array(spread, np.uint64)) for spread in spreads]
    cases = [np.array_split(k, RANKS) for k in keys] + [[k[:0], k[:0], k] for k in keys]
    repeated = [np.array([5, 1, 5], np.uint64)] * RANKS

    *distinct, equal = zip(*on_ranks(RANKS, sort_each, [*cases, repeated]), strict=True)

    for spread, shares in zip(spreads * 2, distinct, strict=True):
        assert np.concatenate(shares).tolist() == sorted(spread)
        assert np.ptp([len(share) for share in shares]) <= 1
    assert [share.tolist() for share in equal if len(share)] == [[1] * 3, [5] * 6]
