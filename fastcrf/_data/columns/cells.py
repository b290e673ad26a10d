"""What the first cells of a column show that it holds."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise

from ..._labels.prefixes import looks_prefixed

Cells = Sequence[str]

PLACEHOLDERS = frozenset(["", "-", "_", "--", "*"])
OUTSIDE = frozenset(["O", "o", "0"])  # the label of no span, and its two misspellings
CHUNK_KINDS = frozenset(
    ["NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP", "NC", "VC", "PC"]
)
NEARLY_ALL = 0.9  # a column may have a few slips, and still show what it is


def is_span_label(cell: str) -> bool:
    return looks_prefixed(cell) or cell.partition("|")[0] in OUTSIDE


def are_span_labels(cells: Cells) -> bool:
    """Tell whether these are labels such as B-PER and O. Cells that are all O count too."""
    counts = Counter(cells)
    filled = {cell: count for cell, count in counts.items() if cell not in PLACEHOLDERS}
    if filled.keys() != {"O"} and not any(map(looks_prefixed, filled)):
        return False
    return sum(count for cell, count in filled.items() if is_span_label(cell)) >= NEARLY_ALL * sum(filled.values())


def span_kinds(cells: Cells) -> set[str]:
    return {cell[2:] for cell in set(cells) if looks_prefixed(cell)}


def are_chunks(cells: Cells) -> bool:
    """Tell whether span labels are those of phrases, which corpora of names have as a feature."""
    kinds = span_kinds(cells)
    return 2 * len(kinds & CHUNK_KINDS) > len(kinds)


def are_mostly_placeholders(cells: Cells) -> bool:
    return 2 * sum(map(PLACEHOLDERS.__contains__, cells)) >= len(cells)


def are_mostly_phrases(cells: Cells) -> bool:
    """Tell whether at least half of the cells that are filled have several words."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return bool(filled) and 2 * sum(" " in cell for cell in filled) >= len(filled)


def are_measures(cells: Cells) -> bool:
    """Tell whether these are numbers that are no classes, such as offsets or probabilities."""
    if not all(re.fullmatch(r"-?\d+([.,]\d+)?(e-?\d+)?", cell) for cell in cells):
        return False
    return not all(map(str.isdecimal, cells)) or len(set(cells)) > max(len(cells) / 2, 2)


def number_in(cell: str) -> int | None:
    """Read a whole number. pandas writes 7.0 for 7, in a column that has gaps."""
    digits = cell.removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None


def counts_rows(cells: Cells) -> bool:
    """Tell whether each cell is one more than the last, where it does not start again from 0 or 1."""
    if not cells or number_in(cells[0]) is None:
        return False
    steps = [(before, after) for before, after in pairwise(map(number_in, cells)) if before is not None]
    n_rises = sum(after == before + 1 for before, after in steps)
    n_restarts = sum(after in (0, 1) and after < before for before, after in steps)
    return n_rises > 0 and n_rises >= n_restarts and n_rises + n_restarts >= 0.8 * (len(cells) - 1)


def runs_of(cells: Cells) -> list[str]:
    """List the value of each run of equal cells. An empty cell goes on with the run."""
    return [value for value, _ in groupby(filter(None, cells))]


def names_runs(cells: Cells) -> bool:
    """Tell whether the cells are ids, each of which stands on some rows in a row and never again."""
    runs = runs_of(cells)
    has_digits = all(any(map(str.isdecimal, value)) for value in runs)
    return bool(cells[0]) and has_digits and len(set(runs)) == len(runs) and 1.5 * len(runs) <= len(cells)


def counts_runs(cells: Cells) -> bool:
    """Tell whether such ids end in numbers that rise by one, as "Sentence: 1" and "Sentence: 2" do."""
    numbers = [re.search(r"(\d{1,18})(\.0)?$", value[-20:]) for value in runs_of(cells)]
    if len(numbers) < 2 or not all(numbers):
        return False
    return all(int(after[1]) == int(before[1]) + 1 for before, after in pairwise(filter(None, numbers)))
