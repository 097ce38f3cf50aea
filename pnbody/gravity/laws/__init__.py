"""The softening kernels. Each is a `ForceLaw` in a file here, and a line in `KERNELS`."""

from typing import TYPE_CHECKING

from pnbody.core.tables import Table

if TYPE_CHECKING:
    from pnbody.gravity.laws.law import ForceLaw

KERNELS: "Table[type[ForceLaw]]" = Table(
    __name__,
    {
        "plummer": "plummer:Plummer",
        "spline": "spline:CubicSpline",
    },
)
