"""Generates the Markdown for the marked regions of docs/performance.md."""

import re
import sys
from pathlib import Path

from cases import MODELS, NAMES, OURS, Case
from harness import CORES, Run, output_of

# Each contender's runs of each case, the fastest first.
Results = dict[Case, dict[str, list[Run]]]


def figure(value: float) -> str:
    """Formats a value with three significant digits and no exponent."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def title(case: Case) -> str:
    return f"`{case.routine}`, {case.details}"


def spread(runs: list[Run]) -> str:
    return f"{figure(runs[0]['seconds'])} to {figure(runs[-1]['seconds'])}"


def times(results: Results) -> str:
    def row(case: Case, peer: str, theirs: list[Run], ours: list[Run]) -> list[str]:
        speed = theirs[0]["seconds"] / ours[0]["seconds"]
        memory = f"{theirs[0]['peak_mib']}, {ours[0]['peak_mib']}"
        return [title(case), NAMES[peer], spread(theirs), spread(ours), f"{speed:.2f}x", memory]

    return table(
        ["Problem", "Peer", "Peer's seconds", "Our seconds", "Speed", "Peak MiB a rank: peer, ours"],
        [row(case, peer, runs[peer], runs[OURS]) for case, runs in results.items() for peer in runs if peer != OURS],
    )


def network(results: Results) -> str:
    def row(case: Case, peer: str, theirs: Run, ours: Run) -> list[str]:
        seconds = [figure(run["seconds"]) for run in (theirs, ours)]
        received = ", ".join(f"{run['received_mb']:.0f}" for run in (theirs, ours))
        return [title(case), NAMES[peer], *seconds, f"{theirs['seconds'] / ours['seconds']:.2f}x", received]

    pairs = [(case, peer, runs) for case, runs in results.items() for peer in runs if peer != OURS]
    return table(
        ["Problem", "Peer", "Peer's seconds", "Our seconds", "Speed", "MB into a host: peer, ours"],
        [row(case, peer, runs[peer][0], runs[OURS][0]) for case, peer, runs in pairs],
    )


def fastest_gemm(results: Results) -> tuple[float, str] | None:
    """Returns the best GFLOP/s for each core of any contender in any gemm case, and that contender's name."""
    products = [(case, runs) for case, runs in results.items() if case.values["routine"] == "gemm"]
    rates = [
        (case.product_gflop / runs[name][0]["seconds"] / CORES, NAMES[name]) for case, runs in products for name in runs
    ]
    return max(rates, default=None)


def stages(results: Results) -> str:
    gemm = fastest_gemm(results)
    fastest = {case: runs[OURS][0] for case, runs in results.items()}
    solves = {case: run["stages"] for case, run in fastest.items() if case.values["routine"].startswith("he")}
    # A stage that only some cases have is listed after the stage that precedes it in those cases.
    names: list[str] = []
    for solve in solves.values():
        place = 0
        for name in solve:
            if name not in names:
                names.insert(place, name)
            place = names.index(name) + 1

    def cell(case: Case, name: str) -> str:
        if not (stage := solves[case].get(name)):
            return ""
        seconds, gflop = stage["seconds"], stage["gflop"]
        return f"{seconds:.3f}" + (f" ({gflop / seconds / gemm[0]:.0%})" if gemm and gflop and seconds else "")

    caption = "Each stage's seconds in our fastest run"
    if gemm:
        caption += ", and the busiest rank's rate as a share of the fastest gemm's.\n"
        caption += f"That gemm is the best in the table above ({gemm[1]}), with {gemm[0]:.0f} GFLOP/s for each core"
    rows = [[f"`{name}`", *(cell(case, name) for case in solves)] for name in names]
    return f"{caption}.\n\n{table(['Stage', *map(title, solves)], rows)}"


def model(tester: Path) -> str:
    commands = [f"plan --type z --dim {n} --grid {grid} --target d heev" for n, grid in MODELS]
    plans = [f"$ slate-tester {command}\n{output_of(tester, *command.split()).rstrip()}" for command in commands]
    return "**A model, not a measurement.** None of these problems was run.\n\n```\n" + "\n\n".join(plans) + "\n```"


def with_regions(page: str, regions: dict[str, str]) -> str:
    """Returns the page with the text between each region's markers replaced."""
    for name, text in regions.items():
        start, end = f"<!-- make bench: {name} -->", f"<!-- end of {name} -->"
        if not (region := re.search(f"{start}.*?{end}", page, re.DOTALL)):
            sys.exit(f"docs/performance.md lacks the markers {start} and {end}")
        page = page.replace(region[0], f"{start}\n\n{text}\n\n{end}")
    return page
