import h5py
import numpy as np
import pytest
from gadget_files import bits, refusal, sample, write_hdf5, write_swift

from pnbody import formats
from pnbody.units import PARSEC, SOLAR_MASS, SYSTEMS


def units_of(length, mass):
    return {"UnitLength_in_cm": length, "UnitMass_in_g": mass, "UnitVelocity_in_cm_per_s": 1e5}


@pytest.fixture
def path(tmp_path):
    return write_hdf5(tmp_path / "ic", sample())


def test_a_file_that_declares_nothing_is_assumed_galactic(world, path):
    contents = formats.read(world, path)
    assert (bits(contents.bodies), contents.time) == (bits(sample()), 0.5)
    assert (contents.units, contents.units_declared, contents.has_softening) == (
        SYSTEMS["galactic"],
        False,
        False,
    )


@pytest.mark.parametrize(
    ("parameters", "name", "G"),
    [
        (units_of(PARSEC, SOLAR_MASS), "cluster", 4.30071e-3),
        (units_of(1e6 * PARSEC, 1e10 * SOLAR_MASS), "custom", 43.0071),
        (units_of(1.0, 1.0) | {"GravityConstantInternal": 1.0}, "nbody", 1),
    ],
)
def test_declared_units_set_G(world, path, parameters, name, G):
    contents = formats.read(world, write_hdf5(path, sample(), **parameters))
    assert (contents.units.name, contents.units.G, contents.units_declared) == (
        name,
        pytest.approx(G, 1e-5),
        True,
    )


def test_softenings_come_from_gadget_4s_classes(world, path):
    classes = {f"SofteningClassOfPartType{kind}": int(kind == 4) for kind in range(6)}
    write_hdf5(path, sample(), SofteningComovingClass0=0.5, SofteningComovingClass1=0.1, **classes)
    contents = formats.read(world, path)
    assert contents.has_softening
    assert contents.bodies.softening.tolist() == [0.5] * 7 + [0.1] * 4


def test_arepos_softenings_are_splines(world, path):
    types = {f"SofteningTypeOfPartType{kind}": int(kind == 4) for kind in range(6)}
    write_hdf5(path, sample(), SofteningComovingType0=0.5, SofteningComovingType1=0.1, **types)
    contents = formats.read(world, path)
    assert (contents.format, contents.kernel) == ("AREPO HDF5", "spline")
    assert contents.bodies.softening.tolist() == [0.5] * 7 + [0.1] * 4


def test_swifts_softenings_are_brought_to_the_units_of_its_snapshot(world, path):
    contents = formats.read(world, write_swift(path, sample()))
    assert (contents.format, contents.time, contents.cosmology) == ("SWIFT HDF5", 0.5, None)
    assert (contents.units.name, contents.units_declared) == ("galactic", True)
    assert pytest.approx(43009.17, 1e-6) == contents.units.G  # of CODATA 2018, in SWIFT's kpc and Msun
    assert contents.bodies.softening == pytest.approx([0.5] * 2 + [2] * 5 + [0.5] * 4)


@pytest.mark.parametrize(
    ("group", "attributes", "cosmology"),
    [
        ("Header", {"Redshift": 2.0, "BoxSize": [50.0] * 3}, "redshift 2, box 50"),
        ("Cosmology", {"Cosmological run": [1]}, "redshift 0, box 0"),
        ("Parameters", {"ComovingIntegrationOn": 0, "Omega0": 0.3, "BoxSize": 50.0}, None),
    ],
)
def test_a_cosmological_snapshot_is_read_and_marked(world, path, group, attributes, cosmology):
    with h5py.File(path, "r+") as file:
        file["Header"].attrs["Time"] = 1.0
        file.require_group(group).attrs.update(attributes)
    assert formats.read(world, path).cosmology == cosmology


def test_bodies_without_ids_are_numbered(world, path):
    with h5py.File(path, "r+") as file:
        for kind in (0, 1, 4):
            del file[f"PartType{kind}/ParticleIDs"]
    assert formats.read(world, path).bodies.id.tolist() == list(range(1, 12))


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"NumFilesPerSnapshot": 4}, "one piece of a snapshot"),
        ({"UnitLength_in_cm": 1.0}, "only some of its units"),
        ({"NumPart_ThisFile": [2, 10**12, 0, 0, 4, 0]}, "PartType1/Coordinates has the shape (5, 3)"),
        ({"NumPart_ThisFile": [2, 5], "NumPart_Total": [2, 5]}, "leaves out a type"),
        ({"NumPart_ThisFile": [2, 5, 0, 0, 4, 0, 1]}, "type 6"),
        ({"MassTable": [0] * 6}, "no dataset PartType1/Masses"),
        (units_of(0.0, 1.0), "UnitLength_in_cm is 0"),
    ],
)
def test_a_header_that_cannot_be_right_is_refused_with_its_cause(world, path, attributes, cause):
    with h5py.File(path, "r+") as file:
        file["Header"].attrs.update(attributes)
    assert cause in refusal(world, path)


def test_a_huge_dataset_that_was_never_written_is_not_read(world, path):
    with h5py.File(path, "r+") as file:
        file["Header"].attrs["NumPart_ThisFile"] = [2, 10**12, 0, 0, 4, 0]
        del file["PartType1/Coordinates"]
        file.create_dataset("PartType1/Coordinates", (10**12, 3), "f4", chunks=(10, 3))[0] = 1
    assert "not written in full" in refusal(world, path)


def test_a_dataset_kept_in_other_files_is_refused(world, path):
    with h5py.File(path, "r+") as file:
        layout = h5py.VirtualLayout((5, 3), "f4")
        layout[:] = h5py.VirtualSource("gone.hdf5", "Coordinates", (5, 3))
        del file["PartType1/Coordinates"]
        file.create_virtual_dataset("PartType1/Coordinates", layout)
    assert "other files" in refusal(world, path)


def test_ids_that_are_not_integers_are_refused(world, path):
    with h5py.File(path, "r+") as file:
        del file["PartType0/ParticleIDs"]
        file["PartType0/ParticleIDs"] = [1.5, 2.5]
    assert "Save it as integers" in refusal(world, path)


def test_units_that_are_not_understood_are_not_assumed_away(world, path):
    with h5py.File(path, "r+") as file:
        file.create_group("Units").attrs["Unit length in cgs (U_L)"] = [3.08e24]
    assert "Units group" in refusal(world, path)


def test_other_hdf5_files_are_refused(world, path):
    h5py.File(path, "w", userblock_size=512).close()
    assert "no Header" in refusal(world, path)


@pytest.mark.data
def test_gadget_4s_snapshot_is_read_with_its_units_and_softenings(world, data):
    contents = formats.read(world, data / "gadget4_galaxy_snapshot_002.hdf5")
    bodies = contents.bodies
    assert (contents.time, contents.units, contents.units_declared) == (0.99609375, SYSTEMS["galactic"], True)
    assert np.array_equal(bodies.softening, np.repeat([1.0, 0.4], [40000, 20000]))
    assert bodies.mass @ (bodies.velocity**2).sum(axis=1) / 2 == pytest.approx(1082356.21, rel=1e-8)
