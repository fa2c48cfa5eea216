"""Tells the user when a rank has long been waiting for the others, which usually means that they will never come."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE_SECONDS = 10.0

MESSAGE = (
    "slate_linalg: this rank has waited {seconds:.0f} seconds for the other ranks to {purpose}. Every rank must make "
    "the same calls. To solve on one rank alone, pass comm=MPI.COMM_SELF."
)


class _Watch:
    """The waits of this process's threads. A watching thread runs only while there are any."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.waits: dict[int, tuple[float, str]] = {}
        self.is_running = False
        self.has_spoken = False

    def run(self) -> None:
        while True:
            time.sleep(PATIENCE_SECONDS / 10)
            with self.lock:
                since, purpose = min(self.waits.values(), default=(None, ""))
                if since is not None and time.monotonic() - since >= PATIENCE_SECONDS:
                    print(MESSAGE.format(seconds=PATIENCE_SECONDS, purpose=purpose), file=sys.stderr, flush=True)
                    self.has_spoken = True
                if since is None or self.has_spoken:
                    self.is_running = False
                    return


_watch = _Watch()


def _forget_parents_waits() -> None:
    global _watch
    _watch = _Watch()


os.register_at_fork(after_in_child=_forget_parents_waits)


@contextmanager
def waiting_for_ranks(purpose: str) -> Iterator[None]:
    """Prints a message if the block takes longer than `PATIENCE_SECONDS`, unless this process has printed one."""
    watch = _watch
    with watch.lock:
        watch.waits[threading.get_ident()] = time.monotonic(), purpose
        if not (watch.is_running or watch.has_spoken):
            watch.is_running = True
            threading.Thread(target=watch.run, name="slate_linalg", daemon=True).start()
    try:
        yield
    finally:
        with watch.lock:
            del watch.waits[threading.get_ident()]
