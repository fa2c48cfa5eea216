"""Matrices that are distributed over a process grid."""

from __future__ import annotations

import ctypes
import operator
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._grid import Communicator, Grid, blocks_of, grid_for
from ._native import ELEMENTS, LARGEST_INT, Array, Descriptor, Factor, Range, element_for, triangle
from ._storage import Storage, allocated, borrowed, is_on_gpu

Ranks = Communicator | Grid | None
Block = int | tuple[int, int]
Indices = Sequence[int] | None
Interval = Sequence[float] | None


class Matrix:
    """A matrix in ScaLAPACK's block-cyclic layout. Make one with `from_function`, `from_local` or `load`.

    No method modifies the matrix. A result has the same grid and block size as the matrix, and is on the GPU if the
    matrix is.
    """

    # Stops NumPy from treating a Matrix as a scalar.
    __array_ufunc__ = None

    def __init__(self, grid: Grid, shape: tuple[int, int], block: tuple[int, int], storage: Storage):
        self._grid = grid
        self._shape = shape
        self._block = block
        self._storage = storage

    # These properties are read-only, because they describe the local array's memory to the library.
    @property
    def grid(self) -> Grid:
        """The grid over which the matrix is distributed."""
        return self._grid

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns of the whole matrix."""
        return self._shape

    @property
    def block(self) -> tuple[int, int]:
        """The numbers of rows and columns of a block."""
        return self._block

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the matrix's elements."""
        return self._storage.dtype

    def __repr__(self) -> str:
        return f"Matrix(shape={self.shape}, dtype={self.dtype}, block={self.block}, grid={self.grid})"

    @classmethod
    def from_function(
        cls,
        function: Callable[[Array, Array], ArrayLike],
        shape: tuple[int, int],
        *,
        dtype: DTypeLike | None = None,
        block: Block = 64,
        comm: Ranks = None,
    ) -> Matrix:
        """Makes a matrix whose elements are `function(i, j)`.

        Each rank calls `function` once. `i` is a column vector of the rank's global row indices, and `j` is a row
        vector of its global column indices.
        """
        grid = grid_for(comm)
        with grid._together() as facts:
            shape, block = _layout(shape, block)
            rows, cols = grid.indices(shape, block)
            # Some functions reject empty arrays. A rank that owns no rows or no columns therefore passes index 0, only
            # to learn the result's dtype.
            i, j = (
                own if own.size or not size else np.zeros(1, int) for own, size in zip((rows, cols), shape, strict=True)
            )
            values = np.broadcast_to(function(i[:, None], j[None, :]), (i.size, j.size))[: rows.size, : cols.size]
            local = values.astype(element_for(values.dtype if dtype is None else dtype), "F", "same_kind")
            facts += shape, block, local.dtype
        return cls(grid, shape, block, borrowed(local))

    @classmethod
    def from_local(cls, local: Any, shape: tuple[int, int], *, block: Block = 64, comm: Ranks = None) -> Matrix:
        """Makes a matrix from each rank's local array, without copying it.

        The array must be in Fortran order. It may be a NumPy array, or a GPU array that supports DLPack.
        """
        grid = grid_for(comm)
        with grid._together() as facts:
            shape, block = _layout(shape, block)
            storage = borrowed(local)
            own = tuple(indices.size for indices in grid.indices(shape, block))
            if storage.shape != own:
                raise ValueError(f"the local array has the shape {storage.shape}, but this rank owns {own}")
            facts += shape, block, storage.dtype, storage.is_on_gpu
        grid = grid_for(comm, is_on_gpu(local))
        if storage.is_on_gpu and not grid.gpu:
            raise ValueError("the local array is on a GPU, so the grid must be made with gpu=True")
        return cls(grid, shape, block, storage)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, block: Block = 64, comm: Ranks = None) -> Matrix:
        """Reads a .npy file in parallel. All ranks must see the file. A one-dimensional array becomes a column."""
        grid = grid_for(comm)
        with grid._together() as facts:
            name = _encoded(path)
            header = np.lib.format.open_memmap(path, mode="r")  # type: ignore[no-untyped-call, unused-ignore]
            shape, block = _layout((*header.shape, 1) if header.ndim == 1 else header.shape, block)
            dtype = element_for(header.dtype)
            facts += name, shape, block, dtype
        matrix = _empty(grid, shape, block, dtype, False)
        grid._call("slate_python_load", name, matrix._descriptor)
        return matrix

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .npy file in parallel. If the write fails, any existing file at `path` is left unchanged."""
        with self.grid._together():
            name = _encoded(path)
        self.grid._call("slate_python_save", name, self._descriptor)

    @property
    def local(self) -> Any:
        """This rank's local array. `grid.indices` gives the global indices of its rows and columns. Not collective."""
        return self._storage.array

    def gather(self) -> Array:
        """Returns the whole matrix as a NumPy array on every rank."""
        with self.grid._together():
            whole = np.empty(self.shape, self.dtype, order="F")
        self.grid._call("slate_python_gather", self._descriptor, whole.ctypes)
        return whole

    @property
    def T(self) -> Matrix:
        """A copy of the transpose."""
        return self._copy(b"T")

    @property
    def H(self) -> Matrix:
        """A copy of the conjugate transpose."""
        return self._copy(b"C")

    def __matmul__(self, other: Matrix) -> Matrix:
        a, b = self._with_common_dtype(other)
        c = a._like((a.shape[0], b.shape[1]))
        plain = ctypes.c_char(b"N")
        self.grid._call("slate_gemm", plain, plain, Factor(1), a._descriptor, b._descriptor, Factor(0), c._descriptor)
        return c

    @overload
    def eigh(
        self,
        b: Matrix | None = None,
        *,
        subset_by_index: Indices = None,
        subset_by_value: Interval = None,
        eigvals_only: Literal[False] = False,
        lower: bool = True,
    ) -> tuple[Array, Matrix]: ...
    @overload
    def eigh(
        self,
        b: Matrix | None = None,
        *,
        subset_by_index: Indices = None,
        subset_by_value: Interval = None,
        eigvals_only: Literal[True],
        lower: bool = True,
    ) -> Array: ...
    def eigh(
        self,
        b: Matrix | None = None,
        *,
        subset_by_index: Indices = None,
        subset_by_value: Interval = None,
        eigvals_only: bool = False,
        lower: bool = True,
    ) -> Array | tuple[Array, Matrix]:
        """Solves an eigenproblem like `slate_linalg.eigh`, but returns the eigenvectors as a distributed `Matrix`.

        Every rank gets all the computed eigenvalues.
        """
        a, metric = self._with_common_dtype(self if b is None else b)
        return eigenpairs(
            a._copy(), None if b is None else metric._copy(), (subset_by_index, subset_by_value), eigvals_only, lower
        )

    def cholesky(self, *, lower: bool = True) -> Matrix:
        """Returns the Cholesky factor L with `A = L @ L.H`, reading only the lower triangle.

        With `lower=False`, reads only the upper triangle, and returns U with `A = U.H @ U`.
        """
        factor = self._copy()
        self.grid._call("slate_python_cholesky", triangle(lower), factor._descriptor)
        return factor

    def solve(self, b: Matrix, *, check_singular: bool = True) -> Matrix:
        """Returns X with `A @ X = B`, by LU factorization with scaled rows and columns.

        Raises `ValueError` for NaN or Inf, and `LinAlgError` if the scaled A is singular to working precision.
        `check_singular=False` skips the scaling and the condition estimate, so `LinAlgError` is then raised only for a
        pivot that is exactly zero.
        """
        with self.grid._together() as facts:
            facts.append(bool(check_singular))
        a, x = (matrix._copy() for matrix in self._with_common_dtype(b))
        if a.shape[0] != a.shape[1] or a.shape[0] != x.shape[0]:
            raise ValueError(f"A must be square and have the rows of B, but their shapes are {a.shape} and {x.shape}")
        self.grid._call("slate_python_solve", a._descriptor, x._descriptor, bool(check_singular))
        return x

    @overload
    def svd(self, *, compute_uv: Literal[True] = True) -> tuple[Matrix, Array, Matrix]: ...
    @overload
    def svd(self, *, compute_uv: Literal[False]) -> Array: ...
    def svd(self, *, compute_uv: bool = True) -> Array | tuple[Matrix, Array, Matrix]:
        """Returns U, the singular values in descending order, and Vh, like NumPy's `svd` with `full_matrices=False`.

        With `compute_uv=False`, returns only the singular values.
        """
        with self.grid._together() as facts:
            facts.append(bool(compute_uv))
        m, n = self.shape
        a = self._copy()
        values = np.empty(min(m, n))
        factors = [self._like(shape) for shape in [(m, values.size), (values.size, n)] if compute_uv]
        self.grid._call(
            "slate_gesvd", a._descriptor, values.ctypes, *([each._descriptor for each in factors] or [None, None])
        )
        values = values.astype(np.finfo(self.dtype).dtype)
        return (factors[0], values, factors[1]) if factors else values

    @property
    def _descriptor(self) -> object:
        storage = self._storage
        element = ELEMENTS.index(self.dtype) + 1
        return ctypes.byref(
            Descriptor(storage.address, element, storage.is_on_gpu, *self.shape, *self.block, 0, 0, storage.lld)
        )

    def _like(self, shape: tuple[int, int]) -> Matrix:
        return _empty(self.grid, shape, self.block, self.dtype, self._storage.is_on_gpu)

    def _copy(self, trans: bytes = b"N") -> Matrix:
        copy = self._like(self.shape if trans == b"N" else (self.shape[1], self.shape[0]))
        self.grid._call("slate_python_copy", ctypes.c_char(trans), self._descriptor, copy._descriptor)
        return copy

    def _with_common_dtype(self, other: Matrix) -> tuple[Matrix, Matrix]:
        """Returns this matrix and `other`, converted to a common dtype. Both must be on the same grid."""
        with self.grid._together() as facts:
            if not isinstance(other, Matrix):
                raise TypeError(f"the other operand must be a Matrix, not {type(other).__name__}")
            if other.grid is not self.grid:
                raise ValueError("the matrices are on different grids; make both with the same comm")
            dtype = element_for(self.dtype, other.dtype)
            pair = self._converted(dtype), other._converted(dtype)
            facts += dtype, self.shape, other.shape, other is self
        return pair

    def _converted(self, dtype: np.dtype[Any]) -> Matrix:
        if dtype == self.dtype:
            return self
        if self._storage.is_on_gpu:
            raise TypeError(f"a matrix on a GPU is not converted, here from {self.dtype} to {dtype}")
        return Matrix(self.grid, self.shape, self.block, borrowed(self.local.astype(dtype, order="F")))


