"""python -m benchmarks.publish: copies results.json into the README, the manual and the chart.

A comment in a page marks each place: `figures: NAME ...` before a table, `ratio: TITLE` before a number, and `machine`
before the paragraph that describes the run.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from . import results as results_file

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CHART = ROOT / "docs" / "pictures" / "speed.svg"
TABLE = re.compile(r"(<!-- figures: ([\w ]+) -->\n\n.*\n.*\n)(?:\|.*\n)*")
RATIO = re.compile(r"(<!-- ratio: (.+?) -->)[\d.,]*x")
MACHINE = re.compile(r"(<!-- machine -->\n\n)(?:.+\n)*")
# For each peer, the chart's bars: the title of a row, and its label.
BARS = {
    "python-crfsuite": {
        "Articles in a batch, against python-crfsuite": "Find entities in articles",
        "A sentence a call, against python-crfsuite": "The same, a sentence a call",
        "Tag raw tokens, `ner`": "Tag raw tokens",
        "Tag ready features, `ner`": "Tag ready-made features",
        "Fit, `ner`": "Train a tagger of names",
        "Fit, `chunk`": "Train a chunker",
    },
    "pytorch-crf": {
        "Loss and backward, 32 x 128 x 9": "Loss and backward, 9 labels",
        "Decode, 32 x 128 x 9": "Decode, 9 labels",
    },
    "pydensecrf": {"The dense CRF, 21 labels": "Dense CRF, 21 labels"},
    "PyMaxflow": {"A graph cut, 2 labels": "Graph cut, 2 labels"},
}


def ratios_of(results: dict[str, Any]) -> dict[str, float]:
    return {row["title"]: row["ratio"] for rows in results["measurements"].values() for row in rows if "ratio" in row}


def rounded(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.1f}x"


def _machine(results: dict[str, Any]) -> str:
    machine = results["machine"]
    packages = ", ".join(f"{name} {number}" for name, number in machine["packages"].items())
    (usual, _), *others = Counter(results["commits"].values()).most_common()
    exceptions = ""
    for commit, _ in others:
        names = ", ".join(f"`{name}`" for name, own in results["commits"].items() if own == commit)
        exceptions += f"Those of {names} are of `{commit}`.\n"
    return (
        f"The machine has {machine['cores']} cores of an {machine['processor']}, and uses the backend "
        f"`{machine['backend']}`.\nIt runs {machine['system']} and Python {machine['python']}, with {packages}.\n"
        f"The figures are of commit `{usual}`.\n{exceptions}"
    )


def updated(page: str, results: dict[str, Any]) -> str:
    def table(found: re.Match[str]) -> str:
        rows = [row for name in found[2].split() for row in results["measurements"][name]]
        return found[1] + "".join(f"| {' | '.join([row['title'], *row['cells']])} |\n" for row in rows)

    page = TABLE.sub(table, page)
    page = RATIO.sub(lambda found: found[1] + rounded(ratios_of(results)[found[2]]), page)
    return MACHINE.sub(lambda found: found[1] + _machine(results), page)


def draw(results: dict[str, Any]) -> None:
    figure = Figure(figsize=(7.5, 3.1), layout="constrained")
    axes = figure.subplots()
    for peer, labels in BARS.items():
        ratios = [ratios_of(results)[title] for title in labels]
        axes.bar_label(
            axes.barh(list(labels.values()), ratios, 0.65, label=peer), list(map(rounded, ratios)), padding=3
        )
    axes.set(xlabel="Times as fast as the other library", ymargin=0.02, xmargin=0.08)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(title="Against", loc="outside right center", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastcrf"}):
        figure.savefig(CHART, metadata={"Date": None, "Creator": None})


def main() -> None:
    results = results_file.read()
    for page in PAGES:
        page.write_text(updated(page.read_text(encoding="utf-8"), results), encoding="utf-8")
    draw(results)


if __name__ == "__main__":
    main()
