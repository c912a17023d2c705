# SPDX-License-Identifier: MIT
"""File locks, which let several checkouts share one machine and one cache."""
import fcntl
import time
from contextlib import contextmanager

from . import CACHE
from .process import progress


def _open(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return open(path, "a")


def _try_lock(file):
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path):
    with _open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


class Turn:
    """The right to run a guest, which one process on the machine has at a time.

    The next in line holds a second lock while it waits, so that whoever ends a turn cannot
    take the next one too.
    """

    FAIR_SECONDS = 240

    def __init__(self, folder=CACHE):
        self._queue = folder / "queue.lock"
        self._file = _open(folder / "guest.lock")
        with _open(self._queue) as queue:
            if not (_try_lock(queue) and _try_lock(self._file)):
                progress("waiting for another guest to end")
                fcntl.flock(queue, fcntl.LOCK_EX)
                fcntl.flock(self._file, fcntl.LOCK_EX)
        self._start = time.monotonic()

    def overdue(self):
        """Whether this turn has been long and somebody is waiting."""
        if time.monotonic() - self._start < self.FAIR_SECONDS:
            return False
        with _open(self._queue) as queue:
            return not _try_lock(queue)

    def end(self):
        self._file.close()
