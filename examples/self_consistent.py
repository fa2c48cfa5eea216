"""A self-consistent tight-binding chain with an overlap matrix.

The program saves its density matrix at each step, and restarts from that file if it exists.
"""

from pathlib import Path

import numpy as np

from slate_linalg import Matrix, eigh, norm

SITES = 120
OCCUPIED = SITES // 2
REPULSION = 2.0
MIXING = 0.5
RESTART = Path("density.npy")

neighbours = Matrix.eye(SITES, k=1) + Matrix.eye(SITES, k=-1)
bare = Matrix.eye(SITES) * -((-1.0) ** np.arange(SITES)) - neighbours
overlap = Matrix.eye(SITES) + 0.1 * neighbours
density = Matrix.load(RESTART) if RESTART.exists() else Matrix.eye(SITES)

for step in range(1, 101):
    # Mulliken's charges shift the sites' levels.
    shifts = REPULSION * ((density * overlap).sum(axis=1) - 1)
    h = bare + (overlap * shifts + overlap * shifts[:, None]) / 2
    _, orbitals = eigh(h, overlap, subset_by_index=(0, OCCUPIED - 1), overwrite_a=True)

    # Each orbital holds two electrons.
    change = 2 * orbitals @ orbitals.H - density
    density += MIXING * change
    density.save(RESTART)
    if norm(change) < 1e-9:
        electrons, energy = ((density * operator.T).sum() for operator in (overlap, bare))
        if density.grid.position == (0, 0):
            print(f"converged at step {step}: {electrons:.6f} electrons, with a band energy of {energy:.6f}")
        break
else:
    raise SystemExit("not converged; run it again to go on")
