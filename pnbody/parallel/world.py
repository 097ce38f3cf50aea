"""The ranks of a run, and the one import of mpi4py.

Every method but `share` and `abort` is collective. None adds floating-point numbers, because the order
of such a sum would follow the rank count: see `reductions` for those.
"""

import ctypes
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self, TypeVar, TypeVarTuple

import numpy as np

from pnbody.core import disk
from pnbody.core.errors import RunError

# MPICH spins while it waits, which starves the ranks that have work when ranks outnumber cores. Yielding
# makes a collective ten times as fast there, and ten times as slow elsewhere. It is read when MPI loads.
CORES = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
if int(os.environ.get("MPI_LOCALNRANKS", "1")) > len(CORES):
    os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")

from mpi4py import MPI  # noqa: E402

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

LAST_WORDS = 1  # seconds for the launcher to pass on a rank's message, which an abort would drop
LARGEST_WRITE = 1 << 30  # bytes; MPI counts are 32-bit


def cores_of_process() -> int:
    """SLURM need not bind a task to its cores, but says how many they are if more than one."""
    if "SLURM_JOB_ID" in os.environ:
        return min(len(CORES), int(os.environ.get("SLURM_CPUS_PER_TASK", "1")))
    return len(CORES)


def library() -> tuple[str, Path]:
    """The name and version of the MPI library that this process has loaded, and its file."""
    name, version = MPI.get_vendor()
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which starts with the file that holds the symbol
    ctypes.CDLL(None).dladdr(ctypes.CDLL(MPI.__file__).MPI_Init, found)
    return f"{name} {'.'.join(map(str, version))}", Path(os.fsdecode(found[0] or b"")).resolve()


class Host(NamedTuple):
    """The ranks that share this one's memory."""

    rank: int  # this one's number among them
    ranks: int
    threads: int  # that each can run without crowding the others


