"""The process grid: the ranks that compute together."""

import builtins
import ctypes
import functools
import hashlib
import operator
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Protocol

import numpy as np

from ._interrupts import held_interrupt
from ._native import BAD_ARGUMENT, CLASS_NAME_BYTES, INCONSISTENT, Array, Options, check, library, message
from ._process import is_worker
from ._waiting import waiting_for_ranks

# Without MPI_THREAD_MULTIPLE, all grids that use MPI share this lock, so that only one thread calls MPI at a time.
_MPI_LOCK = threading.RLock()


class Communicator(Protocol):
    """The methods of an mpi4py communicator that this package uses."""

    def py2f(self) -> int: ...
    def Is_inter(self) -> bool: ...
    def Get_attr(self, keyval: int, /) -> Any: ...
    def Set_attr(self, keyval: int, attrval: Any, /) -> None: ...


class Grid:
    """The ranks of an mpi4py communicator, arranged as a process grid in row-major order.

    `shape` defaults to the most nearly square grid. Without `comm`, the grid has all ranks of the job, or only this
    process if no MPI launcher started it. With `gpu=True`, each rank computes on a GPU, and only the thread that made
    the grid may use it. In a process that a rank has started, such as a `multiprocessing` worker, every grid has only
    that process.
    """

    def __init__(self, comm: Communicator | None = None, shape: tuple[int, int] | None = None, *, gpu: bool = False):
        p, q = map(operator.index, shape or (0, 0))
        self._handle = ctypes.c_void_p()
        is_alone = is_worker()
        handle = ctypes.byref(self._handle)
        options = ctypes.byref(Options(cancellable=1))
        if is_alone:
            check(library.slate_python_create(True, p, q, bool(gpu), options, handle))
        elif comm is None:
            with _MPI_LOCK, waiting_for_ranks("make a grid"):
                check(library.slate_python_create(False, p, q, bool(gpu), options, handle))
        else:
            _require_usable(comm)
            with _MPI_LOCK if library.slate_python_needs_turns() else nullcontext(), waiting_for_ranks("make a grid"):
                check(library.slate_create_with_options_f(comm.py2f(), p, q, b"R", bool(gpu), options, handle))
        self._place = (ctypes.c_size_t * 4)()
        library.slate_python_place(self._handle, self._place)
        self._lock = _MPI_LOCK if not is_alone and library.slate_python_needs_turns() else threading.RLock()
        self._thread = _current_thread() if gpu else None
        self._is_stranded = False
        self._garbage: list[ctypes.c_void_p] = []
        _GRIDS.add(self)
        weakref.finalize(self, _free, self._handle, self._lock, os.getpid(), self._thread).atexit = False  # type: ignore[misc]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of process rows and columns."""
        return self._place[0], self._place[1]

    @property
    def position(self) -> tuple[int, int]:
        """This rank's process row and column."""
        return self._place[2], self._place[3]

    @property
    def gpu(self) -> bool:
        """Whether each rank computes on a GPU."""
        return self._thread is not None

    def __repr__(self) -> str:
        return f"Grid(shape={self.shape}, gpu={self.gpu})"

    def indices(self, shape: tuple[int, int], block: int | tuple[int, int] = 64) -> tuple[Array, Array]:
        """Returns the global indices of the rows and columns that this rank owns. Not collective.

        `shape` is the shape of the whole matrix, and `block` is its block size.
        """
        rows, cols = (
            np.flatnonzero(np.arange(length) // size % ranks == me)
            for length, size, ranks, me in zip(shape, blocks_of(block), self.shape, self.position, strict=True)
        )
        return rows, cols

    def _call_lock(self) -> "threading.RLock":
        """Returns the lock that must be held during a call on this grid."""
        if self._is_stranded:
            raise RuntimeError("another thread was using this grid when the process was forked; make a new grid")
        return self._lock

    def _call(self, function: str, *arguments: object) -> None:
        """Calls a collective function of the library. Ctrl-C cancels it, unless the program handles that signal."""
        interrupt = held_interrupt()
        with self._call_lock():
            self._collect_garbage()
            library.slate_python_set_interruptible(self._handle, interrupt is not None)
            if interrupt is not None and interrupt.is_pending:
                library.slate_cancel(self._handle)
            check(getattr(library, function)(self._handle, *arguments))

    def _release(self, memory: ctypes.c_void_p) -> None:
        """Frees GPU memory now if possible, and otherwise during the grid's next call.

        The garbage collector may call this method on any thread, at any time.
        """
        self._garbage.append(memory)
        if self._lock.acquire(blocking=False):
            self._collect_garbage()
            self._lock.release()

    def _collect_garbage(self) -> None:
        while self._garbage and self._thread == _current_thread():
            library.slate_python_release(self._garbage.pop())

    @contextmanager
    def _together(self) -> Iterator[list[object]]:
        """Runs a block of code that does not communicate, and then makes all ranks agree on its outcome.

        If the block raises on any rank, all ranks raise. The block may add values to the yielded list, and all ranks
        also raise if their lists differ.
        """
        facts: list[object] = []
        failure = None
        try:
            yield facts
        except Exception as caught:
            failure = caught
        check(self._agree(failure, facts))

    def _is_same_on_all(self, fact: object) -> bool:
        status = self._agree(None, fact)
        if status != INCONSISTENT:
            check(status)
        return status == 0

    def _agree(self, failure: Exception | None, facts: object) -> int:
        """Raises on all ranks if any rank has a `failure`. Otherwise returns the status of comparing their `facts`."""
        fingerprint = int.from_bytes(hashlib.blake2b(repr(facts).encode(), digest_size=8).digest(), "little")
        kind = ctypes.create_string_buffer(CLASS_NAME_BYTES)
        text = None
        if failure is not None:
            kind.value = next(each.__name__ for each in type(failure).__mro__ if each.__module__ == "builtins").encode()
            text = str(failure).encode(errors="replace")
        own_kind = kind.value
        with self._call_lock(), nullcontext() if self.shape == (1, 1) else waiting_for_ranks("join this call"):
            library.slate_python_set_interruptible(self._handle, False)
            status: int = library.slate_python_agree(self._handle, kind, text, fingerprint)
        if status == BAD_ARGUMENT and kind.value:
            shared = _rebuilt(kind.value.decode(), message())
            # The other ranks can only rebuild a built-in class. The rank that raised keeps a class of the user's own.
            if failure is not None and own_kind == kind.value and type(failure) is not type(shared):
                raise failure
            raise shared from failure
        return status


def _rebuilt(kind: str, text: str) -> Exception:
    """Rebuilds another rank's exception, as the nearest built-in type whose constructor takes only a message."""
    exception: type[Exception] = ValueError if kind.startswith("Unicode") else getattr(builtins, kind)
    return RuntimeError(text) if kind == "ExceptionGroup" else exception(text)


def _current_thread() -> tuple[int, int]:
    """Returns an identifier of this thread, which differs from that of the thread's copy in a forked child."""
    return os.getpid(), threading.get_ident()


def _free(handle: ctypes.c_void_p, lock: "threading.RLock", process: int, thread: tuple[int, int] | None) -> None:
    if process == os.getpid() and thread in (None, _current_thread()):
        with lock:
            library.slate_free(handle)


def _require_usable(comm: Communicator) -> None:
    if not hasattr(comm, "py2f"):
        raise TypeError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
    from mpi4py import MPI

    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise RuntimeError("MPI is not running")
    if not comm or comm.Is_inter():
        raise ValueError("comm is null, or joins two groups")


def blocks_of(block: int | tuple[int, int]) -> tuple[int, int]:
    mb, nb = map(operator.index, block if isinstance(block, tuple | list) else (block, block))
    if min(mb, nb) < 1:
        raise ValueError(f"a block size must be at least 1, not {block}")
    return mb, nb


_OF_JOB: dict[bool, Grid] = {}
_GRIDS: weakref.WeakSet[Grid] = weakref.WeakSet()


def _leave_parents_grids() -> None:
    """Runs in a forked child, and clears the cache of default grids so that the child makes its own.

    A grid that was in the middle of a call is marked as unusable, because the thread that could finish the call does
    not exist in the child.
    """
    _OF_JOB.clear()
    for grid in _GRIDS:
        if grid._lock.acquire(blocking=False):
            grid._lock.release()
        else:
            grid._is_stranded = True


os.register_at_fork(after_in_child=_leave_parents_grids)


@functools.cache
def _key() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval()


def grid_for(comm: Communicator | Grid | None, gpu: bool = False) -> Grid:
    """Returns the default grid of a communicator. The grid is cached until the communicator is freed."""
    if isinstance(comm, Grid):
        return comm
    grids = _OF_JOB
    if comm is not None and not is_worker():
        _require_usable(comm)
        if comm.Get_attr(_key()) is None:
            comm.Set_attr(_key(), {})
        grids = comm.Get_attr(_key())
    if gpu not in grids:
        grids[gpu] = Grid(comm, gpu=gpu)
    return grids[gpu]
