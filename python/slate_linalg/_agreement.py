"""The check that all ranks have passed the same Hermitian array, up to rounding."""

import zlib
from collections.abc import Iterator

import numpy as np

from ._matrix import Matrix
from ._native import Array

# How much an element may differ between ranks, relative to the size of its row and column. The key is the number of
# bits in a real number. A tolerance is needed because threaded sums add their terms in any order.
TOLERANCES = {32: 1e-5, 64: 1e-11}


def require_alike(name: str, own: Array, distributed: Matrix, lower: bool) -> None:
    """Raises `ValueError` on all ranks if their arrays differ by more than rounding in the triangle that is read.

    `own` is this rank's whole array. In `distributed`, each block comes from the array of the rank that owns it.
    """
    grid = distributed.grid
    if grid.shape == (1, 1) or grid._is_same_on_all(_checksum(own, lower)):
        return
    common = distributed.gather()
    with grid._together():
        if not all(np.isfinite(row[part]).all() for row, part in zip(own, _parts(len(own), lower), strict=True)):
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


def _parts(n: int, lower: bool) -> Iterator[slice]:
    """Yields, for each row, the slice of columns that lie in the triangle."""
    return (slice(0, i + 1) if lower else slice(i, n) for i in range(n))


def _checksum(array: Array, lower: bool) -> int:
    total = 0
    for row, part in zip(array, _parts(len(array), lower), strict=True):
        total = zlib.crc32(row[part].tobytes(), total)
    return total


def _greatest_difference(own: Array, common: Array, lower: bool) -> tuple[float, int, int]:
    """Returns the largest relative difference between the arrays, and its row and column.

    Each difference is relative to the size of its own row and column. If it were relative to the largest element of the
    matrix, a huge padding value would hide it.
    """
    n = len(own)
    sizes = np.zeros(n)
    for i, part in enumerate(_parts(n, lower)):
        row = np.maximum(abs(own[i, part]), abs(common[i, part]))
        sizes[part] = np.maximum(sizes[part], row)
        sizes[i] = max(sizes[i], row.max())
    # Each row counts as at least the median size, because a row may hold nothing but rounding errors.
    roots = np.sqrt(np.maximum(sizes, max(np.sort(sizes)[n // 2], np.finfo(float).tiny)))
    greatest = 0.0, 0, 0
    for i, part in enumerate(_parts(n, lower)):
        differences = abs(own[i, part] - common[i, part]) / roots[part] / roots[i]
        greatest = max(greatest, (float(differences.max()), i, part.start + int(differences.argmax())))
    return greatest
