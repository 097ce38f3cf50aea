import numpy as np
import pytest
from gadget_files import bits, refusal, sample, write_tipsy

from pnbody import formats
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
