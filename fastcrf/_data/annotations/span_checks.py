"""Refuses spans that cannot be what the annotator marked."""

from ..._core.errors import Remedy
from .annotation_formats import Annotation
from .offset_units import UTF_16, cuts_word, is_whole_words

MAX_SHIFT = 20
MAX_TRIED = 2000  # spans
NEARLY_ALL = 0.9

PlacedSpan = tuple[Annotation, int, int]


def check_spans(given: Annotation) -> None:
    """Refuse a span that is empty, lies outside its text, or has only white space."""
    text = given.text
    for start, end, label in given.spans:
        if not 0 <= start < end <= len(text):
            raise given.record.error(
                f"the span {start, end, label} is empty, or does not lie in the text of {len(text)} characters"
            )
        if text[start:end].isspace():
            raise given.record.error(f"the span {start, end, label} has only white space")


def _is_broken(text: str, start: int, end: int) -> bool:
    """Tell whether a span cuts a word, or passes an end. To cut 250 from ml is no accident."""

    def cuts(at: int) -> bool:
        return cuts_word(text, at) and text[at - 1].isdigit() == text[at].isdigit()

    return start < 0 or end > len(text) or cuts(start) or cuts(end)


def _n_whole(spans: list[PlacedSpan], shift: tuple[int, int]) -> int:
    return sum(is_whole_words(given.text, start + shift[0], end + shift[1]) for given, start, end in spans)


def _shifts(n_different: int, is_most: bool) -> list[tuple[int, int]]:
    """List the shifts of (start, end) to try. The fewer the broken spans, the likelier that one fits by chance."""
    if n_different < (1 if is_most else 10):
        return []
    most = MAX_SHIFT if n_different > 2 else 3 * n_different
    both = [(step, step) for size in range(1, most + 1) for step in (-size, size)]
    if is_most and n_different > 2:
        return [*both, (0, 1), (-1, 0), (0, -1), (1, 0)]
    return both


def check_shift(annotations: list[Annotation], has_named_units: bool) -> None:
    """Refuse a file in which one shift would turn nearly all the spans that cut words into whole words."""
    doubted = (given for given in annotations if not given.quotes and given.units != UTF_16)  # as our own files say
    spans = [(given, start, end) for given in doubted for start, end, _ in given.spans]
    broken = [span for span in spans if _is_broken(span[0].text, *span[1:])]
    tried = broken[:: len(broken) // MAX_TRIED + 1]
    different = {given.text[start:end] for given, start, end in tried if start >= 0 and end <= len(given.text)}
    if has_named_units and len(different) < 3:  # too few to count against the user's word
        return
    shifts = _shifts(len(different), 2 * len(broken) > len(spans))
    shift = max(shifts, key=lambda each: _n_whole(tried, each), default=None)
    if shift is None or _n_whole(tried, shift) < NEARLY_ALL * len(tried):
        return
    given, start, end = next(span for span in tried if _n_whole([span], shift))
    which = "offsets" if shift[0] == shift[1] else "starts" if shift[0] else "ends"
    step = shift[0] or shift[1]
    example = f"{given.text[max(start, 0) : end][:80]!r} for {given.text[start + shift[0] : end + shift[1]][:80]!r}"
    problem = f"{len(broken):,} of {len(spans):,} spans cut words, such as {example}"
    problem += f", so the {which} seem to be off by {abs(step)}"
    mend = f"Add {step} to them" if step > 0 else f"Subtract {-step} from them"
    raise given.record.error(f"{problem}. {mend}", Remedy("If they are meant", {"verbatim": True}))
