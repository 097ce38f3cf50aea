"""Ranks that write one file."""

import numpy as np
import pytest
from ranks import on_ranks

from pnbody.core.errors import RunError


def failure_of_the_first_write_on_rank_1(world, path):
    def pieces():
        for number in range(3):
            world.sum(1)
            yield -1 if (world.rank, number) == (1, 0) else 8 * (2 * number + world.rank), np.ones(1)

    with pytest.raises(RunError) as caught:
        world.write_at(path, pieces())
    return str(caught.value)


@pytest.mark.mpi
def test_a_failed_write_stops_all_ranks_though_they_make_later_pieces_together(tmp_path):
    (path := tmp_path / "file").touch()
    first, second = on_ranks(2, failure_of_the_first_write_on_rank_1, path)
    assert first == second
    assert f"{path}: cannot write" in first
