"""Outside fields: they pull on the bodies, and feel nothing in return.

A new one is a class in `profiles.py` and a line in `FIELDS`.
"""

from pnbody.fields.profiles import NFW, Field, Hernquist, MilkyWay, MiyamotoNagai, Plummer, PointMass

__all__ = ["FIELDS", "Field"]

FIELDS: dict[str, type[Field]] = {
    kind.model: kind for kind in (PointMass, Plummer, Hernquist, NFW, MiyamotoNagai, MilkyWay)
}
