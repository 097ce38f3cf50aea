import numpy as np
import pytest
from films import SMALL, cloud, frames, picture, pixels, planet, render, write
from hypothesis import given
from hypothesis import strategies as st
from pnbody_render.camera import Camera, axes
from pnbody_render.overlays import scale_bar, time_label
from pnbody_render.smoothing import glow
from pnbody_render.snapshots import open_run
from runs import binary, run

FIXED = "--centre 0,0,0 --width 16"
LEFT, RIGHT = np.s_[40:50, 35:45], np.s_[40:50, 115:125]


def two_clouds():
    return np.vstack([0.5 * cloud(1000) - [4, 0, 0], 0.5 * cloud(1000) + [4, 0, 0]])


def blueness(patch):
    red, _, blue = patch.mean(axis=(0, 1))
    return blue - red


def test_smoothing_keeps_the_light_and_spreads_it_only_where_bodies_are_sparse():
    grid = np.zeros((512, 512, 4), np.float32)
    grid[200, 200], grid[300, 300] = (1000, 0, 0, 1000), (0, 1, 0, 1)
    crowd, loner = glow(grid)[..., 0], glow(grid)[..., 1]
    assert (crowd.sum(), loner.sum()) == pytest.approx((1000, 1), rel=0.02)
    assert crowd[192:209, 192:209].sum() > 0.95 * crowd.sum()
    assert loner[292:309, 292:309].sum() < 0.1


def test_the_tone_curve_holds_still_while_another_clump_collapses(tmp_path):
    for time, size in enumerate([0.5, 0.02]):
        write(tmp_path, time, time, np.vstack([two_clouds()[:1000], size * cloud(1000) + [4, 0, 0]]))
    first, last = frames(tmp_path, f"{FIXED} --fps 2 --seconds 1")
    assert np.abs(first[LEFT] - last[LEFT]).max() <= 1
    assert last[RIGHT].max() > first[RIGHT].max()


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ("", {"type": np.repeat([2, 3], 1000)}),
        ("--ids 1-1000,other=1001-2000", {}),
        ("--colour speed", {"velocity": np.repeat([[5, 0, 0], [1, 0, 0]], 1000, axis=0)}),
    ],
)
def test_two_clouds_are_told_apart_by_colour(tmp_path, options, columns):
    write(tmp_path, 0, 0.0, two_clouds(), **columns)
    image = picture(tmp_path, f"{FIXED} {options}")
    assert blueness(image[LEFT]) > 40 and blueness(image[RIGHT]) < -40


def test_a_heavy_halo_does_not_drown_the_stars(tmp_path):
    write(tmp_path, 0, 0.0, two_clouds(), mass=np.repeat([9, 1], 1000), type=np.repeat([1, 2], 1000))
    dim, hidden, bright = (picture(tmp_path, f"{FIXED} --halo {how}") for how in ("dim", "hidden", "bright"))
    assert hidden[LEFT].mean() + 10 < dim[LEFT].mean() < dim[RIGHT].mean() / 3
    assert bright[LEFT].mean() > bright[RIGHT].mean()


def test_a_sun_is_a_disc_among_massless_asteroids_that_still_show(tmp_path):
    write(tmp_path, 0, 0.0, [[4, 0, 0], *two_clouds()[:1000]], mass=[1] + 1000 * [0])
    image = picture(tmp_path, FIXED)
    assert image[43:47, 118:122].min() > 200 and image[LEFT].mean() > 100


def test_discs_grow_with_mass(tmp_path):
    write(tmp_path, 0, 0.0, [[-4, 0, 0], [4, 0, 0]], mass=[8, 1])
    is_face = picture(tmp_path, f"{FIXED} --size 1280x720").min(axis=2) > 130
    assert is_face[:, :640].sum() / is_face[:, 640:].sum() == pytest.approx(4, rel=0.15)


def test_a_trail_lies_along_the_orbit_and_fades(tmp_path):
    image = picture(
        planet(tmp_path, np.linspace(0, 4, 9)), "--centre 0,0,0 --width 4 --size 640x360 --trail 0.5"
    )
    along = [image[int(180 - 160 * np.sin(t)), int(320 + 160 * np.cos(t))].max() for t in (1.5, 2.5, 3, 3.7)]
    assert along[0] < 10 < along[1] < along[2] < along[3]


