"""Initial conditions: bodies that are listed one by one, and components that each follow a model."""

from pnbody.models.assembly import BLOCK, make, names, pieces_of
from pnbody.models.encounter import Encounter
from pnbody.models.galaxy import Galaxy
from pnbody.models.parts import Body, Component, File, Piece
from pnbody.models.rings import Disc, Torus
from pnbody.models.spheres import NFW, Hernquist, King, Plummer, Uniform

__all__ = ["BLOCK", "MODELS", "Body", "Component", "Encounter", "File", "Piece", "make", "names", "pieces_of"]

MODELS: dict[str, type[Component]] = {
    "plummer": Plummer,
    "hernquist": Hernquist,
    "king": King,
    "nfw": NFW,
    "uniform": Uniform,
    "disc": Disc,
    "torus": Torus,
    "galaxy": Galaxy,
}
