"""python -m benchmarks.chart: draws the first table of docs/performance.md as docs/speed.svg."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"


def _first_table(page: str) -> list[list[str]]:
    lines = page[page.index("\n|") :].strip().split("\n\n")[0].splitlines()[2:]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def main() -> None:
    rows = _first_table((DOCS / "performance.md").read_text(encoding="utf-8"))[::-1]
    figure = Figure(figsize=(8, 0.9 + 0.36 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for shift, column, name, colour in ((0.2, 3, "AVX-512", "#1f5f99"), (-0.2, 4, "AVX2", "#8fbbdd")):
        ratios = {k + shift: row[column].split()[0] for k, row in enumerate(rows) if row[column]}
        bars = axes.barh(list(ratios), [float(ratio[:-1]) for ratio in ratios.values()], 0.4, color=colour, label=name)
        axes.bar_label(bars, list(ratios.values()), padding=2, fontsize=8)
    axes.set_yticks(range(len(rows)), [row[0].replace("`", "") for row in rows])
    axes.set(xlabel="Times the speed of python-crfsuite", ymargin=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastcrf"}):
        figure.savefig(DOCS / "speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
