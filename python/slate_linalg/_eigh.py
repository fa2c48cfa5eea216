"""Hermitian eigenproblems and functions of Hermitian matrices, with SciPy's interface."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._interrupts import collective
from ._matrix import Matrix, Ranks
from ._native import Array, element_for, scalars
from ._operands import Operands, require_one_of
from ._solvers import Eigenproblem, Indices, Interval

DRIVERS = None, "ev", "evd", "evr", "evx", "gv", "gvd", "gvx"


@collective
def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Indices = None,
    subset_by_value: Interval = None,
    driver: str | None = None,
    overlap_cutoff: float | None = None,
    comm: Ranks = None,
) -> Any:
    """Solves `a @ v = w * v`, or `a @ v = w * b @ v`, as `scipy.linalg.eigh` does.

    Returns the eigenvalues in ascending order, as an array on every rank. Unless `eigvals_only` is true, also returns
    the eigenvectors as columns. Only the lower triangle is read, or the upper one if `lower` is false. Every `driver`
    selects the same solver, and NaN and Inf are refused whatever `check_finite` says.

    With `overlap_cutoff`, `b` may be singular. The directions in which its eigenvalue is at most the cutoff are
    dropped, and there is one eigenpair for each of the others.

    Raises `LinAlgError` if `b` is not positive definite. Raises `ValueError` for NaN, Inf, or arrays that differ
    between ranks by more than rounding.
    """
    operands = Operands(comm, (bool(lower), driver), "a", "b", a=a, b=b)
    require_one_of("driver", driver, *DRIVERS)
    problem = Eigenproblem(
        operands.grid,
        operands.shape("a")[0],
        lower=lower,
        eigvals_only=eigvals_only,
        subset_by_index=subset_by_index,
        subset_by_value=subset_by_value,
        has_b=b is not None,
        type=type,
        overlap_cutoff=overlap_cutoff,
    )
    metric = None if b is None else operands.square("b", overwrite_b, problem.lower)
    values, z = problem.solve(operands.square("a", overwrite_a, problem.lower), metric)
    return values if z is None else (values, operands.result(z))


def eigvalsh(a: ArrayLike, b: ArrayLike | None = None, **options: Any) -> Array:
    """Returns only the eigenvalues. The `options` are those of `eigh`."""
    values: Array = eigh(a, b, eigvals_only=True, **options)
    return values


@collective
def funmh(
    a: ArrayLike, f: Callable[[Array], ArrayLike], *, lower: bool = True, overwrite_a: bool = False, comm: Ranks = None
) -> Any:
    """Returns `v @ diag(f(w)) @ v.conj().T`, where `w, v = eigh(a)`.

    `f` is called once, with the array of all eigenvalues. Its values may be real or complex. The eigenvectors for which
    they are zero take no part in the product. Raises `ValueError` if a value is NaN or Inf.
    """
    operands = Operands(comm, bool(lower), "a", a=a)
    problem = Eigenproblem(operands.grid, operands.shape("a")[0], lower=lower)
    values, z = problem.solve(operands.square("a", overwrite_a, problem.lower), None)
    assert z is not None
    with operands.grid._together() as facts:
        mapped = np.broadcast_to(f(values), values.shape)
        is_complex = element_for(mapped.dtype).kind == "c"
        facts.append(is_complex)
    if z.dtype.kind == "c" or not is_complex:
        return operands.result(_from_eigenpairs(z, mapped))
    # Two real products take a quarter of the work of one with complex vectors.
    result = _from_eigenpairs(z, mapped.imag).astype(np.result_type(z.dtype, np.complex64))
    result *= 1j
    result += _from_eigenpairs(z, mapped.real)
    return operands.result(result)


def _from_eigenpairs(z: Matrix, values: Array) -> Matrix:
    result = z._like(z.shape)
    vector = scalars(values)
    z.grid._call("slate_from_eigenpairs", z._descriptor, vector.ctypes, result._descriptor)
    return result
