"""Ways to take steps. A stepper moves a state and its clock on, and chooses the next step.

Which one a run gets follows from its settings and its number of bodies, never from its number of ranks.
"""

from pnbody.bodies import Bodies
from pnbody.errors import InputError
from pnbody.gravity.solver import FEW_SOURCES, MOST_AMONG_FEW, are_few
from pnbody.parallel.world import World
from pnbody.settings import Settings
from pnbody.stepping.adaptive import AdaptiveSteps
from pnbody.stepping.block import BlockSteps
from pnbody.stepping.compiled import CompiledSteps
from pnbody.stepping.in_fields import AdaptiveInFields
from pnbody.stepping.shared import SharedSteps, Stepper

__all__ = ["Stepper", "choose_integrator", "stepper_for"]

MOST_COMPILED = 256  # bodies: beyond this a step's forces outweigh its Python, and ranks can share them
MOST_ADAPTIVE = MOST_AMONG_FEW  # bodies: if all had mass, a step would take many seconds


def choose_integrator(world: World, bodies: Bodies, settings: Settings) -> str:
    """`settings.gravity` must be resolved, and the bodies softened. Collective."""
    count, sources, softened = world.sum([len(bodies), (bodies.mass > 0).sum(), bodies.softening.any()])
    if settings.integrator == "auto":
        # The adaptive step follows the closest of all pairs, so it suits few with mass.
        is_few = are_few(count, sources) and sources <= FEW_SOURCES and settings.gravity == "direct"
        return "adaptive" if is_few and not softened and not settings.dt else "leapfrog"
    if settings.integrator == "adaptive":
        if settings.dt:
            raise InputError("The adaptive integrator chooses its own steps. Leave out --dt.")
        if settings.gravity != "direct":
            raise InputError("The adaptive integrator needs exact forces. Set gravity to direct or auto.")
        if count > MOST_ADAPTIVE:
            raise InputError(
                f"The adaptive integrator is for few bodies, {MOST_ADAPTIVE:,} at most, and these are "
                f"{count:,}. Choose leapfrog."
            )
    return settings.integrator


def stepper_for(settings: Settings, count: int, has_fields: bool) -> type[Stepper]:
    if settings.integrator == "block":
        return BlockSteps
    if settings.integrator == "adaptive":
        return AdaptiveInFields if has_fields else AdaptiveSteps
    is_few = settings.gravity == "direct" and count <= MOST_COMPILED
    return CompiledSteps if is_few and not has_fields else SharedSteps
