"""Initial conditions: bodies that are listed one by one, and components that each follow a model."""

from pnbody.core.tables import Table
from pnbody.models.assembly import BLOCK, make, names, pieces_of
from pnbody.models.encounter import Encounter
from pnbody.models.parts import Body, Component, File, Piece

__all__ = ["BLOCK", "MODELS", "Body", "Component", "Encounter", "File", "Piece", "make", "names", "pieces_of"]

MODELS: Table[type[Component]] = Table(
    __name__,
    {
        "plummer": "spheres:Plummer",
        "hernquist": "spheres:Hernquist",
        "king": "spheres:King",
        "nfw": "spheres:NFW",
        "uniform": "spheres:Uniform",
        "disc": "rings:Disc",
        "torus": "rings:Torus",
        "galaxy": "galaxy:Galaxy",
    },
)
