"""The lowest tones of a string, by linear finite elements: K x = w M x."""

import numpy as np
from mpi4py import MPI

from slate_linalg import Matrix

n = 200
comm = MPI.COMM_WORLD


def tridiagonal(on: float, off: float) -> Matrix:
    return Matrix.from_function(lambda i, j: np.select([i == j, abs(i - j) == 1], [on, off]), (n, n), comm=comm)


k = tridiagonal(2.0 * (n + 1), -1.0 * (n + 1))
m = tridiagonal(4 / (6 * (n + 1)), 1 / (6 * (n + 1)))
w, x = k.eigh(m, subset_by_index=(0, 9))
if comm.rank == 0:
    print(f"lowest: {w[0]:.4f} {w[1]:.4f}, with vectors of shape {x.shape}")
