"""The benchmark cases, and the problems that are only modelled with `slate-tester plan`."""

import math
from dataclasses import dataclass, replace

GRID = (1, 2)
ROUNDS = 3
OURS = "ours"
NAMES = {
    OURS: "The drop-in",
    "scalapack": "ScaLAPACK",
    "elpa1": "ELPA, one stage",
    "elpa2": "ELPA, two stages",
    "blas": "Threaded BLAS",
    "mkl-blas": "MKL's threaded BLAS",
    "mkl-lapack": "MKL's threaded LAPACK",
    "mkl-scalapack": "MKL's ScaLAPACK",
}


@dataclass(frozen=True)
class Case:
    """One benchmark: the arguments of yardstick.cc, and the other libraries (peers) to compare with."""

    arguments: str
    peers: str
    # If set, forces the drop-in's eigensolver to use this number of stages.
    stages: int | None = None
    # On the emulated network, the consecutive ranks that share a host.
    ranks_per_host: int = 1
    # The bandwidth of each host's link in the emulated network, in MB/s in each direction.
    link_mb: int = 4

    @property
    def values(self) -> dict[str, str]:
        return {"routine": "heevd", "type": "z"} | dict(word.split("=") for word in self.arguments.split())

    @property
    def routine(self) -> str:
        """Returns ScaLAPACK's name for the routine, such as pdsyevd."""
        kind, routine = self.values["type"], self.values["routine"]
        return f"p{kind}{routine.replace('he', 'sy') if kind == 'd' else routine}"

    @property
    def details(self) -> str:
        values = self.values | ({"stages": str(self.stages)} if self.stages else {})
        if self.ranks_per_host > 1:
            values |= {"ranks on a host": str(self.ranks_per_host), "MB/s": str(self.link_mb)}
        return ", ".join(f"{key} = {value}" for key, value in values.items() if key not in ("routine", "type"))

    @property
    def hosts(self) -> int | None:
        """Returns the number of emulated hosts, or None for a local case. Only network cases specify a grid."""
        if "grid" not in self.values:
            return None
        return math.prod(map(int, self.values["grid"].split("x"))) // self.ranks_per_host

    @property
    def product_gflop(self) -> float:
        """Returns the real operations of a gemm with this case's sizes, in billions."""
        m, n, k = (int(self.values.get(key, self.values["n"])) for key in "mnk")
        return (8 if self.values["type"] == "z" else 2) * m * n * k / 1e9

    def scaled(self, factor: float) -> "Case":
        values = self.values
        # ScaLAPACK's eigensolvers fail on a matrix of a single block, so scaling never takes n below 100.
        for key, least in {"m": 1, "n": 100, "k": 1, "nev": 1}.items():
            if key in values:
                size = int(values[key])
                values[key] = str(max(min(size, least), round(size * factor)))
        return replace(self, arguments=" ".join(f"{key}={value}" for key, value in values.items()))


CASES = [
    Case("routine=heevd type=z n=4000", "scalapack elpa1 mkl-lapack"),
    Case("routine=heevd type=d n=4000", "scalapack elpa2 mkl-lapack"),
    Case("routine=heevd type=d n=8000", "elpa2 mkl-lapack"),
    Case("routine=heevx type=z n=4000 nev=400", "elpa2"),
    Case("routine=heevx type=d n=4000 nev=400", "elpa2"),
    Case("routine=hegvx type=z n=3000", "scalapack"),
    Case("routine=gemm type=d n=4000 trans=NN", "blas mkl-blas"),
    Case("routine=gemm type=d n=4000 trans=TN", "blas"),
    Case("routine=gemm type=d n=4000 trans=NT", "blas"),
    Case("routine=gemm type=z n=2500 trans=NN", "blas mkl-blas"),
    Case("routine=gemm type=d m=200 n=200 k=400000 trans=TN", "scalapack"),
    Case("routine=heevd type=z n=300 nb=32", "scalapack"),
    Case("routine=posv type=d n=6000", "scalapack mkl-scalapack"),
    Case("routine=gesv type=d n=6000", "scalapack mkl-scalapack"),
    Case("routine=gels type=d n=6000", "scalapack mkl-scalapack"),
    Case("routine=gesvd type=d n=2000", "scalapack"),
    Case("routine=gesvd type=d n=3000 jobz=N", "scalapack mkl-scalapack"),
]

NETWORK_CASES = [
    Case("routine=heevd type=z n=1200 grid=4x4", "elpa1 elpa2", ranks_per_host=4, link_mb=8),
    Case("routine=heevd type=z n=1200 grid=4x4", "scalapack elpa1"),
    Case("routine=heevd type=z n=1200 grid=4x4", "elpa2", stages=2),
    Case("routine=heevd type=d n=2000 grid=6x6", "elpa1 elpa2"),
    Case("routine=heevd type=z n=1111 nb=24 grid=3x5", "elpa1"),
    Case("routine=heevx type=d n=1600 nev=160 grid=4x4", "scalapack elpa1"),
    Case("routine=hegvx type=d n=1200 grid=4x4", "scalapack"),
    Case("routine=gemm type=d n=1600 grid=4x4", "scalapack"),
    Case("routine=posv type=d n=2000 grid=4x4", "scalapack"),
    Case("routine=gesv type=d n=1600 grid=4x4", "scalapack"),
    Case("routine=gels type=d n=1600 grid=4x4", "scalapack"),
]

# The matrix order and process grid of each problem for `slate-tester plan`.
MODELS = [(15229, "2x2"), (200000, "10x20"), (400000, "20x40")]
