"""Reading back a snapshot with all that its run needs to go on, and proving it undamaged."""

from pathlib import Path

from pnbody.formats import gadget_hdf5
from pnbody.formats.checksums import seal
from pnbody.formats.contents import Contents, Memory
from pnbody.formats.gadget_header import damaged
from pnbody.parallel.world import World


def read_state(world: World, path: Path) -> tuple[Contents, Memory] | None:
    """None for a snapshot that was taken between two steps. Collective."""
    with world.together():
        found = gadget_hdf5.read_with_memory(world, path)
    if found is None:
        return None
    contents, memory, sealed = found
    if seal(world, contents.bodies, contents.units, contents.components, contents.kernel, memory) != sealed:
        raise damaged("its checksums do not match")
    return contents, memory
