"""Tells a rank from the processes that it starts.

A worker inherits the launcher's variables, and after a fork the rank's MPI too. It must use neither.
"""

import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ._native import library

_IMPORTER = os.getpid()

# The kernel's flag for a process that was forked, and has run no new program since.
_FORKED = 0x40

# A command line may go through one of these on its way from a rank to its worker.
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
        # An interpreter that has loaded neither library only wraps the rank, as a profiler does.
        return any("/libmpi" in maps or "/libslate_c" in maps for maps in _interpreters_above())
    except OSError:
        # Another user's process, such as a launcher's daemon, cannot be read.
        return False


def _status(process: str) -> list[str]:
    """The fields of a process's status, from its state on."""
    return Path(f"/proc/{process}/stat").read_text(errors="replace").rpartition(")")[2].split()


def _interpreters_above() -> Iterator[str]:
    """The memory maps of the ancestors that run this interpreter, up to the first other program, such as a launcher."""
    own = Path("/proc/self/exe").readlink()
    process = str(os.getppid())
    while (program := Path(f"/proc/{process}/exe").readlink()) == own or program.name in _SHELLS:
        if program == own:
            yield Path(f"/proc/{process}/maps").read_text(errors="replace")
        process = _status(process)[1]
