"""The manual's code runs and prints what it shows, its links lead somewhere, and its figures are the recorded ones."""

import re
import subprocess
import sys

import pytest

from benchmarks import publish, results
from tests.support.paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
LANGUAGES = {
    page: set(re.findall(r"^```(\w*)\n.*?^```", text, re.MULTILINE | re.DOTALL)) for page, text in TEXTS.items()
}
QUICK_PAGES = {"README", "tutorial", "crf"}  # each page starts a process, so the others wait for --all


def run(page):
    return subprocess.run(
        [sys.executable, "-m", "tests.support.manual", page], cwd=ROOT, capture_output=True, text=True
    )


def test_every_block_has_a_known_language_and_every_skip_a_known_reason():
    assert set().union(*LANGUAGES.values()) == {"python", "sh", "output", "text"}
    reasons = {reason for text in TEXTS.values() for reason in re.findall(r"<!-- skip: (?:next|start)(.*?)-->", text)}
    assert {reason.strip(' "') for reason in reasons} == {"needs a network", "needs a GPU", "needs a corpus"}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.stem not in QUICK_PAGES))
        for page in PAGES
        if LANGUAGES[page] & {"python", "sh"}
    ],
)
def test_the_code_runs(page):
    done = run(page)
    assert done.returncode == 0, done.stderr


def test_wrong_output_is_noticed(write):
    page = '<!-- skip: next "why" -->\n\n```sh\nfalse\n```\n\n```python\nprint(0.55)\n```\n\n```output\n0.51\n```\n'
    assert "printed:\n0.55" in run(write(page, "page.md")).stderr


@pytest.mark.slow
def test_the_quickstart_runs(write):
    commands = (ROOT / "examples" / "quickstart.sh").read_text().partition("set -x")[2]
    assert '"San Marino"' in run(write(f"```sh{commands}```\n", "page.md")).stdout


@pytest.mark.parametrize("page", list(ROOT.glob("*.md")), ids=lambda path: path.name)
def test_the_links_outside_the_site_lead_somewhere(page):
    """MkDocs checks those of docs/."""
    broken = []
    for path, anchor in re.findall(r"\]\((?!https:)([\w./-]*)#?([\w-]*)\)", TEXTS[page]):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", TEXTS.get(target, ""), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append((path, anchor))
    assert not broken


def test_the_figures_are_those_of_the_results_file():
    recorded = results.read()
    stale = [page.name for page, text in TEXTS.items() if publish.updated(text, recorded) != text]
    assert not stale, "run python -m benchmarks.publish"
    ratios = [publish.ratios_of(recorded)[title] for labels in publish.BARS.values() for title in labels]
    assert re.findall(r">([\d.]+x)<", publish.CHART.read_text(encoding="utf-8")) == list(map(publish.rounded, ratios))
