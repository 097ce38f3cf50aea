"""What a file declares in a less usual way is used, or named in a refusal."""

import struct

import h5py
import numpy as np
import pandas as pd
import pytest
from astropy import units as u
from astropy.table import Table

import pnbody
from pnbody import io
from pnbody.core.errors import InputError

ROWS = "2 1 0 0 0 30 0\n5 0 2 0 10 0 0\n"


@pytest.fixture
def read(tmp_path):
    def written(text, columns=None):
        (tmp_path / "table").write_text(text, encoding="utf-8")
        return pnbody.read(tmp_path / "table", columns)

    return written


@pytest.mark.parametrize("mass", ["m (10¹⁰ Msun)", "mass_1e10_Msun", "m (1e10_Msun)"])
def test_a_power_of_ten_in_a_heading_is_one(read, mass):
    bodies = read(f"{mass},x (kpc),y (kpc),vx (km s⁻¹),vy (km/s)\n2,1,0,0,1\n5,0,0,5,1\n")
    assert bodies.mass.tolist() == [2, 5] and bodies.velocity[1, 0] == 5


@pytest.mark.parametrize(
    "units",
    ["[1e10 Msun] [kpc] [kpc] [kpc] [km s^-1] [km/s] [km/s]", "units: 1e10Msun " + "kpc " * 3 + "km/s " * 3],
)
@pytest.mark.parametrize("has_ids", [False, True])
def test_a_commented_row_of_units_is_used(read, units, has_ids):
    rows = "".join(f"{k} " * has_ids + row + "\n" for k, row in enumerate(ROWS.splitlines()))
    bodies = read(f"# {'id ' * has_ids}m x y z vx vy vz\n# {units}\n{rows}")
    assert bodies.units.name == "galactic" and bodies.mass.tolist() == [2, 5]


def test_an_unknown_unit_is_refused_with_a_way_on(read):
    text = f"# m x y z vx vy vz\n# Msun kpc/h kpc/h kpc/h km/s km/s km/s\n{ROWS}"
    with pytest.raises(InputError, match=r'"kpc/h" is not a unit.*--columns'):
        read(text)
    assert read(text, "m,x(kpc),y(kpc),z(kpc),vx,vy,vz").mass.tolist() == [2e-10, 5e-10]
    assert read(
        text, ",".join(f"{name}(-)" for name in ["m", "x", "y", "z", "vx", "vy", "vz"])
    ).mass.tolist() == [2, 5]


@pytest.mark.parametrize("columns", [None, "skip,m,x,y,z,vx,vy,vz"])
def test_numbered_columns_beside_a_named_index_are_no_body(read, columns):
    frame = pd.DataFrame(np.loadtxt(ROWS.splitlines())).reset_index()
    assert read(frame.to_csv(index=False), columns).mass.tolist() == [2, 5]


def test_an_index_with_no_heading_is_skipped(read):
    frame = pd.DataFrame(np.loadtxt(ROWS.splitlines()), columns=["m", "x", "y", "z", "vx", "vy", "vz"])
    assert read(frame.to_string()).mass.tolist() == read(frame.to_csv(sep=" ")).mass.tolist() == [2, 5]


@pytest.mark.parametrize("row", ["#N/A N/A 1 2 3 4 5", "#n/a,1,2,3,4,5,6", "#YOK,1,2,3,4,5,6"])
def test_a_failed_cell_starts_no_comment_but_a_shout_does(read, row):
    rows = ROWS.replace(" ", ",") if "," in row else ROWS
    with pytest.raises(InputError, match="row 3"):
        read(rows + row)
    assert len(read(rows + "#NOTE! 2 stars are above")) == 2


def test_a_first_row_that_overflowed_is_no_title(read):
    with pytest.raises(InputError, match=r"\*\*\*"):
        read("0.5 ******** ******** ******** 0.1 0.2 0.3\n" + ROWS)


def test_no_name_is_a_comment_in_ecsv(tmp_path):
    Table({"name": ["A", "!Kung", "%b"], "m": [1, 2, 3], "x": [0, 1, 2], "y": [0] * 3}).write(
        tmp_path / "t.ecsv"
    )
    assert pnbody.read(tmp_path / "t.ecsv").mass.tolist() == [1, 2, 3]


def test_a_structured_quantity_keeps_its_units():
    rows = np.array([(1.0, 1, 0, 0, 29.785)], [(name, float) for name in ("mass", "x", "y", "vx", "vy")])
    bodies = pnbody.read(u.Quantity(rows, u.StructuredUnit((u.Msun, u.AU, u.AU, u.km / u.s, u.km / u.s))))
    assert bodies.velocity[0, 1] == pytest.approx(2 * np.pi, rel=1e-4)


@pytest.fixture
def snapshot(tmp_path):
    """Still open, as in a notebook."""
    with h5py.File(tmp_path / "bodies.hdf5", "w") as file:
        file.create_group("Header").attrs["NumPart_ThisFile"] = [0, 2]
        file["PartType1/Coordinates"], file["PartType1/Velocities"] = np.eye(2, 3), np.zeros((2, 3))
        file["PartType1/Masses"] = [2.0, 5]
        file.flush()
        yield file


def test_a_file_that_is_open_already_is_not_damaged(snapshot):
    assert pnbody.read(snapshot.filename).mass.tolist() == [2, 5]


def test_units_at_the_root_and_a_G_in_the_header_are_used(snapshot):
    snapshot.attrs.update(UnitLength_in_cm=3.085678e18, UnitMass_in_g=1.989e33, UnitVelocity_in_cm_per_s=1e5)
    assert pnbody.read(snapshot.filename).units.name == "cluster"
    snapshot["Header"].attrs["G"] = 1.0
    assert pnbody.read(snapshot.filename).units.G == 1


def test_a_datasets_unit_in_words_is_named(world, snapshot):
    snapshot["PartType1/Coordinates"].attrs["units"] = "pc"
    with pytest.raises(InputError, match=r"Coordinates name their unit.*--units"):
        io.read(world, snapshot.filename)


def test_a_dataset_of_softenings_may_be_named_in_the_singular(snapshot):
    snapshot["PartType1/Softening"] = [0.25, 0.5]
    assert pnbody.read(snapshot.filename).softening.tolist() == [0.25, 0.5]


def test_masses_for_all_bodies_do_not_pass_for_half_as_many_in_float64(tmp_path):
    header = struct.pack("<6I6d", 0, 4, 4, 0, 0, 0, 0, 1, 0, 0, 0, 0).ljust(256, b"\0")
    vectors, masses = np.arange(24, dtype="<f4"), np.repeat([1, 2], 4).astype("<f4")
    blocks = [header, *(each.tobytes() for each in (vectors, vectors, np.arange(8, dtype="<u4"), masses))]
    marks = [struct.pack("<I", len(block)) for block in blocks]
    (tmp_path / "g.dat").write_bytes(b"".join(m + block + m for m, block in zip(marks, blocks, strict=True)))
    with pytest.raises(InputError, match="may hold all 8 bodies"):
        pnbody.read(tmp_path / "g.dat")
