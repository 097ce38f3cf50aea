"""Bodies that are given by their orbits: in run files, tables and Python, against REBOUND."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rebound
from astropy import units as u
from astropy.table import QTable
from ranks import TESTS
from runs import bits, by_id, run
from runs import pnbody as command

import pnbody

G = 39.476926421
NAMES = ("mass", "a", "e", "inclination", "node", "periapsis_angle", "anomaly")
ROWS = {  # the moon is listed before its planet, and the star is not first
    "moon": (1e-7, 0.003, 0.1, 20.0, 30.0, 40.0, 50.0),
    "star": (1.0, 0, 0, 0, 0, 0, 0),
    "planet": (1e-3, 5.0, 0.3, 10.0, 200.0, 100.0, 300.0),
    "visitor": (0.0, -2.0, 1.5, 120.0, 5.0, 15.0, -500.0),
}
AROUND = {"moon": "planet"}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_rebounds(position, velocity):
    peer, made = rebound.Simulation(), {"star": 0}
    peer.G = G
    peer.add(m=1)
    for name in ("planet", "moon", "visitor"):
        mass, a, e, *angles = ROWS[name]
        angles = dict(zip(("inc", "Omega", "omega", "M"), np.radians(angles), strict=True))
        made[name] = peer.N
        peer.add(m=mass, a=a, e=e, primary=peer.particles[made[AROUND.get(name, "star")]], **angles)
    theirs = [peer.particles[made[name]] for name in ROWS]
    assert position == pytest.approx(np.array([each.xyz for each in theirs]), abs=1e-11)
    assert velocity == pytest.approx(np.array([each.vxyz for each in theirs]), abs=1e-11)


def started(source, **keys):
    bodies = pnbody.Simulation(source, **keys).bodies
    return bodies.position, bodies.velocity


def written(name, text):
    Path(name).write_text(text, "utf-8")
    return name


def run_file(more=""):
    text = 'units = "solar"\n'
    for name, row in ROWS.items():
        keys = zip(NAMES, row if row[1] else row[:1], strict=False)
        text += f'[[body]]\nname = "{name}"\n' + "".join(f"{key} = {value}\n" for key, value in keys)
        text += f'around = "{AROUND[name]}"\n' if name in AROUND else ""
    return written("orbits.toml", text.replace("a = 5.0", 'a = "5 AU"') + more)


def table(header, turn=360, between=","):
    rows = [
        (name, *row[:3], *(x * turn / 360 for x in row[3:]), AROUND.get(name, "-"))
        for name, row in ROWS.items()
    ]
    return written("orbits.csv", "\n".join([header, *(between.join(map(str, row)) for row in rows)]))


@pytest.mark.mpi
def test_a_run_file_gives_rebounds_bodies_on_any_ranks_and_repeats_from_its_record():
    run(run_file(), "one", "--steps 3")
    first = by_id(Path("one/snapshot_0000.hdf5"))
    assert_rebounds(first["Coordinates"], first["Velocities"])
    run("one/run.toml", "again", ranks=3)
    assert bits(Path("again")) == bits(Path("one"))
    assert command("run", "orbits.toml", "--steps", 5, "--resume", "--out", "one").returncode == 0


def test_an_encounter_carries_planets_moons_and_rings_with_their_star():
    more = """