def _layout(shape: tuple[int, ...], block: Block) -> tuple[tuple[int, int], tuple[int, int]]:
    sizes = tuple(map(operator.index, shape))
    if len(sizes) != 2 or not all(0 <= size <= LARGEST_INT for size in sizes + blocks_of(block)):
        raise ValueError(f"a matrix cannot have the shape {shape} and blocks of {block}")
    return (sizes[0], sizes[1]), blocks_of(block)


def _encoded(path: str | os.PathLike[str]) -> bytes:
    name = os.fsencode(path)
    if b"\0" in name:
        raise ValueError("the path has a null byte")
    return name


def _empty(grid: Grid, shape: tuple[int, int], block: tuple[int, int], dtype: np.dtype[Any], on_gpu: bool) -> Matrix:
    rows, cols = grid.indices(shape, block)
    return Matrix(grid, shape, block, allocated(grid, (rows.size, cols.size), dtype, on_gpu))


def _range(n: int, by_index: Indices, by_value: Interval) -> Range:
    if by_index is not None and by_value is not None:
        raise ValueError("give subset_by_index or subset_by_value, not both")
    if by_index is not None:
        first, last = map(int, by_index)
        if not 0 <= first <= last < n:
            raise ValueError(f"subset_by_index is [{first}, {last}], but must ascend within [0, {n - 1}]")
        return Range(b"I", first + 1, last + 1)
    if by_value is not None:
        above, up_to = map(float, by_value)
        if not above < up_to:
            raise ValueError(f"subset_by_value is ({above}, {up_to}], but must ascend")
        return Range(b"V", 1, n, above, up_to)
    return Range(b"A", 1, n)


def eigenpairs(
    a: Matrix, b: Matrix | None, subsets: tuple[Indices, Interval], eigvals_only: bool, lower: bool
) -> Array | tuple[Array, Matrix]:
    """Solves an eigenproblem like `Matrix.eigh`, but overwrites `a` and `b` instead of copying them."""
    n = a.shape[0]
    with a.grid._together() as facts:
        which = _range(n, *subsets)
        uplo = triangle(lower)
        facts.append(bool(eigvals_only))
    values = np.empty(n)
    found = ctypes.c_int()
    z = None if eigvals_only else a._like((n, which.iu - which.il + 1))
    results = values.ctypes, None if z is None else z._descriptor, ctypes.byref(which), ctypes.byref(found)
    if b is None:
        a.grid._call("slate_heev", uplo, a._descriptor, *results)
    else:
        a.grid._call("slate_hegv", 1, uplo, a._descriptor, b._descriptor, *results)
    values = values[: found.value].astype(np.finfo(a.dtype).dtype)
    if z is None:
        return values
    # The leading columns of each local array are that rank's part of the matrix's leading columns, so the same storage
    # also describes the narrower matrix.
    return values, z if found.value == z.shape[1] else Matrix(z.grid, (n, found.value), z.block, z._storage)._copy()
