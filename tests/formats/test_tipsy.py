import numpy as np
import pytest
from gadget_files import bits, refusal, sample, write_tipsy

from pnbody import formats
from pnbody.bodies import Bodies
from pnbody.units import SYSTEMS


@pytest.mark.parametrize(
    ("variant", "form"),
    [
        ((">",), "standard"),
        (("<",), "native"),
        (("<", "potentials", b""), "native"),
        (("<", "ids", b"junk"), "Bonsai"),
        (("<", "wide ids"), "Bonsai"),
    ],
)
def test_every_form_gives_the_same_bodies(world, tmp_path, variant, form):
    bodies = sample()
    if "wide ids" in variant:
        bodies.id += np.uint64(3 * 10**18)
    else:
        bodies.softening[:] = np.arange(1, 12) / 16
    contents = formats.read(world, write_tipsy(tmp_path / "ic", bodies, *variant))
    if form != "Bonsai":
        bodies.id[:] = range(1, 12)
    assert bits(contents.bodies) == bits(bodies)
    assert (contents.format, contents.time, contents.units) == (f"TIPSY ({form})", 0.5, SYSTEMS["nbody"])
    assert contents.has_softening == ("wide ids" not in variant)


def test_softenings_that_are_all_zero_are_none(world, tmp_path):
    assert not formats.read(world, write_tipsy(tmp_path / "ic", sample())).has_softening


@pytest.mark.parametrize("order", "<>")
def test_a_file_cut_anywhere_is_refused(world, tmp_path, order):
    path = write_tipsy(tmp_path / "ic", sample(), order)
    whole = path.read_bytes()
    for size in range(16, len(whole)):
        path.write_bytes(whole[:size])
        assert "cut short" in refusal(world, path)


@pytest.mark.parametrize(
    ("width", "radius", "redshift"), [(1, 9, 1), (1, 0.5, None), (2, 9, None), (0.9, 9, None)]
)
def test_a_full_unit_box_at_a_scale_factor_is_cosmological(world, tmp_path, width, radius, redshift):
    position = width * np.random.default_rng(0).uniform(-0.5, 0.5, (5000, 3))
    bodies = Bodies.of(position[np.linalg.norm(position, axis=1) < radius], mass=1e-4)
    universe = formats.read(world, write_tipsy(tmp_path / "ic", bodies)).universe
    assert (universe and universe.redshift) == redshift
