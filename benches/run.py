"""Times the drop-in against other libraries. Start it with `make bench BENCH='OPTIONS'` on an otherwise idle machine.

The benchmark has three parts. One runs on this machine's cores. The others need root: one runs on an emulated network,
and one simulates GPUs on that network. Results go to docs/performance.md and docs/performance.svg only if all cases of
a part ran, at full size and with the default number of rounds. This prevents picking rows from different runs. The
results of any other run go to copies of those files in the target folder.
"""

import argparse
import os
import platform
import re
import shutil
from pathlib import Path

import paced
import plot
import report
from cases import CASES, NETWORK_CASES, OURS, ROUNDS, Case
from harness import HERE, Harness, Run, output_of

DOCS = HERE.parent / "docs"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("built", type=Path, help="the folder of the drop-in and the tester")
    parser.add_argument("--part", choices=["cores", "network", "paced"], help="run only this part")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the cases whose arguments match")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply all sizes by this")
    parser.add_argument(
        "--rounds", type=int, default=ROUNDS, help="how often each contender runs each case on the cores"
    )
    parser.add_argument("--elpa", type=Path, metavar="FOLDER", help="a conda environment with ELPA; else it is fetched")
    parser.add_argument("--no-elpa", action="store_true", help="leave ELPA out")
    parser.add_argument("--no-mkl", action="store_true", help="leave MKL out")
    return parser.parse_args()


def fetch_elpa(vendors: Path) -> Path | None:
    if not shutil.which("micromamba"):
        print("Leaving ELPA out: fetching it needs micromamba")
        return None
    output_of(HERE.parent / "scripts/fetch-vendors", vendors, "elpa")
    return vendors / "elpa"


def fetch_mkl(vendors: Path) -> Path | None:
    if platform.machine() != "x86_64" or not shutil.which("micromamba"):
        print("Leaving MKL out: it needs an x86-64 processor, and fetching it needs micromamba")
        return None
    output_of(HERE.parent / "scripts/fetch-vendors", vendors, "shared_mkl")
    return vendors / "shared-mkl/lib"


def race(harness: Harness, case: Case, rounds: int) -> dict[str, list[Run]]:
    """Runs one case, and returns each contender's runs, the fastest first.

    The contenders take turns, so that a temporary slowdown of the machine affects all of them equally.
    """
    runs: dict[str, list[Run]] = {name: [] for name in [*case.peers.split(), OURS] if harness.can_run(name, case)}
    for _ in range(rounds):
        for name in runs:
            runs[name].append(harness.run(name, case))
    print(case.arguments)
    for name in runs:
        print(f"    {name:10}", *(report.figure(run["seconds"]) for run in runs[name]), flush=True)
    return {name: sorted(runs[name], key=lambda run: run["seconds"]) for name in runs}


def publish(regions: dict[str, str], folder: Path) -> None:
    """Updates the regions of performance.md in `folder`. If that file is missing, starts from the one in docs/."""
    page = folder / "performance.md"
    page.write_text(report.with_regions((page if page.exists() else DOCS / page.name).read_text(), regions))
    print(f"Wrote {os.path.relpath(page)}")


def run_part(harness: Harness, options: argparse.Namespace, cases: list[Case], rounds: int) -> report.Results:
    chosen = [case.scaled(options.scale) for case in cases if re.search(options.only, case.arguments)]
    return {case: race(harness, case, rounds) for case in chosen}


def main() -> None:
    options = parse_options()
    built = options.built.resolve()
    folder = built / "bench"
    folder.mkdir(exist_ok=True)
    (folder / "performance.md").unlink(missing_ok=True)
    on_cores, on_network, is_paced = (options.part in (None, part) for part in ("cores", "network", "paced"))
    if (on_network or is_paced) and os.geteuid() != 0:
        print("Leaving the network out: emulating it needs root")
        on_network = is_paced = False
    elpa = None if options.no_elpa or not on_cores else options.elpa or fetch_elpa(built.parent / "vendors")
    if on_network or is_paced:
        output_of(HERE.parent / "scripts/require", "network", *([] if options.no_elpa else ["elpa"]))
    mkl = None if options.no_mkl or not on_cores else fetch_mkl(built.parent / "vendors")
    drop_in = built / "libslate_scalapack_api.so"
    harness = Harness(folder, drop_in, elpa and elpa.resolve(), mkl, on_network and not options.no_elpa)
    model = {"model": report.model(built / "slate-tester")}

    if on_cores and (results := run_part(harness, options, CASES, options.rounds)):
        print(report.times(results))
        is_complete = options.scale == 1 and options.rounds == ROUNDS and len(results) == len(CASES)
        target = DOCS if is_complete else folder
        picture = "![Our seconds beside the peers'](performance.svg)"
        stages = report.stages(results)
        publish({"times": report.times(results), "plot": picture, "stages": stages} | model, target)
        (target / "performance.svg").write_text(plot.svg(results))
    # The link rate determines these times, so one round is enough.
    if on_network and (results := run_part(harness, options, NETWORK_CASES, 1)):
        print(report.network(results))
        is_complete = options.scale == 1 and len(results) == len(NETWORK_CASES)
        publish({"network": report.network(results)} | model, DOCS if is_complete else folder)
    if is_paced and not options.only:
        simulation = paced.simulate(folder, built, options.scale)
        print(simulation)
        publish({"paced": simulation}, DOCS if options.scale == 1 else folder)


if __name__ == "__main__":
    main()
