"""Small files in other codes' formats, written without pnbody's help."""

import struct

import h5py
import numpy as np
import pytest

from pnbody import io
from pnbody.core.bodies import Bodies
from pnbody.core.errors import InputError

COUNTS = [2, 5, 0, 0, 4, 0]
MASS_TABLE = [0, 0.25, 0, 0, 0, 0]


def sample():
    """Bodies of three types, one of them with its mass in the table. Float32 holds every value."""
    count, random = sum(COUNTS), np.random.default_rng(1)
    types = np.repeat(range(6), COUNTS)
    position, velocity = random.standard_normal((2, count, 3), np.float32)
    return Bodies.of(
        position,
        velocity=velocity,
        mass=np.where(types == 1, MASS_TABLE[1], random.random(count, np.float32)),
        id=100 + random.permutation(count),
        type=types,
        component=np.unique(types, return_inverse=True)[1],
    )


def counts(bodies):
    return np.bincount(bodies.type, minlength=6).tolist()


def write_binary(path, bodies, order="<", real="f4", integer="u4", labels=False, **changes):
    """Besides the header's fields, `changes` may give a `layout` of the header and blocks `before` and
    `after` the masses."""
    header = {
        "counts": counts(bodies),
        "totals": COUNTS,
        "time": 0.5,
        "redshift": 0,
        "files": 1,
        "box": 0,
        "omega": 0,
        "before": {},
        "after": {},
    }
    header |= changes
    packed = struct.pack(
        order + "6I6d2d8x6I4xi2d112x",
        *header["counts"],
        *MASS_TABLE,
        header["time"],
        header["redshift"],
        *header["totals"],
        header["files"],
        header["box"],
        header["omega"],
    )
    if "layout" in header:
        packed = other_header(header, order, *header["layout"])
    blocks = {
        b"POS ": (bodies.position, real),
        b"VEL ": (bodies.velocity, real),
        b"ID  ": (bodies.id, integer),
    }
    blocks |= header["before"] | {b"MASS": (bodies.mass[bodies.type != 1], real)} | header["after"]
    if labels:  # any order will do, and there may be other blocks
        blocks = {b"POT ": (bodies.mass, "f4")} | dict(reversed(blocks.items()))
    records = {label: block.astype(order + dtype).tobytes() for label, (block, dtype) in blocks.items()}
    with path.open("wb") as file:
        for label, record in ({b"HEAD": packed} | records).items():
            if labels:
                file.write(struct.pack(order + "I4sII", 8, label, len(record) + 8, 8))
            length = struct.pack(order + "I", len(record))
            file.write(length + record + length)
    return path


def other_header(header, order, code, types):
    """That of GADGET-4 or of AREPO, built for this many types."""
    counts, totals, masses = ([*each, *[0] * 8] for each in (header["counts"], header["totals"], MASS_TABLE))
    times, box, files = (header["time"], header["redshift"]), header["box"], header["files"]
    if code == "GADGET-4":
        lists = (*counts[:types], *totals[:types], *masses[:types])
        return struct.pack(f"{order}{2 * types}q{types}d3di", *lists, *times, box, files) + b"junk" * 5
    values = (*counts[:8], *masses[:types], *times, *totals[:8], files, box)
    return struct.pack(f"{order}8I{types}d2d8x8I4xid", *values).ljust(256, b"\0")


def write_gizmo(path, bodies, integer="u4", children=0, generations=0, **more):
    counters = {b"IDch": children, b"IDgn": generations}
    before = {label: (np.broadcast_to(values, len(bodies)), integer) for label, values in counters.items()}
    after = {b"POT ": (-1 - bodies.mass, "f4")}
    return write_binary(path, bodies, integer=integer, **{"before": before, "after": after} | more)