[[body]]
name = "intruder"
mass = 0.5
position = [1, 0, 0]
[[component]]
model = "disc"
around = "planet"
mass = 0
inner_radius = 0.01
outer_radius = 0.02
[[encounter]]
between = ["star", "intruder"]
pericentre = 100
separation = 1000
"""
    bodies = pnbody.Simulation(run_file(more), bodies=5).bodies
    assert_rebounds(bodies.position[:4] - bodies.position[1], bodies.velocity[:4] - bodies.velocity[1])
    assert abs(bodies.mass @ bodies.velocity).max() < 1e-14 < 100 < abs(bodies.position[1]).max()
    assert (abs(bodies.elements(around=3).a[5:] - 0.015) < 0.0051).all()


OURS, REBOUNDS = f"name,{','.join(NAMES)},around", "name,m,a,e,inc,Omega,omega,M,around"


@pytest.mark.parametrize(
    ("header", "turn", "between"),
    [
        (OURS, 360, ","),
        (OURS.upper().replace(",", ";"), 360, ";"),
        (REBOUNDS, 2 * np.pi, ","),
        ("# " + REBOUNDS.replace(",", " "), 2 * np.pi, "  "),
        ("name,m (Msun),a (AU),e,inc (deg),Omega [deg],omega_deg,M (deg),around", 360, ","),
        (
            "name,M,a_AU,e,inclination (rad),node (rad),periapsis_angle (rad),anomaly (rad),around".replace(
                "M,", "M (Msun),"
            ),
            2 * np.pi,
            ",",
        ),
    ],
)
def test_a_table_gives_rebounds_bodies(header, turn, between):
    assert_rebounds(*started(table(header, turn, between), units="solar"))


def test_a_table_with_no_units_keeps_its_orbits_by_every_way_into_a_run():
    source = table(OURS)
    assert_rebounds(*started(source, G=G))
    assert_rebounds(*started(pnbody.read(source), units="solar"))
    assert_rebounds(*started(pd.read_csv(source, na_values="-"), units="solar"))
    assert_rebounds(*started(written("in.toml", f'units = "solar"\n[[file]]\npath = "{source}"')))
    assert command("convert", source, "solar.hdf5", "--units", "solar").returncode == 0
    assert_rebounds(*started("solar.hdf5"))
    assert command("convert", source, "plain.hdf5").returncode == 0
    with pytest.raises(ValueError, match="declares nbody units"):
        started("plain.hdf5", units="solar")


@pytest.mark.parametrize("centre", ["Sun,1,,,,,", "Sun,1,0,0,0,0,", "Sun,1,-,-,-,-,-"])
def test_the_manuals_table_is_read_however_its_central_row_is_filled(centre):
    page = (TESTS.parent / "docs/files.md").read_text("utf-8").split("### Orbital elements")[1]
    bodies = pnbody.read(
        written("moon.csv", page.split("```")[1].removeprefix("csv").replace("Sun,1,0,0,0,0,", centre))
    )
    assert bodies.components == ["Sun", "Earth", "Moon"]
    assert bodies.elements([1, 1, 2]).a[1:] == pytest.approx([1, 0.00257], rel=1e-10)


def test_python_takes_elements_and_gives_them_back():
    given = dict(zip(NAMES, np.transpose(list(ROWS.values())), strict=True))
    around = [3, 2, 2, 2]
    assert_rebounds(*started(pnbody.System.from_elements(**given, around=around), units="solar"))
    carried = given | {
        "mass": given["mass"] * u.Msun,
        "a": given["a"] * u.AU,
        "node": np.radians(given["node"]) * u.rad,
    }
    system = pnbody.System.from_elements(**carried, around=around)
    found = system.elements(around)
    assert system.units.name == "solar" and np.isnan(found.a[1])
    given["anomaly"][2] -= 360
    for name in NAMES[1:]:
        assert np.delete(getattr(found, name), 1) == pytest.approx(np.delete(given[name], 1), rel=1e-9)
    again = pnbody.System.from_elements(system.mass, around=around, units="solar", **found._asdict())
    assert again.velocity == pytest.approx(system.velocity, abs=1e-11)
    assert pnbody.read(QTable(carried | {"around": around})).velocity == pytest.approx(system.velocity)


def test_a_long_chain_of_hosts_is_followed():
    count = 1000
    system = pnbody.System.from_elements(1, a=[0] + [1] * (count - 1), around=[1, *range(1, count)])
    assert system.position[:, 0].tolist() == list(range(count))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("m,a,e\n1,0,0\n0,1,1", "row 3: a parabola has no finite a"),
        ("m,a,e\n1,0,0\n0,1,2", "negative just if e is over 1"),
        ("m,a,e\n1,0,0\n0,1,-0.1", "e is negative"),
        ("m,a,e,node\n1,,,\n0,1,0.1,oops", "row 3: its node is not a finite number"),
        ("m,a,e\n1,1,0\n0,2,0", "Add a row for the central body"),
        ("m,a,e\n1,0,0\n0,x,0", "row 3: neither it nor row 2"),
        ("m,a,e\n1,0,0\n2,1,0", "orbit itself"),
        ("m,a,e\n0,0,0\n0,1,0", "has mass"),
        ("m,a,q,e\n1,0,0,0\n0,1,0.9,0.5", "disagree"),
        ("m,a,e,i\n1,0,0,0\n0,1,0,5", "no column gives inclination"),
        ("m,a,e,inc\n1,0,0,0\n0,1,0,23.4", "over a turn"),
        ("m,a,e,inc,node\n1,0,0,0,0\n0,1,0,1,1", "may be in degrees or in radians"),
        ("m,a,e,inc (km)\n1,0,0,0\n0,1,0,1", "no unit of angle"),
        ("a,e,inc,Omega,omega,M\n0,0,0,0,0,1\n1,0,0,0,0,0", "no column gives mass"),
        ("m,a,e,vx\n1,0,0,0\n0,1,0,1", "a column for vx too"),
        ("name,m,a,e,around\nA,1,0,0,\nB,0.1,1,0,D", 'around "D", but no body'),
        ("name,m,a,e,around\nA,1,0,0,\nB,0.1,1,0,C\nC,0.1,1,0,B", "in a ring"),
    ],
)
def test_a_table_that_gives_no_one_orbit_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        pnbody.read(written("bad.csv", text))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("e = 0.1", "needs a size"),
        ("a = 1\nvelocity = [0, 1, 0]", "one or the other"),
        ("a = -1", "body 2: its a"),
    ],
)
def test_a_listed_body_that_gives_no_one_orbit_is_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        started(written("bad.toml", f"[[body]]\nmass = 1\n[[body]]\nmass = 0\n{keys}"))
