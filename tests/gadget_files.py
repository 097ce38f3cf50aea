"""Small files in GADGET's formats, written without pnbody's help."""

import struct

import h5py
import numpy as np
import pytest

from pnbody import formats
from pnbody.bodies import Bodies
from pnbody.errors import InputError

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


def write_binary(path, bodies, order="<", real="f4", integer="u4", **changes):
    header = {
        "counts": COUNTS,
        "totals": COUNTS,
        "time": 0.5,
        "redshift": 0,
        "files": 1,
        "box": 0,
        "omega": 0,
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
    blocks = [(bodies.position, real), (bodies.velocity, real), (bodies.id, integer)]
    blocks.append((bodies.mass[bodies.type != 1], real))
    with path.open("wb") as file:
        for record in [packed, *(block.astype(order + dtype).tobytes() for block, dtype in blocks)]:
            length = struct.pack(order + "I", len(record))
            file.write(length + record + length)
    return path


def write_hdf5(path, bodies, **parameters):
    with h5py.File(path, "w") as file:
        header = {"NumPart_ThisFile": COUNTS, "NumPart_Total": COUNTS, "MassTable": MASS_TABLE, "Time": 0.5}
        file.create_group("Header").attrs.update(header)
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
        formats.read(world, path)
    assert str(raised.value).startswith(f"{path}: ")
    return str(raised.value).removeprefix(f"{path}: ")
