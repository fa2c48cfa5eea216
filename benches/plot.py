"""Draws an SVG bar chart of the times of the drop-in, ScaLAPACK, ELPA and MKL."""

from cases import NAMES, OURS
from report import Results, figure

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {
    OURS: "#0072b2",
    "scalapack": "#999999",
    "elpa1": "#e69f00",
    "elpa2": "#d55e00",
    "mkl-lapack": "#009e73",
    "mkl-scalapack": "#cc79a7",
}
WIDTH, MARGIN, BARS_START, LONGEST_BAR, LINE = 700, 12, 160, 460, 18


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 13:.0f}"{style}>{words}</text>'


def svg(results: Results) -> str:
    """Returns the chart, with a group of bars for each case. Each group has its own scale."""
    shapes = [text(MARGIN, MARGIN, "Seconds: shorter is faster. Each problem has its own scale.")]
    y = MARGIN + LINE
    for case, runs in results.items():
        seconds = {name: runs[name][0]["seconds"] for name in COLOURS if name in runs}
        if len(seconds) < 2:
            continue
        shapes.append(text(MARGIN, y + MARGIN, f"{case.routine}, {case.details}", ' font-weight="bold"'))
        y += MARGIN + LINE
        for name, time in seconds.items():
            length = LONGEST_BAR * time / max(seconds.values())
            shapes += [
                text(BARS_START - 6, y, NAMES[name], ' text-anchor="end"'),
                f'<rect x="{BARS_START}" y="{y + 2}" width="{length:.0f}" height="{LINE - 4}" fill="{COLOURS[name]}"/>',
                text(BARS_START + length + 6, y, figure(time)),
            ]
            y += LINE
    size = f'width="{WIDTH}" height="{y + MARGIN}" viewBox="0 0 {WIDTH} {y + MARGIN}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([start, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
