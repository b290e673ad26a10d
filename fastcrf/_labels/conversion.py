"""Rewrites labels in another scheme."""

from collections.abc import Iterable, Iterator, Set
from typing import Any

from .._core.checks import iterate
from .._core.errors import InputError
from .coding import as_row
from .prefixes import GROBID, UNUSUAL, USUAL_OR_BARE, Prefixes, Tag, prefixes_of
from .schemes import MISALIGNED, MISALIGNED_ADVICE, SCHEMES, check_scheme, continues

Choices = str | frozenset[str] | None  # a token's label, its set of labels, or None for any


def _members(choices: Any) -> Iterable[Any]:
    if choices is None:
        return ()
    return choices if isinstance(choices, Set) else (choices,)


class SchemeConverter:
    """A converter rewrites labels in a scheme, a row at a time.

    Without `prefixes`, it reads them in the first way that suits all labels so far.
    """

    def __init__(self, scheme: str, prefixes: Prefixes | None = None) -> None:
        self.scheme = scheme
        self.ways = [prefixes] if prefixes else [GROBID, USUAL_OR_BARE, *UNUSUAL]
        self.seen: set[str] = set()
        self.converted: dict[tuple[Choices, Choices, Choices], Any] = {}

    def _admit(self, label: Any, sequence: int, position: int) -> None:
        if isinstance(label, str) and label in self.seen:
            return
        ways = [prefixes for prefixes in self.ways if prefixes.read(label).role]
        if not ways:
            advice = f". {MISALIGNED_ADVICE}" if isinstance(label, str) and label == MISALIGNED else ""
            raise InputError(f"{label!r} is neither O nor a label such as B-PER{advice}", sequence, position)
        self.ways = ways
        self.seen.add(label)
        self.converted.clear()

    def _tags(self, choices: Choices, tag: Tag) -> list[Tag]:
        """List the tags that a neighbour of `tag` may have. An unknown label may be outside its span or inside."""
        if choices is None:
            return [Tag("O", ""), Tag("I", tag.kind)]
        return [self.ways[0].read(label) for label in _members(choices)]

    def _convert(self, before: Choices, choices: Choices, after: Choices) -> Any:
        begin, inside, last, single = list(SCHEMES[self.scheme])
        letters = {(False, True): begin, (True, True): inside, (True, False): last, (False, False): single}
        labels = set()
        for tag in map(self.ways[0].read, _members(choices)):
            for is_joined in {continues(other, tag) for other in self._tags(before, tag)}:
                for goes_on in {continues(tag, other) for other in self._tags(after, tag)}:
                    letter = letters[is_joined, goes_on]
                    if tag.role == "O":
                        labels.add("O")
                    else:
                        labels.add(f"{letter}-{tag.kind}" if tag.kind else letter)
        return labels.pop() if len(labels) == 1 else frozenset(labels) or None

    def convert(self, row: list[Any], sequence: int) -> list[Any]:
        for position, choices in enumerate(row):
            for label in _members(choices):
                self._admit(label, sequence, position)
        given = [frozenset(choices) if isinstance(choices, Set) else choices for choices in row]
        windows = list(zip(["O", *given], given, [*given[1:], "O"], strict=False))
        for window in set(windows).difference(self.converted):
            self.converted[window] = self._convert(*window)
        return [self.converted[window] for window in windows]


def convert_labels(y: Iterable[Iterable[str]], scheme: str) -> list[list[str]]:
    """Rewrite the spans that labels spell, in another scheme.

    Spans are read as the CoNLL scorer conlleval reads them, so this also mends a span that begins with I-.

    Parameters
    ----------
    y : iterable of lists of str
        Each sequence's labels, in any scheme. None stays None. A label beside it becomes a set of labels, if the
        unknown one would decide between them.
    scheme : {"BIO", "BIOES", "BILOU", "BMES"}
        The scheme to write. `allowed_transitions` explains them.

    Returns
    -------
    y : list of lists of str
        New labels, for the same spans.

    Raises
    ------
    ValueError
        If a label is neither O nor one with a prefix, such as B-PER.

    Examples
    --------
    >>> import fastcrf
    >>> fastcrf.convert_labels([["B-PER", "I-PER", "O", "I-LOC"]], "BIOES")
    [['B-PER', 'E-PER', 'O', 'S-LOC']]
    """
    check_scheme(scheme)
    rows = [as_row(row, "y", number) for number, row in enumerate(iterate(y, "y"))]
    labels = {label for row in rows for choices in row for label in _members(choices) if isinstance(label, str)}
    converter = SchemeConverter(scheme, prefixes_of(labels, has_scheme=True))
    return [converter.convert(row, number) for number, row in enumerate(rows)]


def in_scheme(pairs: Iterable[tuple[Any, list[Any]]], scheme: str | None) -> Iterator[tuple[Any, list[Any]]]:
    """Rewrite the labels of pairs (sequence, labels) in a scheme, if there is one."""
    converter = SchemeConverter(scheme) if scheme else None
    for number, (tokens, labels) in enumerate(pairs):
        yield tokens, converter.convert(labels, number) if converter else labels
