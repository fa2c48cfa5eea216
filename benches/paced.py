"""A simulation of GPUs on the emulated network, which shows how well the eigensolver hides its messages.

The GPUs are the tests' stand-in in its paced mode. It computes nothing, but each product takes the time that it would
at a set rate. So sixteen ranks behave as sixteen independent GPUs, even on two cores. The results are made up, and are
not checked.
"""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import HERE, LAUNCH_SETTINGS, output_of
from report import figure, table

GRID = (4, 4)
ORDER = 4096
LINK_MB = 12
CUDA_FILES = ["libcuda.so.1", "libcublas.so.13", "libcusolver.so.12", "libnvrtc.so.13"]
STAGES = ["he2hb", "hb2st", "unmtr_hb2st", "unmtr_he2hb", "stedc", "multipole"]
# A rate, in MFLOP/s, at which the products take no time.
INSTANT = 10**12


@dataclass(frozen=True)
class PacedRun:
    seconds: float
    # The operations in the products of the busiest rank.
    flops: float
    stages: dict[str, float]


class Simulation:
    def __init__(self, folder: Path, built: Path, order: int) -> None:
        self.order = order
        self.heev = [str(built / "slate-tester"), "heev", "--target", "d", "--stages", "2"]
        libraries = folder / "standin"
        libraries.mkdir(exist_ok=True)
        for name in CUDA_FILES:
            (libraries / name).unlink(missing_ok=True)
            (libraries / name).symlink_to(built / "libslate_standin.so")
        self.settings = [f"LD_LIBRARY_PATH={libraries}", f"XDG_CACHE_HOME={libraries}", "SLATE_GPU_AWARE_MPI=0"]
        # The stand-in's kernels take no time, so a chase on the GPUs would cost nothing.
        self.settings += ["SLATE_EIG_CHASE=host"]
        # A real solve comes first, so that the kernels pass their trials.
        output_of("env", *self.settings, *self.heev, "--dim", "1100", "--check", "n", settings=LAUNCH_SETTINGS)

    def run(self, megaflops: int) -> PacedRun:
        cluster = [sys.executable, str(HERE / "cluster.py"), str(GRID[0] * GRID[1]), "1", str(LINK_MB)]
        paced = ["STANDIN_DRY=1", f"STANDIN_PACE={megaflops}", "SLATE_VERIFY=0", "SLATE_NUM_THREADS=1"]
        problem = ["--dim", str(self.order), "--grid", f"{GRID[0]}x{GRID[1]}", "--check", "n"]
        output = ["--timer-level", "2", "--format", "json"]
        text = output_of(
            *cluster, "env", *self.settings, *paced, *self.heev, *problem, *output, settings=LAUNCH_SETTINGS
        )
        row = re.search(r'^ *(\{"routine".*\})', text, re.MULTILINE)
        if not row or "warning" in text:
            sys.exit(f"{text}\nThe simulation did not run as intended")
        figures = json.loads(row[1])
        flops = max(map(float, re.findall(r"paced flops=(\d+)", text)))
        return PacedRun(figures["seconds"], flops, {name: figures[name] or 0 for name in STAGES})


def simulate(folder: Path, built: Path, scale: float) -> str:
    """Returns a table of two runs: with instant GPUs, and with GPUs whose products take as long as that run."""
    simulation = Simulation(folder, built, max(100, round(scale * ORDER)))
    links = simulation.run(INSTANT)
    rate = links.flops / links.seconds
    both = simulation.run(max(1, round(rate / 1e6)))
    runs = {"Instant": links, f"{rate / 1e9:.2f} GFLOP/s": both}
    rows = [[name, *map(figure, [*run.stages.values(), run.seconds])] for name, run in runs.items()]
    return (
        f"**A simulation, not a measurement of GPUs.** The problem is `heev` in two stages, real, with n = "
        f"{simulation.order},\non {GRID[0]}x{GRID[1]} hosts with links of {LINK_MB} MB/s. The table gives seconds.\n\n"
        f"{table(['GPUs', *(f'`{name}`' for name in STAGES), 'Total'], rows)}\n\n"
        f"The second run takes {both.seconds / links.seconds:.2f} times as long as the first."
    )
