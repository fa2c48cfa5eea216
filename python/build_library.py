"""Builds the Rust library, and puts it in the wheel. The build needs neither MPI nor Python's headers."""

import json
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILD = "cargo build --locked --release -p slate-c --message-format=json-render-diagnostics"


class LibraryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("cargo"):
            raise RuntimeError("building slate_linalg needs Rust: install it with rustup")
        messages = subprocess.run(BUILD.split(), cwd=self.root, check=True, stdout=subprocess.PIPE, text=True).stdout
        files = [file for line in messages.splitlines() for file in json.loads(line).get("filenames", [])]
        library = next(file for file in files if file.endswith("/libslate_c.so"))
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + platform_of(Path(library))
        if version == "editable":
            # The package is imported from the checkout, so the library must be there too.
            link = Path(self.root, "python/slate_linalg/libslate_c.so")
            link.unlink(missing_ok=True)
            link.symlink_to(library)
        else:
            build_data["force_include"][library] = "slate_linalg/libslate_c.so"


def platform_of(library: Path) -> str:
    """Returns the manylinux tag for the newest glibc that the library needs. It links no other library but libgcc."""
    minors = [int(minor) for minor in re.findall(rb"GLIBC_2\.(\d+)", library.read_bytes())]
    native = sysconfig.get_platform().replace("-", "_")
    return native.replace("linux", f"manylinux_2_{max(17, *minors)}") if minors else native
