"""The check that all ranks have passed the same array, up to rounding."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ._native import Array

if TYPE_CHECKING:
    from ._matrix import Matrix

# How much an element may differ between ranks, relative to the size of its row and column. The key is the number of
# bits in a real number. A tolerance is needed because threaded sums add their terms in any order.
TOLERANCES = {32: 1e-5, 64: 1e-11}


def require_alike(name: str, own: Array, distributed: Matrix, lower: bool | None) -> None:
    """Raises `ValueError` on all ranks if their arrays differ by more than rounding in the part that is read.

    `own` is this rank's whole array. In `distributed`, each block comes from the array of the rank that owns it. Only
    a triangle is read, unless `lower` is None.
    """
    grid = distributed.grid
    if grid.shape == (1, 1) or grid._is_same_on_all(_checksum(own, lower)):
        return
    common = distributed.gather()
    with grid._together():
        if not all(np.isfinite(own[i, part]).all() for i, part in _parts(own, lower)):
            raise ValueError(f"{name} holds NaN or Inf")
    with grid._together():
        difference, i, j = _greatest_difference(own, common, lower)
        allowed = TOLERANCES[np.finfo(distributed.dtype).bits]
        if difference > allowed:
            raise ValueError(
                f"{name} differs between ranks: element [{i}, {j}] is {own[i, j]} on one "
                f"and {common[i, j]} on another. "
                f"That is {difference:.1e} of its row and column, where rounding explains {allowed:.0e}. Broadcast the "
                "array, or pass comm=MPI.COMM_SELF if each rank has its own problem"
            )


def _parts(array: Array, lower: bool | None) -> Iterator[tuple[int, slice]]:
    """Yields each row's index, and the slice of its columns that are read."""
    m, n = array.shape
    return ((i, slice(i if lower is False else 0, i + 1 if lower else n)) for i in range(m))


def _checksum(array: Array, lower: bool | None) -> int:
    total = 0
    for i, part in _parts(array, lower):
        total = zlib.crc32(array[i, part].tobytes(), total)
    return total


def _greatest_difference(own: Array, common: Array, lower: bool | None) -> tuple[float, int, int]:
    """Returns the largest relative difference between the arrays, and its row and column.

    Each difference is relative to the size of its own row and column. If it were relative to the largest element of the
    matrix, a huge padding value would hide it.
    """
    of_rows = np.zeros(own.shape[0])
    of_cols = np.zeros(own.shape[1]) if lower is None else of_rows
    for i, part in _parts(own, lower):
        row = np.maximum(abs(own[i, part]), abs(common[i, part]))
        of_cols[part] = np.maximum(of_cols[part], row)
        of_rows[i] = max(of_rows[i], row.max())
    # Each row counts as at least the median size, because a row may hold nothing but rounding errors.
    row_roots, col_roots = (
        np.sqrt(np.maximum(sizes, max(np.sort(sizes)[sizes.size // 2], np.finfo(float).tiny)))
        for sizes in (of_rows, of_cols)
    )
    greatest = 0.0, 0, 0
    for i, part in _parts(own, lower):
        differences = abs(own[i, part] - common[i, part]) / col_roots[part] / row_roots[i]
        greatest = max(greatest, (float(differences.max()), i, part.start + int(differences.argmax())))
    return greatest
