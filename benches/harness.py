"""Builds the C++ programs, and runs one contender (the drop-in or a peer library) on one case."""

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
ELPA_API = "-DELPA_API=20221109"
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
    # The mean megabytes received per host of the emulated network, or None for a local run.
    received_mb: float | None
    stages: dict[str, Stage]


def output_of(*command: str | Path, settings: dict[str, str] | None = None) -> str:
    """Runs a command and returns its stdout and stderr. Exits the benchmark if the command fails."""
    environment = os.environ | (settings or {})
    done = subprocess.run(command, check=False, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    text = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode:
        sys.exit(f"{text}\nThis failed: {shlex.join(map(str, command))}")
    return text


def stages_in(text: str) -> dict[str, Stage]:
    """Parses the drop-in's verbose output into per-stage totals. Stages with the same name are summed."""
    stages: dict[str, Stage] = {}
    for name, seconds, gflop in re.findall(r"^slate: {5}(\S+) +seconds=(\S+)(?: +gflop=(\S+))?", text, re.MULTILINE):
        stage = stages.setdefault(name, Stage(seconds=0, gflop=0))
        stage["seconds"] += float(seconds)
        stage["gflop"] += float(gflop or 0)
    return stages


class Harness:
    def __init__(
        self, folder: Path, drop_in: Path, elpa: Path | None, mkl: Path | None, uses_system_elpa: bool
    ) -> None:
        """Builds the benchmark programs.

        `elpa` is a conda environment with ELPA, which the local cases use. The network cases need the system's ELPA,
        because it is built with the same MPI as the emulated network's launcher. `mkl` is the folder of MKL's
        libraries.
        """
        self.folder, self.drop_in, self.elpa, self.uses_system_elpa = folder, drop_in, elpa, uses_system_elpa
        self.has_mkl = mkl is not None
        # MPI's C compiler wrapper also compiles C++, so the user need not name a second compiler.
        libraries = (
            os.environ.get("SCALAPACK_LIBS") or output_of(HERE.parent / "scripts/scalapack-libs") + " -llapack -lblas"
        )
        flags = [*shlex.split(libraries), "-lstdc++", "-lm"]
        compiler = os.environ.get("MPICC", "mpicc")
        self.client = self.build("yardstick", compiler, "yardstick.cc", flags)
        if uses_system_elpa:
            flags = [ELPA_API, "-lelpa", *flags]
            self.system_elpa_client = self.build("yardstick-system-elpa", compiler, "yardstick.cc", flags)
        if mkl:
            mpi = "openmpi" if "openmpi" in output_of(compiler, "-show") else "intelmpi"
            parts = ["scalapack_lp64", "gf_lp64", "gnu_thread", "core", f"blacs_{mpi}_lp64"]
            files = [str(next(mkl.glob(f"libmkl_{part}.so*"))) for part in parts]
            flags = [f"-Wl,--no-as-needed,-rpath,{mkl}", *files, "-lgomp", "-lstdc++", "-lm"]
            self.mkl_client = self.build("yardstick-mkl", compiler, "yardstick.cc", flags)
        if elpa:
            flags = [ELPA_API, f"-I{elpa}/include", f"-L{elpa}/lib", f"-Wl,-rpath,{elpa}/lib"]
            flags += ["-lelpa", "-lscalapack", "-llapack", "-lblas", "-lmpi"]
            self.elpa_client = self.build("yardstick-elpa", "c++", "yardstick.cc", flags)

    def build(self, name: str, compiler: str, source: str, flags: list[str]) -> Path:
        usual = ["-std=c++17", "-O2", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]
        output_of(compiler, *usual, HERE / source, "-o", self.folder / name, *flags)
        return self.folder / name

    def can_run(self, contender: str, case: Case) -> bool:
        has_elpa = self.uses_system_elpa if case.hosts else self.elpa is not None
        return has_elpa if contender.startswith("elpa") else self.has_mkl or not contender.startswith("mkl-")

    def run(self, contender: str, case: Case) -> Run:
        launcher, ranks, program = os.environ.get("MPIEXEC", "mpirun"), CORES, self.client
        arguments = [*(["nb=32"] if case.hosts else [f"grid={GRID[0]}x{GRID[1]}"]), *case.arguments.split()]
        settings: list[str] = []
        if contender.startswith("mkl-"):
            contender, program = contender.removeprefix("mkl-"), self.mkl_client
        if contender == OURS:
            settings = [f"LD_PRELOAD={self.drop_in}", "SLATE_SCALAPACK_VERBOSE=2", "SLATE_SCALAPACK_TARGET=Host"]
            settings += [f"SLATE_EIG_STAGES={case.stages}"] if case.stages else []
        elif contender in ("blas", "lapack"):
            ranks, arguments = 1, [*arguments, f"routine={contender}", "grid=1x1"]
        elif contender.startswith("elpa"):
            launcher, program = f"{self.elpa}/bin/mpiexec", self.system_elpa_client if case.hosts else self.elpa_client
            arguments += [f"routine={contender}", *([] if case.hosts else ["nb=32"])]

        settings += [f"{name}_NUM_THREADS={CORES // ranks}" for name in ("OMP", "OPENBLAS", "SLATE")]
        launch = [launcher, "--bind-to", "core" if ranks == CORES else "none", "-n", str(ranks)]
        if case.hosts:
            launch = [
                sys.executable,
                str(HERE / "cluster.py"),
                *map(str, (case.hosts, case.ranks_per_host, case.link_mb)),
            ]
        text = output_of(*launch, "env", *settings, program, *arguments, settings=LAUNCH_SETTINGS)
        figures = re.search(r"yardstick: seconds=(\S+) peak_mib=(\d+) .* pass", text)
        # If the drop-in forwarded the call, ScaLAPACK's time would be reported as ours.
        if not figures or (contender == OURS and f"slate: {case.routine} served" not in text):
            sys.exit(f"{text}\n{contender} did not serve {case.arguments}")
        received = re.search(r"cluster: mean_mb=(\S+)", text)
        megabytes = float(received[1]) if received else None
        return Run(seconds=float(figures[1]), peak_mib=int(figures[2]), received_mb=megabytes, stages=stages_in(text))
