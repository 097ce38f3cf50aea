"""Strong and weak scaling over ranks and over threads, in wall time."""

from benchmarks.ranks import on_ranks
from benchmarks.report import CORES, Entry, table
from benchmarks.timing import plummer_share, started, time_steps
from pnbody.backends.threads import THREADS
from pnbody.gravity.solver import Gravity
from pnbody.parallel.world import World

CROWD = 8  # ranks that are tried even on fewer cores
WEAK_SHARE = 8  # in weak scaling each core has this part of the bodies


def report(count: int, cores: int = CORES) -> str:
    widths = sorted({2**power for power in range(1, cores.bit_length())} | {cores} - {1})
    layouts = [(1, 1), *((ranks, 1) for ranks in widths), *((1, threads) for threads in widths)]
    if cores < CROWD:
        layouts.append((CROWD, 1))
    each = count // WEAK_SHARE
    strong, weak = {}, {}
    for ranks, threads in layouts:
        counts = [count, each * ranks * threads] if ranks <= cores else [count]
        strong[ranks, threads], *rest = on_ranks(ranks, _seconds, threads, counts)[0]
        if rest:
            weak[ranks, threads] = rest[0]
    method = f"Wall seconds on {cores} cores, the best of three steps of a Plummer sphere."
    return "\n".join(
        [
            _table(f"Strong scaling, with {count:,} bodies. {method}", "speed-up", strong),
            _table(
                f"Weak scaling, with {each:,} bodies for each rank or thread. {method}", "efficiency", weak
            ),
        ]
    )


def _seconds(world: World, threads: int, counts: list[int]) -> list[tuple[float, float]]:
    """Of an evaluation and a step, for each count of bodies. Collective."""
    THREADS.resize(threads)
    gravity = Gravity(world, 1.0)
    return [time_steps(gravity, started(gravity, plummer_share(world, count))) for count in counts]


def _table(caption: str, gain: str, seconds: dict[tuple[int, int], tuple[float, float]]) -> str:
    one_evaluation, one_step = seconds[1, 1]
    rows: list[list[Entry]] = [
        [*layout, evaluation, one_evaluation / evaluation, step, one_step / step]
        for layout, (evaluation, step) in seconds.items()
    ]
    return table(
        caption, ["Ranks", "Threads", "Force evaluation", f"Its {gain}", "Step", f"Its {gain}"], rows
    )
