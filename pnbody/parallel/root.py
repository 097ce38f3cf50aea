"""Work that one rank does for all, such as touching a small file."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from pnbody.parallel.world import World

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


def on_root(world: World, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Call `work` on rank 0, and give every rank its result or its `RunError`. Collective."""
    with world.together():
        result = work(*arguments) if world.is_root else None
    return world.broadcast(result)
