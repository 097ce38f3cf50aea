"""Restarting: finding the newest whole checkpoint or snapshot in a run's folder."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pnbody.core.errors import InputError
from pnbody.core.restart import RestartState
from pnbody.integrators.collisions import Ledger
from pnbody.io.contents import Contents
from pnbody.io.restart import read_state
from pnbody.parallel.world import World
from pnbody.simulation.folder.files import COLLISIONS, RunFolder


class Saved(NamedTuple):
    path: Path
    contents: Contents
    restart: RestartState


def newest_state(world: World, folder: RunFolder, say: Callable[[str], None]) -> Saved | None:
    """None if the run has written none yet. It says which files it passes over as damaged. Collective."""
    paths, rows, faults = world.on_root(folder.states), world.on_root(folder.rows), []
    for path in paths:
        try:
            state = read_state(world, path)
        except InputError as error:
            faults.append(f"{path}: {str(error).partition('. ')[0]}.")
            continue
        if state:
            for fault in faults:
                say(f"Passing over {fault}")
            saved = Saved(path, *state)
            ledger = Ledger(**saved.restart.values.get("collisions", {}))
            for name, count in rows.items():
                due = ledger.merges + ledger.bounces if name == COLLISIONS else saved.restart.values["rows"]
                if count < due:
                    say(f"Note: {folder.path / name} has lost rows, and the run will not write them again.")
            return saved
    if paths or max(rows.values()) > 1:  # a state precedes the first step, so they were moved or purged
        fault = faults[-1] if faults else "The snapshots and checkpoints that held one are gone."
        raise InputError(
            f"{folder.path} holds no whole state to resume from. {fault} "
            "Restore its files, or start again with --overwrite in place of --resume."
        )
    return None
