#!/bin/sh
# Times the library beside the system's ScaLAPACK, on two cores. Run nothing else meanwhile.
set -eu
cd "$(dirname "$0")/.."
make all scalapack
tester="${CARGO_TARGET_DIR:-target}/release/slate-tester --dim ${1:-4000} --nb 64 --origin s --ref y --repeat 3"

# shellcheck disable=SC2086 # The command is several words.
scripts/mpirun-here -n 2 $tester --grid 1x2 --type d,z --timer-level 2 heev gemm
