"""SciPy's `eigh`, for an array that every rank has."""

from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from ._agreement import require_alike
from ._grid import grid_for
from ._matrix import Indices, Interval, Matrix, Ranks, eigenpairs
from ._native import Array, element_for


@overload
def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    subset_by_index: Indices = None,
    subset_by_value: Interval = None,
    eigvals_only: Literal[False] = False,
    lower: bool = True,
    comm: Ranks = None,
) -> tuple[Array, Array]: ...
@overload
def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    subset_by_index: Indices = None,
    subset_by_value: Interval = None,
    eigvals_only: Literal[True],
    lower: bool = True,
    comm: Ranks = None,
) -> Array: ...
def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    subset_by_index: Indices = None,
    subset_by_value: Interval = None,
    eigvals_only: bool = False,
    lower: bool = True,
    comm: Ranks = None,
) -> Array | tuple[Array, Array]:
    """Solves `a @ v = w * v`, or `a @ v = w * b @ v`, for Hermitian arrays that are the same on every rank.

    Returns the eigenvalues in ascending order. Unless `eigvals_only` is true, also returns the eigenvectors as the
    columns of an array. Every rank gets the whole result.

    Only the lower triangle is read, or the upper one if `lower` is false. `subset_by_index` includes both ends, and
    counts from 0. `subset_by_value` includes only its upper end. `comm` is an mpi4py communicator or a `Grid`, and
    defaults to all ranks of the job.

    Raises `LinAlgError` if `b` is not positive definite. Raises `ValueError` for NaN, Inf, or arrays that differ
    between ranks by more than rounding.
    """
    grid = grid_for(comm)
    with grid._together() as facts:
        if any(isinstance(array, Matrix) or hasattr(array, "toarray") for array in (a, b)):
            raise TypeError(
                "eigh takes dense arrays; for a Matrix call a.eigh(), and for a sparse one pass a.toarray()"
            )
        arrays = [np.asarray(array) for array in (a, b) if array is not None]
        dtype = element_for(*(array.dtype for array in arrays))
        shape = arrays[0].shape
        if len(shape) != 2 or shape[0] != shape[1] or arrays[-1].shape != shape:
            raise ValueError(f"expected square matrices of one order, but got {[array.shape for array in arrays]}")
        facts += dtype, shape, len(arrays), bool(lower)

    def distribute(name: str, array: Array) -> Matrix:
        matrix = Matrix.from_function(lambda i, j: array[i, j], array.shape, dtype=dtype, comm=grid)
        require_alike(name, array, matrix, lower)
        return matrix

    metric = None if b is None else distribute("b", arrays[1])
    result = eigenpairs(distribute("a", arrays[0]), metric, (subset_by_index, subset_by_value), eigvals_only, lower)
    return (result[0], result[1].gather()) if isinstance(result, tuple) else result
