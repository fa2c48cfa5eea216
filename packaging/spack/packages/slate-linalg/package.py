"""Spack's recipe. It builds the checkout that holds it. Spack's own package `slate` is an unrelated library."""

from pathlib import Path

from spack.package import EnvironmentModifications, MakefilePackage, depends_on, license, version


class SlateLinalg(MakefilePackage):
    """Distributed dense linear algebra, with drop-ins for ScaLAPACK, ELPA and LAPACK's eigensolvers."""

    git = Path(__file__).resolve().parents[4].as_uri()

    license("BSD-3-Clause")

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build")
    depends_on("rust@1.89:", type="build")

    @property
    def install_targets(self) -> list[str]:
        return ["install", f"PREFIX={self.prefix}", f"MPIFC={self.compiler.fc}"]

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        env.set("CARGO_HOME", str(Path(self.stage.path, "cargo")))

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        env.set("SLATE_ROOT", self.prefix)