@given(st.floats(1e-20, 1e20))
def test_the_scale_bar_is_a_round_length_drawn_to_scale(scale):
    length, bar = scale_bar(Camera(np.zeros(3), axes(0, 90), scale, 1920, 1080), 1.0)
    assert f"{length:e}"[:4] in {"1.00", "2.00", "5.00"}
    assert 127 <= bar <= 320 and bar == pytest.approx(length * scale, abs=0.51)


@pytest.mark.parametrize(
    ("units", "label", "length"),
    [("nbody", "t = 2.00", ""), ("galactic", "t = 1.96 Gyr", "kpc"), ("solar", "t = 2.00 yr", "AU")],
)
def test_labels_have_the_run_s_units(tmp_path, units, label, length):
    opened = open_run(binary(tmp_path / "in.hdf5", units=units, time=2.0))
    assert (time_label(opened, 2.0), opened.units.length) == (label, (1.0, length))


def test_the_energy_chart_changes_only_its_corner(tmp_path):
    run(binary(tmp_path / "in.hdf5"), tmp_path / "run", "--steps 8")
    changed = (
        picture(tmp_path / "run", "--size 640x360 --energy") != picture(tmp_path / "run", "--size 640x360")
    ).any(axis=2)
    assert changed[250:, 380:].sum() == changed.sum() > 300


@pytest.mark.parametrize("scale", [1e-12, 1e20])
def test_a_picture_does_not_depend_on_the_units(tmp_path, scale):
    write(tmp_path / "a", 0, 0.0, cloud(1000))
    write(tmp_path / "b", 0, 0.0, scale * cloud(1000), mass=scale**2)
    assert np.abs(picture(tmp_path / "a") - picture(tmp_path / "b")).max() <= 1


@pytest.mark.parametrize("count", [1, 2, 101])
def test_bodies_at_rest_in_one_place_are_drawn(tmp_path, count):
    for time in range(2):
        write(tmp_path, time, time, np.ones((count, 3)), mass=0.0)
    render(tmp_path, f"{SMALL} --time 0.5 --follow densest")
    assert pixels(tmp_path / "picture.png")[44:46, 79:81].min() > 100


def test_a_few_hundred_bodies_are_dots_on_a_dark_sky_that_grow_with_their_mass(tmp_path):
    x, y = np.mgrid[-9.5:10, -4.5:5].reshape(2, -1)
    write(tmp_path, 0, 0.0, np.column_stack([x, y, 0 * x]), mass=np.where(x > 8, 2, 1))
    image = picture(tmp_path, "--centre 0,0,0 --width 20 --size 1920x1080").max(axis=2)
    assert image[108:1000:96, 48::96].min() > 200 and image[156::96, 96::96].max() < 10
    assert (image[:, -96:] > 128).sum() / (image[:, :96] > 128).sum() == pytest.approx(2 ** (2 / 3), rel=0.2)


def test_a_picture_of_a_few_bodies_shows_their_whole_paths(tmp_path):
    image = picture(planet(tmp_path, np.linspace(0, 4, 9)), "--centre 0,0,0 --width 4 --size 640x360")
    assert image[int(180 - 160 * np.sin(1)), int(320 + 160 * np.cos(1))].max() > 25


def test_a_time_may_have_a_unit_and_labels_suit_the_run(tmp_path):
    (tmp_path / "moon.csv").write_text(
        "m (kg),x (km),y (km),vx (km/s),vy (km/s)\n6e24,0,0,0,0\n7e22,4e5,0,0,1"
    )
    run(tmp_path / "moon.csv", tmp_path / "run", "--t-end 2days --snapshot-every 1day")
    for name, time in (("plain.png", "86400"), ("named.png", "1Days")):
        render(tmp_path / "run", f"--time {time} --size 320x180", tmp_path / name)
    assert np.array_equal(pixels(tmp_path / "plain.png"), pixels(tmp_path / "named.png"))
    opened = open_run(tmp_path / "run")
    assert time_label(opened, 86400) == "t = 1.00 days"
    assert opened.units.length.suiting(3e11) == (pytest.approx(1 / 1.495978707e11), "AU")
