"""Reading back a snapshot with its restart state, and proving it undamaged."""

from pathlib import Path

from pnbody.core.restart import RestartState
from pnbody.io import gadget_hdf5
from pnbody.io.checksums import seal
from pnbody.io.contents import Contents
from pnbody.io.gadget_header import damaged
from pnbody.parallel.world import World


def read_state(world: World, path: Path) -> tuple[Contents, RestartState] | None:
    """None for a snapshot that was taken between two steps. Collective."""
    with world.together():
        found = gadget_hdf5.read_with_restart(world, path)
    if found is None:
        return None
    contents, restart, sealed = found
    sums = seal(world, contents, restart)
    if not sealed.items() <= sums.items():  # a column that the file does not have starts at 0
        raise damaged("its checksums do not match")
    return contents, restart
