import numpy as np
import pytest
from gadget_files import bits, refusal, sample, write_binary

from pnbody import formats
from pnbody.units import SYSTEMS


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("real", ["f4", "f8"])
@pytest.mark.parametrize("integer", ["u4", "u8"])
def test_every_byte_order_and_precision_gives_the_same_bodies(world, tmp_path, order, real, integer):
    contents = formats.read(world, write_binary(tmp_path / "ic", sample(), order, real, integer))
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
        ({"redshift": 3, "time": 0.25, "box": 100, "omega": 0.3}, "cosmological"),
        ({"redshift": 0, "time": 1, "box": 100, "omega": 0.3}, "cosmological"),
        ({"counts": [2**32 - 1] * 6}, "position block has the wrong length"),
        ({"counts": [2, 5 + 2**30, 0, 0, 4, 0]}, "ends before its position block"),
        ({"counts": [0] * 6, "totals": [0] * 6}, "no bodies"),
        ({"time": np.nan}, "time is nan"),
    ],
)
def test_a_header_that_cannot_be_run_is_refused_with_its_cause(world, tmp_path, header, cause):
    assert cause in refusal(world, write_binary(tmp_path / "ic", sample(), **header))


def test_a_file_cut_anywhere_is_refused(world, tmp_path):
    path = write_binary(tmp_path / "ic", sample())
    whole = path.read_bytes()
    for size in range(4, len(whole)):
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


@pytest.mark.data
def test_format_2_is_named_when_it_is_refused(world, data):
    assert "format 2" in refusal(world, data / "test_g2_snap.0")
