"""Distributed dense linear algebra on CPUs and GPUs.

Every function and method is collective: all ranks of its grid must call it with the same arguments. If a call fails on
any rank, all ranks raise the same exception. The GIL is released while the library computes.

The functions follow `scipy.linalg`. Each takes arrays that are the same on every rank, and returns arrays, or takes a
`Matrix` and returns matrices. `comm` is an mpi4py communicator or a `Grid`, and defaults to all ranks of the job.
"""

from numpy.linalg import LinAlgError

from ._decompositions import lstsq, norm, polar, qr, svd, svdvals
from ._eigh import eigh, eigvalsh, funmh
from ._grid import Grid
from ._linear import LinAlgWarning, cho_factor, cho_solve, cholesky, inv, solve, solve_triangular
from ._matrix import Matrix

__all__ = [
    "Grid",
    "LinAlgError",
    "LinAlgWarning",
    "Matrix",
    "cho_factor",
    "cho_solve",
    "cholesky",
    "eigh",
    "eigvalsh",
    "funmh",
    "inv",
    "lstsq",
    "norm",
    "polar",
    "qr",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
]
