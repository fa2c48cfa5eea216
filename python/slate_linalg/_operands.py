"""The operands of a function with SciPy's interface, which are distributed matrices or arrays that every rank has."""

from typing import Any

import numpy as np

from ._grid import grid_for
from ._matrix import DEFAULT_BLOCK, Matrix, Ranks, dense
from ._native import Array, element_for
from ._storage import borrowed

# The order of the squares in which an array is transposed in place.
TRANSPOSED_SQUARE = 256


class Operands:
    """Turns a call's operands into matrices of one dtype on one grid, and its results back into the caller's kind.

    `options` holds the call's other arguments, which must be the same on all ranks. The operands that `squares`
    names must be square matrices of one order. Only `b` may be None, and only if it is among them.
    """

    def __init__(self, comm: Ranks, options: object, *squares: str, **given: Any):
        matrices = [each for each in given.values() if isinstance(each, Matrix)]
        self.grid = matrices[0].grid if matrices else grid_for(comm)
        self.is_distributed = bool(matrices)
        with self.grid._together() as facts:
            if matrices and comm is not None and grid_for(comm, self.grid.gpu) is not self.grid:
                raise ValueError("comm is not the grid of the Matrix; leave it out")
            for each in matrices:
                matrices[0]._require_same_grid(each)
            self.given = {
                name: each if isinstance(each, Matrix) else dense(each)
                for name, each in given.items()
                if each is not None or name != "b" or name not in squares
            }
            self.dtype = element_for(*(each.dtype for each in self.given.values()))
            if any(each.ndim > 2 for each in self.given.values()):
                raise NotImplementedError("stacks of matrices are not supported; loop over them")
            shapes = [self.shape(name) for name in squares if name in self.given]
            if any(len(shape) != 2 or shape != shapes[0][::-1] or shape != shapes[0] for shape in shapes):
                raise ValueError(f"expected square matrices of one order, but got {shapes}")
            facts += options, self.dtype, [(name, each.shape, type(each)) for name, each in self.given.items()]

    def shape(self, name: str) -> tuple[int, ...]:
        return self.given[name].shape

    def _is_alone(self, name: str) -> bool:
        """Returns whether an operand shares no memory with any other."""
        return not any(_overlap(self.given[name], each) for key, each in self.given.items() if key != name)

    def matrix(self, name: str, may_share: bool, *, lower: bool | None = None, is_column: bool = False) -> Matrix:
        """Returns an operand as a matrix, which is a copy unless it `may_share` the operand's memory.

        If `lower` is given, only that triangle counts. If `is_column`, a vector becomes a column.
        """
        operand = self.given[name]
        may_share = may_share and self._is_alone(name)
        if isinstance(operand, Matrix):
            may_share = may_share and operand._storage.is_writable
            return operand.astype(self.dtype, copy=not self.grid._is_same_on_all(may_share) or not may_share)
        if is_column and operand.ndim == 1:
            operand = operand[:, None]
        is_usable = operand.ndim == 2 and operand.dtype == self.dtype and operand.flags.behaved
        if may_share and is_usable and self.grid.shape == (1, 1) and operand.flags.f_contiguous:
            return Matrix(self.grid, operand.shape, (DEFAULT_BLOCK, DEFAULT_BLOCK), borrowed(operand))
        return Matrix._distributed(name, operand, self.dtype, DEFAULT_BLOCK, self.grid, lower)

    def square(self, name: str, overwrite: bool, lower: bool | None = None) -> Matrix:
        """Like `matrix`, for a square operand that the call destroys. Even an array in C's order then needs no copy."""
        operand = self.given[name]
        if overwrite and isinstance(operand, np.ndarray) and self.grid.shape == (1, 1):
            is_usable = operand.dtype == self.dtype and operand.flags.carray
            if is_usable and self._is_alone(name) and np.isfinite(operand.sum()):
                self.given[name] = _in_fortran_order(operand)
        return self.matrix(name, overwrite, lower=lower)

    def result(self, matrix: Matrix, *, like: str | None = None) -> Any:
        """Returns a result as a `Matrix` if any operand was one, and else as an array.

        The result is a vector if the operand that `like` names is.
        """
        if like is not None and len(self.shape(like)) == 1:
            return matrix.gather()[:, 0]
        if self.is_distributed:
            return matrix
        return matrix.local if self.grid.shape == (1, 1) else matrix.gather()


def _overlap(x: Matrix | Array, y: Matrix | Array) -> bool:
    first, second = (each.local if isinstance(each, Matrix) else each for each in (x, y))
    are_arrays = isinstance(first, np.ndarray) and isinstance(second, np.ndarray)
    return first is second or (are_arrays and np.may_share_memory(first, second))


def _in_fortran_order(array: Array) -> Array:
    """Transposes the memory of a square array in C's order, and returns a view that has the original elements."""
    cuts = [slice(start, start + TRANSPOSED_SQUARE) for start in range(0, len(array), TRANSPOSED_SQUARE)]
    for index, rows in enumerate(cuts):
        for cols in cuts[: index + 1]:
            below, above = array[rows, cols].copy(), array[cols, rows].copy()
            array[rows, cols], array[cols, rows] = above.T, below.T
    return array.T


def require_one_of(name: str, value: object, *choices: object) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}")
