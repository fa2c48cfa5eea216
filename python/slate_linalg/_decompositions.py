"""The QR, singular value and polar decompositions, and what is computed from them, with SciPy's interface."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _solvers
from ._interrupts import collective
from ._matrix import Matrix, Ranks
from ._native import Array
from ._operands import Operands, require_one_of

NORMS = {None: b"F", "fro": b"F", "f": b"F", 1: b"1", np.inf: b"I"}
OF_SINGULAR_VALUES: dict[Any, Callable[[Array], Any]] = {2: partial(np.max, initial=0), -2: np.min, "nuc": np.sum}


@collective
def qr(
    a: ArrayLike,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
    *,
    comm: Ranks = None,
) -> Any:
    """Returns Q and R, as `scipy.linalg.qr` does. The mode "r" gives a tuple that holds only R."""
    operands = Operands(comm, (mode, bool(pivoting), bool(check_finite)), a=a)
    require_one_of("mode", mode, "full", "qr", "r", "economic", "raw")
    if pivoting or mode == "raw":
        raise NotImplementedError("qr supports neither pivoting=True nor mode='raw'")
    r = operands.matrix("a", overwrite_a)
    if check_finite:
        _solvers.require_finite("a", r)
    m, n = r.shape
    q = _solvers.explicit_q(r, {"economic": min(m, n), "r": 0}.get(mode, m))
    r.grid._call("slate_fill_other_triangle", b"T", b"U", r._descriptor)
    upper = operands.result(r[:n] if mode == "economic" and m > n else r)
    return (upper,) if mode == "r" else (operands.result(q), upper)


@collective
def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
    *,
    comm: Ranks = None,
) -> Any:
    """Returns U, the singular values and Vh, as `scipy.linalg.svd` does. Both drivers select the same method."""
    operands = Operands(comm, (bool(full_matrices), lapack_driver), a=a)
    require_one_of("lapack_driver", lapack_driver, "gesdd", "gesvd")
    values, factors = _solvers.svd(operands.matrix("a", overwrite_a), compute_uv)
    if not factors:
        return values
    u, vh = factors
    if full_matrices and u.shape[1] < u.shape[0]:
        u = _completed(u)
    if full_matrices and vh.shape[0] < vh.shape[1]:
        vh = _completed(vh.H).H
    return operands.result(u), values, operands.result(vh)


def _completed(columns: Matrix) -> Matrix:
    """Returns a unitary matrix that starts with these orthonormal `columns`."""
    q = _solvers.explicit_q(columns.copy(), len(columns))
    q[:, : columns.shape[1]] = columns
    return q


def svdvals(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True, *, comm: Ranks = None) -> Array:
    """Returns the singular values in descending order, as an array on every rank."""
    values: Array = svd(a, compute_uv=False, overwrite_a=overwrite_a, comm=comm)
    return values


@collective
def polar(a: ArrayLike, side: str = "right", *, comm: Ranks = None) -> tuple[Any, Any]:
    """Returns U and P with `a = U @ P`, or `a = P @ U` for the left side, as `scipy.linalg.polar` does."""
    operands = Operands(comm, side, a=a)
    require_one_of("side", side, "right", "left")
    u = operands.matrix("a", False)
    order = u.shape[1 if side == "right" else 0]
    p = u._like((order, order))
    u.grid._call("slate_polar", b"R" if side == "right" else b"L", u._descriptor, p._descriptor)
    return operands.result(u), operands.result(p)


@collective
def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    cond: float | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
    *,
    comm: Ranks = None,
) -> tuple[Any, Any, int, Array | None]:
    """Returns the least-squares solution, the residues, the rank and the singular values, as SciPy's `lstsq` does.

    Every driver selects the singular value decomposition. Values up to `cond` times the largest count as zero. By
    default `cond` is the precision times the larger dimension, as in NumPy.
    """
    operands = Operands(comm, (cond, lapack_driver), a=a, b=b)
    require_one_of("lapack_driver", lapack_driver, None, "gelsd", "gelsy", "gelss")
    of_a, of_b = operands.shape("a"), operands.shape("b")
    if len(of_a) != 2 or of_b[:1] != of_a[:1]:
        raise ValueError(f"b must have the rows of the matrix a, but their shapes are {of_b} and {of_a}")
    given = operands.matrix("b", True, is_column=True)
    _solvers.require_finite("b", given)
    values, (u, vh) = _solvers.svd(operands.matrix("a", overwrite_a), True)
    least = values.max(initial=0) * (np.finfo(values.dtype).eps * max(of_a) if cond is None or cond < 0 else cond)
    rank = int(np.count_nonzero(values > least))
    m, n = len(u), vh.shape[1]

    u = u[:, :rank]
    coefficients = u.H @ given
    x = vh[:rank].H @ (coefficients / values[:rank, None])
    residues: Any = np.empty(0, values.dtype)
    if m > n == rank and lapack_driver != "gelsy":
        residues = (abs(given - u @ coefficients) ** 2).sum(axis=0).reshape(of_b[1:])[()]
    return operands.result(x, like="b"), residues, rank, None if lapack_driver == "gelsy" else values


@collective
def norm(
    a: ArrayLike,
    ord: Any = None,
    axis: Any = None,
    keepdims: bool = False,
    check_finite: bool = True,
    *,
    comm: Ranks = None,
) -> Any:
    """Returns a norm on every rank, as `scipy.linalg.norm` does.

    For an array, only the norms that need singular values are collective. Each rank computes the others alone.
    """
    if not isinstance(a, Matrix):
        array = np.asarray_chkfinite(a) if check_finite else np.asarray(a)
        if array.ndim == 1 and ord in (None, 2) and 0 < (largest := abs(array).max(initial=0)) < np.inf:
            return largest * np.linalg.norm(array / largest, ord, axis, keepdims)
        if array.ndim != 2 or axis is not None or ord not in OF_SINGULAR_VALUES:
            return np.linalg.norm(array, ord, axis, keepdims)
        result = OF_SINGULAR_VALUES[ord](svdvals(array, comm=comm))
        return result.reshape(1, 1) if keepdims else result

    Operands(comm, (ord, axis, bool(check_finite)), a=a)
    if check_finite:
        _solvers.require_finite("a", a)
    if axis in ((1, 0), (-1, -2)):
        return norm(a.T, ord, None, keepdims, False)
    if axis in (None, (0, 1), (-2, -1)):
        require_one_of("ord", ord, *NORMS, *OF_SINGULAR_VALUES, -1, -np.inf)
        result = _of_matrix(a, ord)
        return result.reshape(1, 1) if keepdims else result
    if axis not in (0, 1, -1, -2) or ord not in (None, 1, 2):
        raise NotImplementedError("along one axis of a Matrix, only ord=1 and ord=2 are supported")
    sums = abs(a).sum(axis)
    if ord != 1:
        # Scaling each row or column by its own sum keeps its squares in range.
        scales = np.where((sums > 0) & (sums < np.inf), sums, 1)
        sums = scales * np.sqrt(((abs(a) / np.expand_dims(scales, axis)) ** 2).sum(axis))
    return np.expand_dims(sums, axis) if keepdims else sums


def _of_matrix(a: Matrix, ord: Any) -> Any:
    if ord in NORMS:
        return np.finfo(a.dtype).dtype.type(_solvers.norm(a, NORMS[ord]))
    if ord in OF_SINGULAR_VALUES:
        return OF_SINGULAR_VALUES[ord](svdvals(a))
    return abs(a).sum(0 if ord == -1 else 1).min()
