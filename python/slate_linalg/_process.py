"""Distinguishes an MPI rank from the worker processes that it starts.

A worker inherits the launcher's environment variables. A forked worker also inherits the rank's MPI state. The worker
must use neither.
"""

import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ._native import library

_IMPORTER = os.getpid()

# Linux's PF_FORKNOEXEC flag, which marks a process that was forked and has not called exec since.
_FORKED = 0x40

# A rank may start its worker through one of these shells.
_SHELLS = ("sh", "bash", "dash")


def is_worker() -> bool:
    """Whether this process was started by another Python process that is, or may become, a rank."""
    return os.getpid() != _IMPORTER or _is_imported_by_worker()


@functools.cache
def _is_imported_by_worker() -> bool:
    try:
        if not int(_status("self")[6]) & _FORKED and library.slate_python_has_mpi():
            return False
        if "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process() is not None:
            return True
        # A parent interpreter that has loaded neither MPI nor this library is not a rank. It only wraps one, as a
        # profiler does.
        return any("/libmpi" in maps or "/libslate_c" in maps for maps in _interpreters_above())
    except OSError:
        # Another user's process, such as a launcher's daemon, cannot be read.
        return False


def _status(process: str) -> list[str]:
    """Returns the fields of /proc/PID/stat, starting with the process state."""
    return Path(f"/proc/{process}/stat").read_text(errors="replace").rpartition(")")[2].split()


def _interpreters_above() -> Iterator[str]:
    """Yields the memory map of each ancestor process that runs this Python interpreter.

    The search skips shells, and stops at the first other program, such as an MPI launcher.
    """
    own = Path("/proc/self/exe").readlink()
    process = str(os.getppid())
    while (program := Path(f"/proc/{process}/exe").readlink()) == own or program.name in _SHELLS:
        if program == own:
            yield Path(f"/proc/{process}/maps").read_text(errors="replace")
        process = _status(process)[1]