def write_nemo(path, bodies, order="<", real="f8", split=False, axes=3, frames=1, history="mk", **changes):
    """`changes` are arrays of the set Particles, with None for one to leave out."""

    def item(tag, value):
        if isinstance(value, dict):
            single = struct.pack(order + "H", 0o4622)
            inside = b"".join(item(*each) for each in value.items() if each[1] is not None)
            return single + b"(\0" + tag.encode() + b"\0" + inside + single + b")\0"
        value = np.asarray(value)
        kind = {"S1": b"c", "i4": b"i", "f4": b"f", "f8": b"d"}[value.dtype.str[1:]]
        magic = struct.pack(order + "H", 0o5622 if value.ndim else 0o4622)
        shape = struct.pack(f"{order}{value.ndim + 1}i", *value.shape, 0) if value.ndim else b""
        content = value.astype(value.dtype.newbyteorder(order)).tobytes()
        return magic + kind + b"\0" + tag.encode() + b"\0" + shape + content

    position, velocity = (each[:, :axes].astype(real) for each in (bodies.position, bodies.velocity))
    particles = {"CoordSystem": np.int32(1 << 16 | axes << 8 | 2), "Mass": bodies.mass.astype(real)}
    particles |= (
        {"Position": position, "Velocity": velocity}
        if split
        else {"PhaseSpace": np.stack([position, velocity], 1)}
    )
    particles |= {"Key": bodies.id.astype("i4")} | changes
    content = item("History", np.frombuffer(history.encode() + b"\0", "S1"))
    for frame in range(frames):
        parameters = {"Nobj": np.int32(len(bodies)), "Time": 0.5 + frame}
        content += item("SnapShot", {"Parameters": parameters, "Diagnostics": {"Energy": np.zeros(3)}})
        content += item("SnapShot", {"Parameters": parameters, "Particles": particles})
        particles["Mass"] = None
    path.write_bytes(content)
    return path


def grid(side, corner=-0.5, offset=0.5):
    """Positions in a unit cube, in the order in which initial conditions have them."""
    return corner + (np.indices((side,) * 3).reshape(3, -1).T + offset) / side


def write_tipsy(path, bodies, order=">", ending="potentials", padding=b"\0\0\0\0", motion="3f3f"):
    """A record's `ending` is "potentials", or Bonsai's "ids" or "wide ids"."""
    families = [counts(bodies)[kind] for kind in (0, 1, 4)]
    content = struct.pack(order + "d5i", 0.5, len(bodies), 3, *families)
    content += struct.pack("<i", 2) if ending == "wide ids" else padding
    for row, kind in enumerate(bodies.type):
        softening = bodies.softening[row]
        others = {0: [7, 7, softening, 7], 1: [softening], 4: [7, 7, softening]}[kind]
        floats = [bodies.mass[row], *bodies.position[row], *bodies.velocity[row], *others]
        if ending == "wide ids":
            content += struct.pack(f"<{len(floats) - 1}fQ", *floats[:-1], bodies.id[row])
        else:
            code, last = ("i", bodies.id[row]) if ending == "ids" else ("f", -1 - row)
            content += struct.pack(f"{order}f{motion}{len(others)}f{code}", *floats, last)
    path.write_bytes(content)
    return path


def write_swift(path, bodies):
    """From a run in Mpc, with snapshots in kpc."""
    kpc, softening = (
        3.08567758e21,
        "Maximal physical {} softening length (Plummer equivalent) [internal units]",
    )
    units = {"length in cgs (U_L)": kpc, "mass in cgs (U_M)": 1.98841e43, "time in cgs (U_t)": kpc / 1e5}
    groups = {
        "Header": {"Time": 0.5, "Redshift": 0.0, "Scale-factor": 1.0},
        "Units": {f"Unit {name}": size for name, size in units.items()},
        "InternalCodeUnits": {"Unit length in cgs (U_L)": 1e3 * kpc},
        "PhysicalConstants/CGS": {"newton_G": 6.6743e-8},
        "Cosmology": {"Cosmological run": 0},
        "GravityScheme": {softening.format("DM"): 2e-3, softening.format("baryon"): 5e-4},
    }
    with h5py.File(write_hdf5(path, bodies), "r+") as file:
        for group, attributes in groups.items():
            file.require_group(group).attrs.update({name: [value] for name, value in attributes.items()})
    return path


def write_hdf5(path, bodies, **parameters):
    with h5py.File(path, "w") as file:
        header = {"NumPart_ThisFile": counts(bodies), "NumPart_Total": COUNTS, "MassTable": MASS_TABLE}
        file.create_group("Header").attrs.update(header | {"Time": 0.5})
        file.create_group("Parameters").attrs.update(parameters)
        for kind in np.unique(bodies.type):
            group, rows = file.create_group(f"PartType{kind}"), bodies.type == kind
            group["Coordinates"] = bodies.position[rows].astype("f4")
            group.create_dataset("Velocities", data=bodies.velocity[rows], compression="gzip")
            group["ParticleIDs"] = bodies.id[rows]
            if not MASS_TABLE[kind]:
                group["Masses"] = bodies.mass[rows]
    return path


def bits(bodies):
    return {name: column.tobytes() for name, column in vars(bodies).items()}


def refusal(world, path):
    """The message with which a file is refused. It must name the file."""
    with pytest.raises(InputError) as raised:
        io.read(world, path)
    message = str(raised.value)
    del raised  # its traceback holds this frame and the mapped file, in a cycle
    assert message.startswith(f"{path}: ")
    return message.removeprefix(f"{path}: ")
