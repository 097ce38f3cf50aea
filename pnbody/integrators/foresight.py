"""What the `adaptive` integrator is about to do."""

from pnbody.integrators.few import Few, Masses
from pnbody.integrators.radau import Radau, natural_step
from pnbody.kernels.compiling import kernel


@kernel
def coming_radau_step(few: Few, masses: Masses, radau: Radau) -> float:
    return natural_step(few, masses, radau)
