"""Linear systems, with SciPy's interface."""

import ctypes
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _solvers
from ._interrupts import collective
from ._matrix import Matrix, Ranks
from ._native import Factor, triangle
from ._operands import Operands, require_one_of

# Each value of `assume_a`, and its short form.
STRUCTURES = {
    None: "gen",
    "general": "gen",
    "banded": "gen",
    "symmetric": "sym",
    "hermitian": "her",
    "positive definite": "pos",
    "upper triangular": "triangular",
    "lower triangular": "triangular",
} | {name: name for name in ("gen", "sym", "her", "pos", "diagonal", "tridiagonal")}

TRANSPOSITIONS = {0: b"N", 1: b"T", 2: b"C", "N": b"N", "T": b"T", "C": b"C"}


class LinAlgWarning(RuntimeWarning):
    """A matrix is singular to working precision, so the result may be inaccurate."""


@collective
def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
    *,
    comm: Ranks = None,
) -> Any:
    """Solves `a @ x = b`, as `scipy.linalg.solve` does.

    A positive definite `a` is solved by its Cholesky factorization, a triangular one by substitution, and any other by
    LU. Raises `LinAlgError` for a pivot of zero. Warns with `LinAlgWarning` if `a` is singular to working precision,
    unless it is triangular.
    """
    operands = Operands(comm, (bool(lower), assume_a, bool(transposed)), "a", a=a, b=b)
    require_one_of("assume_a", assume_a, *STRUCTURES)
    structure = STRUCTURES[assume_a]
    if structure in ("diagonal", "tridiagonal"):
        raise NotImplementedError(f"assume_a={assume_a!r} is not supported; leave it out")
    if structure == "triangular":
        is_lower = assume_a == "lower triangular"
        return solve_triangular(a, b, int(transposed), is_lower, False, overwrite_b, check_finite, comm=comm)
    if transposed and operands.dtype.kind == "c":
        raise NotImplementedError("transposed=True is not supported for complex matrices, as in SciPy")
    _require_system(operands)

    x = operands.matrix("b", overwrite_b, is_column=True)
    _solvers.require_finite("b", x)
    matrix = operands.square("a", overwrite_a, None if structure == "gen" else bool(lower))
    if structure == "pos":
        estimate = ctypes.c_double()
        arguments = triangle(lower), matrix._descriptor, x._descriptor, ctypes.byref(estimate)
        matrix.grid._call("slate_python_solve_definite", *arguments)
        rcond = estimate.value
    else:
        if structure != "gen":
            kind = b"H" if structure == "her" else b"S"
            matrix.grid._call("slate_fill_other_triangle", kind, triangle(lower), matrix._descriptor)
        rcond = _solvers.solve(matrix.T if transposed else matrix, x, True)
    _warn_if_singular(matrix, rcond)
    return operands.result(x, like="b")


@collective
def inv(
    a: ArrayLike,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
    comm: Ranks = None,
) -> Any:
    """Returns the inverse, as `scipy.linalg.inv` does. It raises and warns as `solve` does."""
    operands = Operands(comm, (assume_a, bool(lower)), "a", a=a)
    require_one_of("assume_a", assume_a, *STRUCTURES)
    is_lower = {"lower triangular": True, "upper triangular": False}.get(assume_a or "", bool(lower))
    matrix = operands.square("a", overwrite_a, None if STRUCTURES[assume_a] == "gen" else is_lower)
    identity = Matrix.eye(len(matrix), dtype=matrix.dtype, block=matrix.block, comm=matrix.grid)._placed_like(matrix)
    return operands.result(solve(matrix, identity, lower, True, True, check_finite, assume_a))


@collective
def cholesky(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True, *, comm: Ranks = None
) -> Any:
    """Returns the upper Cholesky factor, or the lower one, as `scipy.linalg.cholesky` does."""
    operands = Operands(comm, bool(lower), "a", a=a)
    return operands.result(_solvers.cholesky(operands.square("a", overwrite_a, bool(lower)), lower))


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True, *, comm: Ranks = None
) -> tuple[Any, bool]:
    """Returns the Cholesky factor and `lower`, for `cho_solve`."""
    return cholesky(a, lower, overwrite_a, check_finite, comm=comm), lower


@collective
def cho_solve(
    c_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    comm: Ranks = None,
) -> Any:
    """Solves `a @ x = b` from the Cholesky factor of `a`, as `scipy.linalg.cho_solve` does."""
    c, lower = c_and_lower
    operands = Operands(comm, (bool(lower), bool(check_finite)), "a", a=c, b=b)
    factor, x = _triangular_system(operands, lower, False, overwrite_b, check_finite)
    factor.grid._call("slate_potrs", triangle(lower), factor._descriptor, x._descriptor)
    return operands.result(x, like="b")


@collective
def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    comm: Ranks = None,
) -> Any:
    """Solves `a @ x = b` for a triangular `a`, as `scipy.linalg.solve_triangular` does."""
    operands = Operands(comm, (trans, bool(lower), bool(unit_diagonal), bool(check_finite)), "a", a=a, b=b)
    require_one_of("trans", trans, *TRANSPOSITIONS)
    matrix, x = _triangular_system(operands, lower, unit_diagonal, overwrite_b, check_finite)
    options = b"L", triangle(lower), TRANSPOSITIONS[trans], b"U" if unit_diagonal else b"N"
    matrix.grid._call("slate_trsm", *options, Factor(1), matrix._descriptor, x._descriptor)
    return operands.result(x, like="b")


def _triangular_system(
    operands: Operands, lower: bool, unit_diagonal: bool, overwrite_b: bool, check_finite: bool
) -> tuple[Matrix, Matrix]:
    """Returns the triangle, which is only read, and the right-hand sides. Raises for a zero on the diagonal."""
    _require_system(operands)
    matrix = operands.matrix("a", True, lower=bool(lower))
    x = operands.matrix("b", overwrite_b, is_column=True)
    if check_finite:
        _solvers.require_finite("a", matrix)
        _solvers.require_finite("b", x)
    if not unit_diagonal and (zeros := np.flatnonzero(matrix.diagonal() == 0)).size:
        raise np.linalg.LinAlgError(f"the matrix is singular: element {zeros[0]} of its diagonal is zero")
    return matrix, x


def _require_system(operands: Operands) -> None:
    a, b = operands.shape("a"), operands.shape("b")
    if b[:1] != a[:1]:
        raise ValueError(f"b must have the rows of a, but their shapes are {b} and {a}")


def _warn_if_singular(matrix: Matrix, rcond: float) -> None:
    if _solvers.is_singular(matrix, rcond):
        text = f"the matrix is singular to working precision (rcond = {rcond:.1e}), so the result may be inaccurate"
        warnings.warn(text, LinAlgWarning, stacklevel=4)