class World:
    def __init__(self, comm: MPI.Intracomm = MPI.COMM_WORLD) -> None:
        self._comm = comm
        self.rank = comm.rank
        self.size = comm.size
        self.is_root = comm.rank == 0

    @classmethod
    def alone(cls) -> Self:
        """This process as a world of one, whatever launched it."""
        return cls(MPI.COMM_SELF)

    def on_this_host(self) -> Host:
        host = self._comm.Split_type(MPI.COMM_TYPE_SHARED)
        shared = len(set().union(*host.allgather(CORES))) // host.size
        place = Host(host.rank, host.size, max(1, min(shared, cores_of_process())))
        host.Free()
        return place

    def share(self, count: int) -> range:
        """This rank's part of `count` things split evenly."""
        return range(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def sum(self, integers: Any) -> Any:
        return self._reduce(np.asarray(integers).astype(np.int64, casting="safe"), MPI.SUM)

    def maximum(self, values: Any) -> Any:
        return self._reduce(np.array(values), MPI.MAX)

    def minimum(self, values: Any) -> Any:
        return self._reduce(np.array(values), MPI.MIN)

    def sum_and_maximum(self, integers: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both reductions for the latency of one."""
        integers, values = integers.astype(np.int64, casting="safe"), values.copy()
        adding = self._comm.Iallreduce(MPI.IN_PLACE, integers, MPI.SUM)
        MPI.Request.Waitall([adding, self._comm.Iallreduce(MPI.IN_PLACE, values, MPI.MAX)])
        return integers, values

    def _reduce(self, values: np.ndarray, operation: MPI.Op) -> Any:
        self._comm.Allreduce(MPI.IN_PLACE, values, operation)
        return values[()]

    def broadcast(self, value: Any) -> Any:
        """Rank 0's value."""
        return self._comm.bcast(value)

    def collect(self, value: Any) -> list[Any]:
        """Every rank's value, in rank order. For small Python objects."""
        return self._comm.allgather(value)

    def concatenate(self, rows: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """Every rank's rows, in rank order. Passing each rank's count of rows saves a round."""
        if counts is None:
            counts = np.array(self.collect(len(rows)))
        joined = np.empty((counts.sum(), *rows.shape[1:]), rows.dtype)
        with _row_type(rows) as row:
            self._comm.Allgatherv([_bytes(rows), row], [_bytes(joined), counts, row])
        return joined

    def transpose(self, counts: np.ndarray) -> np.ndarray:
        """Give `counts[r]` to rank r, and return what each rank gave to this one."""
        received = np.empty(counts.shape, np.int64)
        self._comm.Alltoall(np.ascontiguousarray(counts, np.int64), received)
        return received

    def exchange(self, rows: np.ndarray, sending: np.ndarray, receiving: np.ndarray) -> np.ndarray:
        """Send the next `sending[r]` rows to each rank r, and return `receiving[r]` rows from each."""
        received = np.empty((receiving.sum(), *rows.shape[1:]), rows.dtype)
        with _row_type(rows) as row:
            self._comm.Alltoallv([_bytes(rows), sending, row], [_bytes(received), receiving, row])
        return received

    def write_at(self, path: Path, pieces: Iterable[tuple[int, np.ndarray]]) -> None:
        """Write this rank's arrays at their byte offsets in an existing file, and flush it to disk.

        Making the pieces may be collective: a rank draws them all, even after a write has failed.
        """
        with self.together(), disk.writing(path):  # Open MPI hangs if only some ranks can open a file
            os.close(os.open(path, os.O_WRONLY))
        with self.together(), _writing(path):
            # In full, because MPI-IO takes the start of "nfs:run/file" for the name of a file system.
            file = MPI.File.Open(self._comm, str(path.absolute()), MPI.MODE_WRONLY)
        with self.together(), _writing(path):
            failures = []
            for offset, rows in pieces:
                data = _bytes(rows)
                try:
                    for start in range(0, len(data), LARGEST_WRITE):
                        _write_all(file, offset + start, data[start : start + LARGEST_WRITE])
                except (MPI.Exception, _ShortWrite) as error:
                    failures.append(error)
            try:
                file.Sync()
            finally:
                file.Close()
            if failures:
                raise failures[0]

    def rest(self) -> None:
        """A barrier that sleeps, leaving the cores to ranks that still have work."""
        arrived = self._comm.Ibarrier()
        while not arrived.Test():
            time.sleep(0.002)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Raise on every rank the first `RunError` that any rank raises inside the block.

        No collective call may follow, within the block, a line that can fail on some ranks only.
        """
        failure = None
        try:
            yield
        except RunError as error:
            failure = error
        first = self.minimum(self.rank if failure else self.size)
        if first < self.size:
            try:
                raise self._comm.bcast(failure, root=first)
            finally:
                del failure  # or its traceback holds this frame in a cycle, and with it a refused file

    def on_root(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Call `work` on rank 0, and give every rank its result or its `RunError`."""
        with self.together():
            result = work(*arguments) if self.is_root else None
        return self.broadcast(result)

    def abort(self, status: int) -> NoReturn:
        """End every rank at once."""
        time.sleep(LAST_WORDS)
        self._comm.Abort(status)


def _bytes(rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(rows).reshape(-1).view(np.uint8)


@contextmanager
def _row_type(rows: np.ndarray) -> Iterator[MPI.Datatype]:
    """Counting in rows, not bytes, keeps large messages within MPI's 32-bit counts."""
    row = MPI.BYTE.Create_contiguous(rows.itemsize * math.prod(rows.shape[1:])).Commit()
    yield row
    row.Free()


class _ShortWrite(Exception):
    pass


def _write_all(file: MPI.File, offset: int, data: np.ndarray) -> None:
    """Open MPI's collective writes hide a failure, and in version 4 this one shows it only in its count."""
    status = MPI.Status()
    file.Write_at(offset, data, status)
    if (count := status.Get_count(MPI.BYTE)) != len(data):
        raise _ShortWrite(f"the disk took {count:,} of {len(data):,} bytes")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (MPI.Exception, _ShortWrite) as error:
        cause = error if isinstance(error, _ShortWrite) else MPI.Get_error_string(error.error_class).strip()
        raise RunError(f"{path}: cannot write ({cause}). Check the disk's space and quota.") from error
