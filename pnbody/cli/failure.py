"""Ending every rank when one must end. A rank that left alone would leave the others waiting for ever."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from pnbody.core.errors import RunError
from pnbody.parallel.world import World


@contextmanager
def all_or_none(world: World) -> Iterator[None]:
    """Abort all ranks on any exception but a `RunError`, which they all raise anyway."""
    try:
        yield
    except RunError:
        raise
    except MemoryError as error:  # perhaps on this rank alone
        message = f"Out of memory ({error}). Use fewer bodies, or spread them over more hosts."
        if world.size == 1:
            raise RunError(message) from error
        print(f"Error on rank {world.rank}: {message}", file=sys.stderr, flush=True)
        world.abort(1)
    except BaseException as error:
        if world.size == 1:
            raise
        try:
            print(f"Rank {world.rank} failed:\n", *traceback.format_exception(error), sep="", file=sys.stderr)
            sys.stderr.flush()
        finally:
            world.abort(1)
