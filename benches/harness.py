"""Builds the C++ programs, and runs one contender on one case."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import TypedDict

from cases import GRID, OURS, Case

HERE = Path(__file__).resolve().parent
CORES = GRID[0] * GRID[1]
# All ranks share one machine. A launcher ignores the settings that it does not know.
LAUNCH_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "MPIEXEC_TIMEOUT": "1800",
}


class Stage(TypedDict):
    seconds: float
    gflop: float


class Run(TypedDict):
    seconds: float
    peak_mib: int
    stages: dict[str, Stage]


def output_of(*command: str | Path, settings: dict[str, str] | None = None) -> str:
    """All that a command prints. If it fails, so does the benchmark."""
    environment = os.environ | (settings or {})
    done = subprocess.run(command, check=False, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    text = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode:
        sys.exit(f"{text}\nThis failed: {shlex.join(map(str, command))}")
    return text


def stages_in(text: str) -> dict[str, Stage]:
    """The drop-in's stages, from its verbose lines. Those of one name add up."""
    stages: dict[str, Stage] = {}
    for name, seconds, gflop in re.findall(r"^slate: {5}(\S+) +seconds=(\S+)(?: +gflop=(\S+))?", text, re.MULTILINE):
        stage = stages.setdefault(name, Stage(seconds=0, gflop=0))
        stage["seconds"] += float(seconds)
        stage["gflop"] += float(gflop or 0)
    return stages


class Harness:
    def __init__(self, folder: Path, drop_in: Path, elpa: Path | None) -> None:
        self.folder, self.drop_in, self.elpa = folder, drop_in, elpa
        # MPI's C compiler takes C++ too, which saves naming another.
        libraries = os.environ.get("SCALAPACK_LIBS") or output_of(HERE.parent / "scripts/scalapack-libs") + " -lblas"
        flags = [*shlex.split(libraries), "-lstdc++", "-lm"]
        self.client = self.build("yardstick", os.environ.get("MPICC", "mpicc"), "yardstick.cc", flags)
        if elpa:
            flags = ["-DELPA_API=20221109", f"-I{elpa}/include", f"-L{elpa}/lib", f"-Wl,-rpath,{elpa}/lib"]
            flags += ["-lelpa", "-lscalapack", "-lblas", "-lmpi"]
            self.elpa_client = self.build("yardstick-elpa", "c++", "yardstick.cc", flags)

    def build(self, name: str, compiler: str, source: str, flags: list[str]) -> Path:
        usual = ["-std=c++17", "-O2", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]
        output_of(compiler, *usual, HERE / source, "-o", self.folder / name, *flags)
        return self.folder / name

    def peak(self) -> tuple[float, int]:
        """A core's GFLOP/s, and the bits of its vectors."""
        gflops, bits = output_of(self.build("peak", "c++", "peak.cc", ["-march=native", "-ffp-contract=fast"])).split()
        return float(gflops), int(bits)

    def can_run(self, contender: str) -> bool:
        return self.elpa is not None or not contender.startswith("elpa")

    def run(self, contender: str, case: Case) -> Run:
        launcher, ranks = os.environ.get("MPIEXEC", "mpirun"), CORES
        program, arguments = [str(self.client)], [f"grid={GRID[0]}x{GRID[1]}", *case.arguments.split()]
        if contender == OURS:
            settings = [f"LD_PRELOAD={self.drop_in}", "SLATE_SCALAPACK_VERBOSE=2", "SLATE_SCALAPACK_TARGET=Host"]
            program = ["env", *settings, *program]
        elif contender == "blas":
            ranks, arguments = 1, [*arguments, "routine=blas", "grid=1x1"]
        elif contender.startswith("elpa"):
            launcher, program = f"{self.elpa}/bin/mpiexec", [str(self.elpa_client)]
            arguments += [f"routine={contender}", "nb=32"]

        threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "SLATE_NUM_THREADS"], str(CORES // ranks))
        placement = ["--bind-to", "core" if ranks == CORES else "none", "-n", str(ranks)]
        text = output_of(launcher, *placement, *program, *arguments, settings=LAUNCH_SETTINGS | threads)
        figures = re.search(r"yardstick: seconds=(\S+) peak_mib=(\d+) .* pass", text)
        # A forwarded call would time ScaLAPACK under our name.
        if not figures or (contender == OURS and f"slate: {case.routine} served" not in text):
            sys.exit(f"{text}\n{contender} did not serve {case.arguments}")
        return Run(seconds=float(figures[1]), peak_mib=int(figures[2]), stages=stages_in(text))
