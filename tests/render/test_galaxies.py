from types import SimpleNamespace

import numpy as np
import pytest
from pnbody_render.colours import Colouring
from pnbody_render.settings import Settings

PAIR = [f"{galaxy} {piece}" for galaxy in "ab" for piece in ("disc", "bulge", "halo")]


def colouring(names, **settings):
    stars = np.flatnonzero([not name.endswith("halo") for name in names])
    survey = SimpleNamespace(components=stars, crowds=stars, is_of_few=False, discs=SimpleNamespace(id=[]))
    return Colouring(survey, names, Settings(**settings))


@pytest.mark.parametrize(
    "names, colour, legend",
    [
        (PAIR, "auto", ["a", "b"]),
        (PAIR, "component", ["a disc", "a bulge", "b disc", "b bulge"]),
        (PAIR[:3], "auto", []),
        (["thin disc", "thick disc", "bulge"], "auto", ["thin disc", "thick disc", "bulge"]),
    ],
)
def test_a_galaxy_has_one_colour_unless_its_components_are_asked_for(names, colour, legend):
    assert [key.name for key in colouring(names, colour=colour).legend] == legend


def test_a_bulge_has_the_colour_of_its_own_disc():
    palette = colouring(PAIR).palette.tolist()
    assert palette[0] == palette[1] != palette[3] == palette[4]
