import numpy as np
import pytest
from gadget_files import bits, refusal, sample, write_nemo
from ranks import on_ranks

from pnbody import io
from pnbody.core.bodies import Bodies
from pnbody.core.errors import InputError
from pnbody.core.units import SYSTEMS
from pnbody.io import nemo_text


def expected(axes=3, **more):
    """NEMO has one type of body."""
    bodies = sample()
    bodies.position[:, axes:] = bodies.velocity[:, axes:] = 0
    return Bodies.of(bodies.position, velocity=bodies.velocity, mass=bodies.mass, **more)


def as_text(axes=3, header="  {}\n  {}\n  0.5\n"):
    bodies = sample()
    blocks = bodies.mass[:, None], bodies.position[:, :axes], bodies.velocity[:, :axes]
    rows = ["".join(f" {value:24.16E}" for value in row) + "\n" for block in blocks for row in block]
    return header.format(len(bodies), axes) + "".join(rows)


def saved(folder, text):
    (folder / "ic").write_bytes(text.encode())
    return folder / "ic"


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("real", ["f4", "f8"])
@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("axes", [2, 3])
def test_every_binary_variant_gives_the_same_bodies(world, tmp_path, order, real, split, axes):
    contents = io.read(world, write_nemo(tmp_path / "ic", sample(), order, real, split, axes))
    assert bits(contents.bodies) == bits(expected(axes, id=sample().id))
    assert (contents.format, contents.time, contents.notes) == ("NEMO binary", 0.5, ())
    assert (contents.units, contents.units_declared, contents.has_softening) == (
        SYSTEMS["nbody"],
        False,
        False,
    )


def test_of_several_snapshots_the_first_is_read(world, tmp_path):
    contents = io.read(world, write_nemo(tmp_path / "ic", sample(), frames=3))
    assert contents.time == 0.5 and "3 snapshots" in contents.notes[0]


def test_softenings_are_read_and_keys_that_are_labels_are_no_ids(world, tmp_path):
    path = write_nemo(tmp_path / "ic", sample(), Eps=np.full(11, 0.25), Key=np.arange(11, dtype="i4") % 2)
    contents = io.read(world, path)
    assert contents.has_softening and bits(contents.bodies) == bits(expected(softening=0.25))


def test_the_softening_of_the_run_that_wrote_it_is_named(world, tmp_path):
    path = write_nemo(tmp_path / "ic", sample(), history="gyrfalcON a b eps=0.05 Grav=1")
    assert "--softening 0.05" in io.read(world, path).notes[0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"Mass": None}, "snapmass"),
        ({"PhaseSpace": None}, "no array Position"),
        ({"Mass": np.ones(3)}, "shape (3,), for 11 bodies"),
        ({"CoordSystem": np.int32(2 << 16 | 3 << 8 | 2)}, "not Cartesian"),
        ({"frames": 0}, "no SnapShot"),
        ({"history": "gyrfalcON a b Grav=4.3e-3"}, "Grav=4.3e-3"),
    ],
)
def test_a_binary_file_that_gives_no_start_is_refused_with_its_cause(world, tmp_path, changes, cause):
    assert cause in refusal(world, write_nemo(tmp_path / "ic", sample(), **changes))


def test_a_binary_file_cut_anywhere_is_refused(world, tmp_path):
    path = write_nemo(tmp_path / "ic", sample())
    whole = path.read_bytes()
    for size in range(12, len(whole)):
        path.write_bytes(whole[:size])
        assert "cut short" in refusal(world, path)


@pytest.mark.parametrize(
    ("text", "axes"),
    [
        (as_text(), 3),
        (as_text(2), 2),
        (as_text(header="{} {} .5\n"), 3),
        (as_text().replace("\n", "\r\n\r\n"), 3),
        (as_text().replace("E", "D").rstrip(), 3),
    ],
)
def test_every_text_variant_gives_the_same_bodies(world, tmp_path, text, axes):
    contents = io.read(world, saved(tmp_path, text))
    assert bits(contents.bodies) == bits(expected(axes))
    assert (contents.format, contents.time, contents.notes) == ("NEMO text", 0.5, ())


@pytest.mark.parametrize("more", ["-1\n" * 11, as_text()])
def test_what_follows_the_velocities_is_named(world, tmp_path, more):
    contents = io.read(world, saved(tmp_path, as_text() + more))
    assert bits(contents.bodies) == bits(expected()) and "follows row 36" in contents.notes[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (as_text(header="12\n3\n0\n"), "row 15 is among the masses"),
        (as_text(header="10\n3\n0\n"), "row 14 is among the positions"),
        (as_text(header=f"{10**30}\n3\n0\n"), "row 15 is among the masses"),
        ("1\n3\n0\n1 2 3\n4 5 6\n", "row 4 is among the masses"),
        ("2\n3\n0\n1\n1\n1 x 3\n1 2 3\n", "row 6 is among the positions"),
        ("2\n3\n0\n1\n1\n1 2 3\n1 2 3\n1 2 3\n", "after the velocities of 1"),
        ("2\n3\n0\n", "after the masses of 0"),
        ("0\n3\n0\n", "no bodies"),
        ("1\n3\n0\n-1\n1 2 3\n4 5 6\n", "mass = -1"),
    ],
)
def test_bad_text_is_refused_with_its_row(world, tmp_path, text, cause):
    assert cause in refusal(world, saved(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        "2 3 0\n1 0 0 0 0 0 0\n",
        "0 2 0\n1 0.5 0 0 0 0.04 0\n",
        "2\n3 0 0 0 0 0 0\n",
        "2\n3\n1 0 0 0 0 0 0\n",
        "1 2 3\n4 5 6\n",
        "2\n0.5\n1\n",
    ],
)
def test_a_table_is_not_taken_for_nemos_text(text):
    assert not nemo_text.recognises(text.encode())


def outcome(world, path):
    try:
        return io.read(world, path).bodies
    except InputError as error:
        return str(error)


@pytest.mark.mpi
def test_one_rank_parses_the_text_for_all(world, tmp_path):
    shares = on_ranks(3, outcome, saved(tmp_path, as_text()))
    assert [len(share) for share in shares] == [3, 4, 4]
    assert bits(Bodies.joined(shares)) == bits(expected())
    assert [len(share) for share in on_ranks(3, outcome, saved(tmp_path, "1\n3\n0\n1\n1 2 3\n4 5 6\n"))] == [
        0,
        0,
        1,
    ]
    path = saved(tmp_path, as_text()[:-30])
    assert on_ranks(3, outcome, path) == [outcome(world, path)] * 3
