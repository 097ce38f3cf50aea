import numpy as np
import pytest
from gadget_files import bits, refusal, sample, write_binary

from pnbody import formats
from pnbody.units import SYSTEMS


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("real", ["f4", "f8"])
@pytest.mark.parametrize("integer", ["u4", "u8"])
@pytest.mark.parametrize("labels", [False, True])
def test_every_variant_gives_the_same_bodies(world, tmp_path, order, real, integer, labels):
    contents = formats.read(world, write_binary(tmp_path / "ic", sample(), order, real, integer, labels))
    assert (contents.format, contents.cosmology) == (f"GADGET format {1 + labels}", None)
    assert "collisionless" in contents.notes[0]
    assert bits(contents.bodies) == bits(sample())
    assert (contents.time, contents.components) == (0.5, ["type 0", "type 1", "type 4"])
    assert (contents.units, contents.units_declared, contents.has_softening) == (
        SYSTEMS["galactic"],
        False,
        False,
    )


def test_ids_beyond_float64_survive(world, tmp_path):
    bodies = sample()
    bodies.id += np.uint64(2**63)
    assert bits(formats.read(world, write_binary(tmp_path / "ic", bodies, integer="u8")).bodies) == bits(
        bodies
    )


@pytest.mark.parametrize("header", [{"totals": [0] * 6}, {"files": 0}, {"box": 100, "omega": 0.3}])
def test_a_careless_header_and_stray_bytes_do_no_harm(world, tmp_path, header):
    path = write_binary(tmp_path / "ic", sample(), **header)
    path.write_bytes(path.read_bytes() + b"\n")
    assert bits(formats.read(world, path).bodies) == bits(sample())


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ({"files": 2}, "one piece of a snapshot"),
        ({"totals": [2, 50, 0, 0, 4, 0]}, "11 of 56 bodies"),
        ({"counts": [2**32 - 1] * 6}, "position block has the wrong length"),
        ({"counts": [2, 5 + 2**30, 0, 0, 4, 0]}, "ends before its position block"),
        ({"counts": [0] * 6, "totals": [0] * 6}, "no bodies"),
        ({"time": np.nan}, "time is nan"),
    ],
)
def test_a_header_that_cannot_be_right_is_refused_with_its_cause(world, tmp_path, header, cause):
    assert cause in refusal(world, write_binary(tmp_path / "ic", sample(), **header))


@pytest.mark.parametrize(("redshift", "time"), [(3, 0.25), (0, 1)])
def test_a_cosmological_snapshot_is_read_and_marked(world, tmp_path, redshift, time):
    path = write_binary(tmp_path / "ic", sample(), redshift=redshift, time=time, box=100, omega=0.3)
    assert formats.read(world, path).cosmology == f"redshift {redshift}, box 100"


@pytest.mark.parametrize("labels", [False, True])
def test_a_file_cut_anywhere_is_refused(world, tmp_path, labels):
    path = write_binary(tmp_path / "ic", sample(), labels=labels)
    whole = path.read_bytes()
    for size in range(8, len(whole)):
        path.write_bytes(whole[:size])
        assert "cut short" in refusal(world, path)


@pytest.mark.data
def test_gadgets_galaxies_are_read_in_either_byte_order(world, data):
    little, big = (
        formats.read(world, data / f"galaxy_{order}endian.dat").bodies for order in ("little", "big")
    )
    assert bits(little) == bits(big)
    assert np.bincount(little.type).tolist() == [0, 40000, 20000]
    assert little.mass.sum() == pytest.approx(46.50394229, rel=1e-9)
    assert little.mass @ (little.velocity**2).sum(axis=1) / 2 == pytest.approx(420817.0329, rel=1e-9)


@pytest.mark.data
def test_gadgets_gas_sphere_is_read_with_its_mass_block(world, data):
    bodies = formats.read(world, data / "gassphere_littleendian.dat").bodies
    assert (len(bodies), bodies.mass.sum()) == (1472, pytest.approx(1))
