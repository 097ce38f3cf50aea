"""Reasons to checkpoint and stop: a signal, or a wall-clock limit that is about to run out.

This module must stay light: a job's signal can come while the heavy ones load.
"""

import math
import os
import signal
import subprocess
import time

from pnbody.core.durations import seconds

SPARE_SHARE, MOST_SPARE = 0.05, 60  # of the time allowed, and in seconds: for a slow disk, and to exit
REQUESTS = (signal.SIGUSR1, signal.SIGTERM)


class StopWatch:
    """Notes requests to stop from the moment that it is made, and keeps the time."""

    def __init__(self) -> None:
        self._began, self._deadline = time.monotonic(), math.inf
        self._limit = ""
        self._signal: str | None = None
        for request in REQUESTS:
            signal.signal(request, self._note)

    def defer_interrupt(self) -> None:
        """Make the next Ctrl-C a request too. One more after that kills at once."""
        signal.signal(signal.SIGINT, self._note)

    def ignore_requests(self) -> None:
        """SLURM repeats its signals, and one that came while Python exits would change the exit status."""
        for request in REQUESTS:
            signal.signal(request, signal.SIG_IGN)

    def _note(self, number: int, _: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
        self._signal = "Ctrl-C" if number == signal.SIGINT else f"the signal {signal.Signals(number).name}"

    def limit(self, wall_time: str | None) -> None:
        """Watch this limit and the SLURM job's. It asks SLURM, so one rank calls it for all."""
        ends = {"the job's time limit": _seconds_left_in_job() + time.monotonic()}
        if wall_time:
            ends["--wall-time"] = self._began + (seconds(wall_time) or 0)
        self._limit, end = min(ends.items(), key=lambda item: item[1])
        self._deadline = end - min(SPARE_SHARE * (end - self._began), MOST_SPARE)

    def reason(self, needed: float) -> str | None:
        """Why to stop now, if going on would take `needed` seconds."""
        return self._signal or (self._limit if time.monotonic() + needed > self._deadline else None)


def _seconds_left_in_job() -> float:
    job = os.environ.get("SLURM_JOB_ID")
    if job is None:
        return math.inf
    if end := os.environ.get("SLURM_JOB_END_TIME"):  # since SLURM 23.02
        return float(end) - time.time()
    try:
        listed = subprocess.run(
            ["squeue", "--noheader", f"--jobs={job}", "--format=%A %L"],
            capture_output=True,
            text=True,
            timeout=20,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):  # as in a container; the job's signals still arrive
        return math.inf
    # An array's own id lists all its tasks.
    left = [seconds(line.removeprefix(job)) for line in listed.splitlines() if line.startswith(f"{job} ")]
    return left[0] if left and left[0] is not None else math.inf
