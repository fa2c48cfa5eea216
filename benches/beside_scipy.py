"""Times the Python package's `eigh` beside SciPy's on one rank, and prints the table of docs/performance.md.

Run it with a Python that has both packages installed.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg  # type: ignore[import-untyped, import-not-found, unused-ignore]
import slate_linalg

# Each order, and the number of calls in each of a solver's turns.
REPEATS = {100: 20, 1000: 4, 4000: 1}
TURNS = 3

# The idle threads of SciPy's OpenBLAS spin for less than this time, which would slow down the next solver.
PAUSE_SECONDS = 0.3


def best_seconds(solve: Callable[[], object], repeats: int) -> float:
    time.sleep(PAUSE_SECONDS)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        solve()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    random = np.random.default_rng(1)
    solvers = [scipy.linalg.eigh, partial(scipy.linalg.eigh, driver="evd"), slate_linalg.eigh]
    print('| Type | n | SciPy | SciPy with `driver="evd"` | Ours | Speed |\n|---|---|---|---|---|---|')
    for kind, imaginary_unit in ("Real", 0), ("Complex", 1j):
        for n, repeats in REPEATS.items():
            a = random.standard_normal((n, n)) + imaginary_unit * random.standard_normal((n, n))
            a += a.conj().T
            turns = [[best_seconds(partial(solve, a), repeats) for solve in solvers] for _ in range(TURNS)]
            *peers, ours = np.min(turns, axis=0)
            print(f"| {kind} | {n} | {peers[0]:.3g} | {peers[1]:.3g} | {ours:.3g} | {min(peers) / ours:.2f}x |")


if __name__ == "__main__":
    main()
