"""Checksums of the bodies' columns that do not depend on which rank holds a body, or in which row."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from pnbody.bodies import Bodies
from pnbody.formats.contents import Memory
from pnbody.parallel.world import World
from pnbody.units import Units

# Odd, so that multiplying by them loses no bit. They are those of the SplitMix64 generator.
_STIRS = tuple(map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)))
_CHUNK = 1 << 15  # rows at a time, to stay in the cache


def seal(
    world: World, bodies: Bodies, units: Units, components: list[str], kernel: str | None, memory: Memory
) -> str:
    """Checksums of all that a resumed run reads from a snapshot, as JSON. Collective."""
    sums = checksums(world, bodies.id, vars(bodies) | memory.columns)
    rest = json.dumps([asdict(units), components, kernel, memory.values], sort_keys=True)
    return json.dumps(sums | {"attributes": zlib.crc32(rest.encode())}, sort_keys=True)


def checksums(world: World, ids: np.ndarray, columns: Mapping[str, np.ndarray]) -> dict[str, int]:
    """The sum, modulo 2⁶⁴, of a hash of each value with its body's id and its axis. Collective."""
    mine = dict.fromkeys(columns, 0)
    for start in range(0, len(ids), _CHUNK):
        rows = slice(start, start + _CHUNK)
        salt = ids[rows] * _STIRS[0]
        for name, column in columns.items():
            for axis, values in enumerate(column[rows].reshape(len(salt), -1).T):
                words = values.view(f"u{values.itemsize}") ^ salt
                words *= _STIRS[1]
                words ^= words >> np.uint64(31 - axis)
                words *= _STIRS[2]
                words ^= words >> np.uint64(29)
                mine[name] += int(words.sum())
    shares = world.collect(mine)
    return {name: sum(share[name] for share in shares) % 2**64 for name in columns}
