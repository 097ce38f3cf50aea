"""Make folders of snapshots with known contents, render them, and read the pictures back."""

import av
import h5py
import numpy as np
from click.testing import CliRunner
from PIL import Image
from pnbody_render.cli import main

SMALL = "--size 160x90"


def write(folder, number, time, position, velocity=0.0, mass=1.0, id=None, type=1):
    """A snapshot as GADGET-4 would name it and lay it out."""
    position = np.array(position, float)
    count = len(position)
    columns = {
        "Coordinates": position,
        "Velocities": np.broadcast_to(velocity, (count, 3)),
        "Masses": np.broadcast_to(mass, count),
        "ParticleIDs": np.array(range(1, count + 1) if id is None else id, np.uint64),
    }
    types = np.broadcast_to(type, count)
    folder.mkdir(exist_ok=True)
    path = folder / f"snapshot_{number:03}.hdf5"
    with h5py.File(path, "w") as file:
        file.create_group("Header").attrs.update(Time=time, NumPart_ThisFile=np.bincount(types, minlength=3))
        for kind in np.unique(types):
            for name, column in columns.items():
                file[f"PartType{kind}/{name}"] = column[types == kind]
    return path


def circling(radius, rate, time, phase=0.0):
    """Positions and velocities on circles about the z axis."""
    place = np.atleast_1d(radius * np.exp(1j * (phase + rate * time)))
    return [np.column_stack([each.real, each.imag, 0 * each.real]) for each in (place, 1j * rate * place)]


def planet(folder, times):
    """A sun with id 1, and a massless planet with id 2 at radius 1 and period 2π."""
    for number, time in enumerate(times):
        write(folder, number, time, *circling(np.array([0, 1]), 1, time), mass=[1, 0])
    return folder


def cloud(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 3))


def attempt(source, options="", out=None):
    arguments = [str(source), *options.split(), *(["-o", str(out)] if out else [])]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def render(source, options="", out=None):
    """A render that must succeed."""
    done = attempt(source, options, out)
    assert (done.exit_code, done.stderr) == (0, ""), done.output
    return done.stdout


def refusal(source, options="", out=None):
    done = attempt(source, options, out)
    assert (done.exit_code, done.stderr.count("Error")) == (2, 1), done.output
    return done.stderr


def pixels(path):
    with Image.open(path) as image:
        return np.array(image.convert("RGB")).astype(int)


def picture(folder, options=""):
    render(folder, f"{SMALL} --no-labels {options}", folder / "picture.png")
    return pixels(folder / "picture.png")


def frames(folder, options=""):
    render(folder, f"{SMALL} --no-labels {options}", folder / "frames")
    return [pixels(path) for path in sorted((folder / "frames").iterdir())]


def decoded(path):
    with av.open(str(path)) as movie:
        return [frame.to_ndarray(format="rgb24").astype(int) for frame in movie.decode(video=0)]


def brightest(image):
    """The middle of the brightest pixels, as x and y from the top left corner."""
    light = image.sum(axis=2)
    return np.argwhere(light >= 0.9 * light.max()).mean(axis=0)[::-1] + 0.5
