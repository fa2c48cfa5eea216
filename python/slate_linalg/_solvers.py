"""The library's solvers, on matrices of one dtype that they may overwrite."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ._grid import Grid
from ._native import Array, Range, triangle

if TYPE_CHECKING:
    from ._matrix import Matrix

Indices = Sequence[int] | None
Interval = Sequence[float] | None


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


class Eigenproblem:
    """The options of an eigenproblem of order `n`, by SciPy's names. An invalid one raises on all ranks."""

    def __init__(
        self,
        grid: Grid,
        n: int,
        *,
        lower: bool,
        eigvals_only: bool = False,
        subset_by_index: Indices = None,
        subset_by_value: Interval = None,
        has_b: bool = False,
        type: int = 1,
        overlap_cutoff: float | None = None,
    ):
        with grid._together() as facts:
            self.lower = bool(lower)
            self.eigvals_only = bool(eigvals_only)
            self.which = _range(n, subset_by_index, subset_by_value)
            if type not in (1, 2, 3):
                raise ValueError(f"type is {type!r}, but must be 1, 2 or 3")
            self.type = int(type)
            self.cutoff = None if overlap_cutoff is None else float(overlap_cutoff)
            if self.cutoff is not None and (not has_b or type != 1):
                raise ValueError("overlap_cutoff needs an overlap matrix b, and type=1")
            facts += self.eigvals_only, self.cutoff is None

    def solve(self, a: Matrix, b: Matrix | None) -> tuple[Array, Matrix | None]:
        """Returns the eigenvalues, and the eigenvectors if they are wanted."""
        n = a.shape[0]
        values = np.empty(n)
        found = ctypes.c_int()
        z = None if self.eigvals_only else a._like((n, self.which.iu - self.which.il + 1))
        results = values.ctypes, None if z is None else z._descriptor, ctypes.byref(self.which), ctypes.byref(found)
        uplo = triangle(self.lower)
        if b is None:
            a.grid._call("slate_heev", uplo, a._descriptor, *results)
        elif self.cutoff is None:
            a.grid._call("slate_hegv", self.type, uplo, a._descriptor, b._descriptor, *results)
        else:
            a.grid._call("slate_hegv_with_cutoff", uplo, a._descriptor, b._descriptor, self.cutoff, *results)
        values = values[: found.value].astype(np.finfo(a.dtype).dtype)
        return values, z if z is None or found.value == z.shape[1] else z[:, : found.value]


def cholesky(a: Matrix, lower: bool) -> Matrix:
    a.grid._call("slate_python_cholesky", triangle(lower), a._descriptor)
    return a


def solve(a: Matrix, b: Matrix, estimates_condition: bool) -> float:
    """Overwrites `b` with the solution. Returns the reciprocal condition number of the scaled `a`, or else 1."""
    rcond = ctypes.c_double(1)
    a.grid._call(
        "slate_python_solve", a._descriptor, b._descriptor, ctypes.byref(rcond) if estimates_condition else None
    )
    return rcond.value


def is_singular(a: Matrix, rcond: float) -> bool:
    """Returns whether a matrix with this reciprocal condition number is singular to working precision."""
    return not rcond >= np.finfo(a.dtype).eps


def svd(a: Matrix, compute_uv: bool) -> tuple[Array, list[Matrix]]:
    """Returns the singular values, and a list that holds the thin U and Vh if they are wanted."""
    with a.grid._together() as facts:
        facts.append(bool(compute_uv))
    m, n = a.shape
    values = np.empty(min(m, n))
    factors = [a._like(shape) for shape in [(m, values.size), (values.size, n)] if compute_uv]
    a.grid._call("slate_gesvd", a._descriptor, values.ctypes, *([each._descriptor for each in factors] or [None, None]))
    return values.astype(np.finfo(a.dtype).dtype), factors


def norm(a: Matrix, kind: bytes) -> float:
    result = ctypes.c_double()
    a.grid._call("slate_norm", kind, a._descriptor, ctypes.byref(result))
    return result.value


def require_finite(name: str, a: Matrix) -> None:
    if not np.isfinite(norm(a, b"M")):
        raise ValueError(f"{name} holds NaN or Inf")


def explicit_q(a: Matrix, columns: int) -> Matrix:
    """Overwrites `a` with its QR factorization, and returns this many `columns` of Q."""
    taus = np.empty(min(a.shape), np.complex128)
    a.grid._call("slate_geqrf", a._descriptor, taus.ctypes)
    q = a._like((a.shape[0], columns))
    if columns > 0:
        a.grid._call("slate_ungqr", a._descriptor, taus.ctypes, q._descriptor)
    return q
