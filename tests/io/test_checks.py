import numpy as np
import pytest

from pnbody.core.bodies import Bodies
from pnbody.core.errors import InputError
from pnbody.io import check_bodies


def with_ids(*ids):
    return Bodies.of(np.zeros((len(ids), 3)), id=np.array(ids, np.uint64))


@pytest.mark.parametrize(
    ("column", "index", "value", "message"),
    [
        ("position", (1, 2), np.nan, "z = nan"),
        ("velocity", (1, 0), -np.inf, "vx = -inf"),
        ("mass", 1, np.inf, "mass = inf"),
        ("mass", 1, -2, "mass = -2"),
        ("softening", 1, -0.1, "softening = -0.1"),
    ],
)
def test_a_bad_number_is_named_by_place_body_and_column(world, column, index, value, message):
    bodies = with_ids(7, 2**53 + 1, 9)
    getattr(bodies, column)[index] = value
    with pytest.raises(InputError, match=f"^disc.dat: the body with id {2**53 + 1} has {message},"):
        check_bodies(world, bodies, "disc.dat")


def test_no_bodies_are_refused(world):
    with pytest.raises(InputError, match="no bodies"):
        check_bodies(world, with_ids(), "disc.dat")


def test_a_repeated_id_is_named(world):
    with pytest.raises(InputError, match=f"more than one body has the id {2**60 + 1}"):
        check_bodies(world, with_ids(2**60 + 1, 2**60, 2**60 + 1), "disc.dat")


@pytest.mark.parametrize(
    ("given", "kept"), [([2**64 - 1] * 3, [1, 2, 3]), ([2**53 + 1, 2**53], [2**53 + 1, 2**53]), ([7], [7])]
)
def test_ids_are_kept_unless_they_are_a_column_of_one_value(world, given, kept):
    bodies = with_ids(*given)
    check_bodies(world, bodies, "disc.dat")
    assert bodies.id.tolist() == kept
