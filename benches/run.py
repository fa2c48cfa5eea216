"""Times the drop-in beside its peers, for `make bench BENCH='OPTIONS'`. Run nothing else meanwhile.

Only a run of all cases, at full size and with the usual rounds, goes to docs/performance.md and docs/performance.svg,
so that no row can be chosen from several runs. Any other goes to copies in the target folder.
"""

import argparse
import os
import re
import shutil
from pathlib import Path

import plot
import report
from cases import CASES, OURS, ROUNDS, Case
from harness import HERE, Harness, Run, output_of

DOCS = HERE.parent / "docs"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("built", type=Path, help="the folder of the drop-in and the tester")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the cases whose arguments match")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply all sizes by this")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="how often each contender runs each case")
    parser.add_argument("--elpa", type=Path, metavar="FOLDER", help="a conda environment with ELPA; else it is fetched")
    parser.add_argument("--no-elpa", action="store_true", help="leave ELPA out")
    return parser.parse_args()


def fetch_elpa(vendors: Path) -> Path | None:
    if not shutil.which("micromamba"):
        print("Leaving ELPA out: fetching it needs micromamba")
        return None
    output_of(HERE.parent / "scripts/fetch-vendors", vendors, "elpa")
    return vendors / "elpa"


def race(harness: Harness, case: Case, rounds: int) -> dict[str, list[Run]]:
    """Each contender's runs, the fastest first. They take turns, so that a slow spell of the machine hits all alike."""
    runs: dict[str, list[Run]] = {name: [] for name in [*case.peers.split(), OURS] if harness.can_run(name)}
    for _ in range(rounds):
        for name in runs:
            runs[name].append(harness.run(name, case))
    print(case.arguments)
    for name in runs:
        print(f"    {name:10}", *(report.figure(run["seconds"]) for run in runs[name]), flush=True)
    return {name: sorted(runs[name], key=lambda run: run["seconds"]) for name in runs}


def publish(results: report.Results, peak: tuple[float, int], tester: Path, folder: Path) -> None:
    regions = {
        "times": report.times(results),
        "plot": "![Our seconds beside ScaLAPACK's and ELPA's](performance.svg)",
        "stages": report.stages(results, *peak),
        "model": report.model(tester),
    }
    page = report.with_regions((DOCS / "performance.md").read_text(), regions)
    (folder / "performance.md").write_text(page)
    (folder / "performance.svg").write_text(plot.svg(results))
    print(f"Wrote performance.md and performance.svg in {os.path.relpath(folder)}")


def main() -> None:
    options = parse_options()
    built = options.built.resolve()
    folder = built / "bench"
    folder.mkdir(exist_ok=True)
    elpa = None if options.no_elpa else options.elpa or fetch_elpa(built.parent / "vendors")
    harness = Harness(folder, built / "libslate_scalapack_api.so", elpa and elpa.resolve())

    cases = [case.scaled(options.scale) for case in CASES if re.search(options.only, case.arguments)]
    results = {case: race(harness, case, options.rounds) for case in cases}
    print(report.times(results))
    is_complete = options.scale == 1 and options.rounds == ROUNDS and len(cases) == len(CASES)
    publish(results, harness.peak(), built / "slate-tester", DOCS if is_complete else folder)


if __name__ == "__main__":
    main()
