"""Checking the heaps in which HDF5 keeps a snapshot's strings, before the library reads one.

It trusts their sizes: a damaged one makes it loop for ever, or allocate gigabytes, and h5py has no setting
against that, up to HDF5 2.0. The layout is in the HDF5 File Format Specification, under
"Global Heap".
"""

import re
import struct
from pathlib import Path

from pnbody.io.gadget_header import damaged

HEAD_BYTES = 1 << 18  # a snapshot's strings are written before its rows
SIGNATURE = b"GCOL\x01"
ENTRY = struct.Struct("<H6xQ")  # an object's index and size. The heap's own header ends in its size too.


def check_heaps(path: Path) -> None:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        for start in (found.start() for found in re.finditer(SIGNATURE, head[: -ENTRY.size])):
            _, size = ENTRY.unpack_from(head, start)
            if start + size > path.stat().st_size:
                raise damaged("its heap of strings is larger than the file")
            file.seek(start)
            indexes = _indexes(file.read(size))
            # An attribute holds a string's length, its heap's address and its index.
            address = re.escape(struct.pack("<Q", start))
            for length, index in re.findall(b"(?=(....)" + address + b"(....))", head, re.DOTALL):
                if int.from_bytes(index, "little") in indexes and int.from_bytes(length, "little") > size:
                    raise damaged("a string is longer than its heap")


def _indexes(heap: bytes) -> set[int]:
    """Those of the objects, which must fill the heap. Object 0 is its free space."""
    found, at = set(), ENTRY.size
    while at + ENTRY.size <= len(heap):
        index, size = ENTRY.unpack_from(heap, at)
        at += ENTRY.size + -(-size // 8) * 8 if index else size
        if at > len(heap) or (not index and size < ENTRY.size):
            raise damaged("its heap of strings does not add up")
        found.add(index)
    return found - {0}
