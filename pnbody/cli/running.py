"""`pnbody run`. Nothing on disk changes until all the input, and its first forces, are known to be good."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pnbody import run_file, run_folder, start
from pnbody.cli import summary
from pnbody.cli.failure import deferred_interrupt
from pnbody.cli.terminal import Terminal
from pnbody.errors import RunError
from pnbody.parallel.root import on_root
from pnbody.parallel.world import World
from pnbody.simulation import Simulation
from pnbody.warm_up import warm_up


@np.errstate(all="ignore")  # the run checks its own state, and says once what numpy would say on every rank
def simulate(world: World, source: str, options: Mapping[str, Any]) -> None:
    """Collective."""
    terminal = Terminal(silent=not world.is_root)
    run = on_root(world, run_file.find, source)
    run = replace(run, settings=run.settings.updated(options, "command line"))
    on_root(world, run_folder.check, run)
    run = start.completed(world, run)
    warm_up(world, run.settings.tolerance, lambda: terminal.say(summary.COMPILING))
    simulation = Simulation(world, start.contents(world, run), run.settings)

    folder = on_root(world, run_folder.claim, replace(run, settings=simulation.settings))
    terminal.say(summary.opening(simulation, source, run.settings, folder))
    with deferred_interrupt() as interrupted, terminal.following(simulation) as show:

        def watch() -> None:
            show()
            if interrupted.is_set():
                time = float(simulation.clock.now)
                raise RunError(f"Interrupted at t = {time:.9g}. The run so far is in {folder.path}")

        simulation.run(folder, watch)
    terminal.say(summary.closing(simulation, folder, terminal.seconds, terminal.worst_error))
