"""Matrices that are distributed over a process grid."""

from __future__ import annotations

import ctypes
import operator
import os
import zlib
from collections.abc import Callable
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _indexing, _solvers
from ._agreement import require_alike
from ._arithmetic import elementwise, product
from ._grid import Communicator, Grid, blocks_of, grid_for
from ._interrupts import collective
from ._native import ELEMENTS, LARGEST_INT, Array, Descriptor, Factor, element_for, narrowed
from ._solvers import Eigenproblem, Indices, Interval
from ._storage import Device, Storage, allocated, borrowed, is_on_gpu

Ranks = Communicator | Grid | None
Block = int | tuple[int, int]

DEFAULT_BLOCK = 64


def _operator(ufunc: np.ufunc, **how: bool) -> Callable[[Matrix, Any], Matrix]:
    return lambda self, other: elementwise(ufunc, self, other, **how)


class Matrix:
    """A matrix in ScaLAPACK's block-cyclic layout, with NumPy's operators.

    Only the in-place operators and the assignment to a slice modify the matrix. A result has the same grid and block
    size as the matrix, and is on the GPU if the matrix is.
    """

    # Makes an array's operators leave a Matrix to the reflected operators here, instead of gathering it.
    __array_ufunc__ = None

    ndim = 2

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
    @collective
    def from_function(
        cls,
        function: Callable[[Array, Array], ArrayLike],
        shape: tuple[int, int],
        *,
        dtype: DTypeLike | None = None,
        block: Block = DEFAULT_BLOCK,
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
    @collective
    def from_array(
        cls, array: ArrayLike, *, dtype: DTypeLike | None = None, block: Block = DEFAULT_BLOCK, comm: Ranks = None
    ) -> Matrix:
        """Copies an array that every rank has. Raises `ValueError` if the arrays differ by more than rounding."""
        grid = grid_for(comm)
        with grid._together():
            whole = dense(array)
            element = element_for(whole.dtype if dtype is None else dtype)
        return cls._distributed("the array", whole, element, block, grid, None)

    @classmethod
    def _distributed(
        cls, name: str, whole: Array, dtype: np.dtype[Any], block: Block, grid: Grid, lower: bool | None
    ) -> Matrix:
        """Copies an array that every rank has. Only a triangle must agree between ranks, unless `lower` is None."""
        with grid._together() as facts:
            shape, block = _layout(whole.shape, block)
            rows, cols = grid.indices(shape, block)
            is_all = grid.shape == (1, 1)
            local = (whole if is_all else whole[np.ix_(rows, cols)]).astype(dtype, "F", "same_kind")
            facts += shape, block, dtype
        matrix = cls(grid, shape, block, borrowed(local))
        require_alike(name, whole, matrix, lower)
        return matrix

    @classmethod
    def zeros(
        cls, shape: tuple[int, int], dtype: DTypeLike = float, *, block: Block = DEFAULT_BLOCK, comm: Ranks = None
    ) -> Matrix:
        """Makes a matrix of zeros."""
        return cls.from_function(lambda i, j: False, shape, dtype=dtype, block=block, comm=comm)

    @classmethod
    def eye(
        cls,
        N: int,
        M: int | None = None,
        k: int = 0,
        dtype: DTypeLike = float,
        *,
        block: Block = DEFAULT_BLOCK,
        comm: Ranks = None,
    ) -> Matrix:
        """Makes a matrix with ones on the diagonal `k`, and zeros elsewhere, as `numpy.eye` does."""
        return cls.from_function(
            lambda i, j: i + k == j, (N, N if M is None else M), dtype=dtype, block=block, comm=comm
        )

    @classmethod
    @collective
    def from_local(
        cls, local: Any, shape: tuple[int, int], *, block: Block = DEFAULT_BLOCK, comm: Ranks = None
    ) -> Matrix:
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
    @collective
    def load(cls, path: str | os.PathLike[str], *, block: Block = DEFAULT_BLOCK, comm: Ranks = None) -> Matrix:
        """Reads a .npy file in parallel. All ranks must see the file. A one-dimensional array becomes a column."""
        grid = grid_for(comm)
        with grid._together() as facts:
            name = _encoded(path)
            header = np.lib.format.open_memmap(path, mode="r")  # type: ignore[no-untyped-call, unused-ignore]
            shape, block = _layout((*header.shape, 1) if header.ndim == 1 else header.shape, block)
            dtype = element_for(header.dtype)
            facts += name, shape, block, dtype
        matrix = _empty(grid, shape, block, dtype, None)
        grid._call("slate_read_npy", name, matrix._descriptor)
        return matrix

    @collective
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .npy file in parallel. If the write fails, any existing file at `path` is left unchanged."""
        with self.grid._together():
            name = _encoded(path)
        self.grid._call("slate_write_npy", name, self._descriptor)

    @property
    def local(self) -> Any:
        """This rank's local array. `grid.indices` gives the global indices of its rows and columns. Not collective."""
        return self._storage.array

    @collective
    def gather(self) -> Array:
        """Returns the whole matrix as a NumPy array on every rank."""
        with self.grid._together():
            whole = np.empty(self.shape, self.dtype, order="F")
        self.grid._call("slate_python_gather", self._descriptor, whole.ctypes)
        return whole

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """Gathers the matrix, so every rank must call `numpy.asarray`."""
        if copy is False:
            raise ValueError("a Matrix cannot become an array without a copy")
        return np.asarray(self.gather(), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        """A matrix is true even if it has no rows."""
        return True

    @collective
    def copy(self) -> Matrix:
        """Returns a copy."""
        return self._copy_to(self._like(self.shape))

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Matrix:
        return self.copy()

    @collective
    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Matrix:
        """Returns a copy with another element type. With `copy=False`, returns this matrix if it has that type."""
        with self.grid._together() as facts:
            element = np.dtype(dtype)
            if element not in ELEMENTS:
                raise TypeError(f"a Matrix cannot hold {element}, but only {', '.join(map(str, ELEMENTS))}")
            facts += element, bool(copy)
        if element == self.dtype:
            return self.copy() if copy else self
        return self._mapped(lambda local: local.astype(element, "F"))

    @property
    @collective
    def T(self) -> Matrix:
        """A copy of the transpose."""
        return self._copy_to(self._like((self.shape[1], self.shape[0])), b"T")

    @property
    @collective
    def H(self) -> Matrix:
        """A copy of the conjugate transpose."""
        return self._copy_to(self._like((self.shape[1], self.shape[0])), b"C")

    @collective
    def conj(self) -> Matrix:
        """Returns the complex conjugate."""
        return self.H.T if self._storage.is_on_gpu else self._mapped(np.conjugate)

    conjugate = conj

    @property
    @collective
    def real(self) -> Matrix:
        """A copy of the real part."""
        return self._mapped(lambda local: local.real.copy("F"))

    @property
    @collective
    def imag(self) -> Matrix:
        """A copy of the imaginary part."""
        return self._mapped(lambda local: local.imag.copy("F"))

    @collective
    def diagonal(self, offset: int = 0) -> Array:
        """Returns a diagonal as an array, on every rank. A positive `offset` selects one above the main diagonal."""
        with self.grid._together() as facts:
            facts.append(operator.index(offset))
        if offset != 0:
            part: Matrix = self[max(0, -offset) :, max(0, offset) :]
            return part.diagonal()
        return self._vector("slate_diagonal", min(self.shape))

    def trace(self, offset: int = 0) -> Any:
        """Returns the sum of a diagonal, on every rank."""
        return self.diagonal(offset).sum()

    @collective
    def sum(self, axis: int | None = None, *, out: None = None) -> Any:
        """Returns the sum of all elements, or an array of the sums along `axis`, on every rank."""
        with self.grid._together() as facts:
            if out is not None:
                raise NotImplementedError("the sum of a Matrix cannot be written to out")
            if axis not in (None, 0, 1, -1, -2):
                raise ValueError(f"a Matrix has no axis {axis!r}")
            facts.append(axis)
        if axis in (0, -2):
            return np.ones(self.shape[0], self.dtype) @ self
        sums = self._vector("slate_row_sums", self.shape[0])
        return sums.sum() if axis is None else sums

    def __getitem__(self, key: Any) -> Any:
        """Returns a copy of the selected elements: a `Matrix` for two slices, an array for one, and else a scalar."""
        return _indexing.read(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        _indexing.write(self, key, value)

    __add__ = _operator(np.add)
    __sub__ = _operator(np.subtract)
    __mul__ = _operator(np.multiply)
    __truediv__ = _operator(np.true_divide)
    __pow__ = _operator(np.power)
    __radd__ = _operator(np.add, reflected=True)
    __rsub__ = _operator(np.subtract, reflected=True)
    __rmul__ = _operator(np.multiply, reflected=True)
    __rtruediv__ = _operator(np.true_divide, reflected=True)
    __rpow__ = _operator(np.power, reflected=True)
    __iadd__ = _operator(np.add, in_place=True)
    __isub__ = _operator(np.subtract, in_place=True)
    __imul__ = _operator(np.multiply, in_place=True)
    __itruediv__ = _operator(np.true_divide, in_place=True)
    __ipow__ = _operator(np.power, in_place=True)
    __pos__ = copy

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Matrix | np.ndarray) or np.isscalar(other):
            raise TypeError("a Matrix has no elementwise comparison; use norm(a - b), or compare np.asarray(a)")
        return NotImplemented

    __hash__ = object.__hash__

    def __neg__(self) -> Matrix:
        return self * -1

    @collective
    def __abs__(self) -> Matrix:
        return self._mapped(np.abs)

    @overload
    def __matmul__(self, other: Matrix) -> Matrix: ...
    @overload
    def __matmul__(self, other: Any) -> Any: ...
    def __matmul__(self, other: Any) -> Any:
        """Returns the product. It is an array if `other` is a vector, and otherwise a `Matrix`."""
        return product(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return product(self, other, reflected=True)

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
    @collective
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
        a, metric = (self.copy(), None) if b is None else self._copies_with(b)
        problem = Eigenproblem(
            self.grid,
            len(a),
            lower=lower,
            eigvals_only=eigvals_only,
            subset_by_index=subset_by_index,
            subset_by_value=subset_by_value,
        )
        values, z = problem.solve(a, metric)
        return values if z is None else (values, z)

    @collective
    def cholesky(self, *, lower: bool = True) -> Matrix:
        """Returns the Cholesky factor L with `A = L @ L.H`, reading only the lower triangle.

        With `lower=False`, reads only the upper triangle, and returns U with `A = U.H @ U`.
        """
        return _solvers.cholesky(self.copy(), lower)

    @collective
    def solve(self, b: Matrix, *, check_singular: bool = True) -> Matrix:
        """Returns X with `A @ X = B`, by LU factorization with scaled rows and columns.

        Raises `ValueError` for NaN or Inf, and `LinAlgError` if the scaled A is singular to working precision.
        `check_singular=False` skips the scaling and the condition estimate, so `LinAlgError` is then raised only for a
        pivot that is exactly zero.
        """
        with self.grid._together() as facts:
            facts.append(bool(check_singular))
        a, x = self._copies_with(b)
        if a.shape[0] != a.shape[1] or a.shape[0] != x.shape[0]:
            raise ValueError(f"A must be square and have the rows of B, but their shapes are {a.shape} and {x.shape}")
        rcond = _solvers.solve(a, x, check_singular)
        if _solvers.is_singular(a, rcond):
            raise np.linalg.LinAlgError(
                "solve: the matrix is singular to working precision: with its rows and columns scaled, its reciprocal "
                f"condition number is {rcond:.1e}; pass check_singular=False to solve all the same"
            )
        return x

    @overload
    def svd(self, *, compute_uv: Literal[True] = True) -> tuple[Matrix, Array, Matrix]: ...
    @overload
    def svd(self, *, compute_uv: Literal[False]) -> Array: ...
    @collective
    def svd(self, *, compute_uv: bool = True) -> Array | tuple[Matrix, Array, Matrix]:
        """Returns U, the singular values in descending order, and Vh, like NumPy's `svd` with `full_matrices=False`.

        With `compute_uv=False`, returns only the singular values.
        """
        values, factors = _solvers.svd(self.copy(), compute_uv)
        return (factors[0], values, factors[1]) if factors else values

    @property
    def _descriptor(self) -> object:
        storage = self._storage
        element = ELEMENTS.index(self.dtype) + 1
        return ctypes.byref(
            Descriptor(storage.address, element, storage.is_on_gpu, *self.shape, *self.block, 0, 0, storage.lld)
        )

    def _like(self, shape: tuple[int, int], dtype: np.dtype[Any] | None = None) -> Matrix:
        """Returns an uninitialized matrix that lies where this one does."""
        return _empty(self.grid, shape, self.block, self.dtype if dtype is None else dtype, self._storage.device)

    def _copy_to(self, other: Matrix, trans: bytes = b"N") -> Matrix:
        self.grid._call("slate_add", trans, Factor(1), self._descriptor, Factor(0), other._descriptor)
        return other

    def _moved(self, block: tuple[int, int], device: Device | None) -> Matrix:
        """Returns this matrix with these blocks on this device, and copies it only if needed."""
        if (block, device is not None) == (self.block, self._storage.is_on_gpu):
            return self
        return self._copy_to(_empty(self.grid, self.shape, block, self.dtype, device))

    def _on_host(self, block: tuple[int, int] | None = None) -> Matrix:
        return self._moved(block or self.block, None)

    def _placed_like(self, model: Matrix) -> Matrix:
        return self._moved(model.block, model._storage.device)

    def _mapped(self, function: Callable[[Array], Array]) -> Matrix:
        """Applies an elementwise `function` of NumPy's, which must return a new array, to each rank's part."""
        host = self._on_host()
        with self.grid._together():
            storage = borrowed(np.asfortranarray(function(host.local)))
        return Matrix(self.grid, self.shape, self.block, storage)._placed_like(self)

    def _vector(self, function: str, length: int) -> Array:
        values = np.empty(length, np.complex128)
        self.grid._call(function, self._descriptor, values.ctypes)
        return narrowed(values, self.dtype)

    def _require_alike(self, name: str, value: Any) -> None:
        """Raises `ValueError` on all ranks if their scalars or arrays differ by more than rounding."""
        array = np.atleast_2d(value)
        if self.grid.shape != (1, 1) and not self.grid._is_same_on_all(zlib.crc32(array.tobytes())):
            self._distributed(name, array, element_for(array.dtype), self.block, self.grid, None)

    def _require_writable(self) -> None:
        if not self._storage.is_writable:
            raise ValueError("the matrix's local array is read-only")

    def _require_same_grid(self, other: Matrix) -> None:
        if other.grid is not self.grid:
            raise ValueError("the matrices are on different grids; make both with the same comm")

    def _copies_with(self, other: Matrix) -> tuple[Matrix, Matrix]:
        """Returns copies of this matrix and of `other`, in a common dtype."""
        with self.grid._together() as facts:
            if not isinstance(other, Matrix):
                raise TypeError(f"the other operand must be a Matrix, not {type(other).__name__}")
            self._require_same_grid(other)
            dtype = element_for(self.dtype, other.dtype)
            facts += dtype, self.shape, other.shape
        return self.astype(dtype), other.astype(dtype)


def dense(array: Any) -> Array:
    if hasattr(array, "toarray"):
        raise TypeError("a sparse matrix cannot be used; pass its toarray()")
    return np.asarray(array)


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


def _empty(
    grid: Grid, shape: tuple[int, int], block: tuple[int, int], dtype: np.dtype[Any], device: Device | None
) -> Matrix:
    rows, cols = grid.indices(shape, block)
    return Matrix(grid, shape, block, allocated(grid, (rows.size, cols.size), dtype, device))
