"""Between words and the pieces that a transformer's tokenizer cuts them into."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from ._chains import NO_TAG
from ._checks import ordered_labels
from ._mending import mended


def align_labels(
    word_ids: Iterable[int | None],
    labels: Sequence[Any],
    *,
    names: Iterable[str] | None = None,
    scheme: str | None = "BIO",
) -> list[Any]:
    """Put each word's label on its first piece, and -100 on all other pieces.

    A transformer's tokenizer cuts words into pieces, and adds special ones. With `mask=tags != -100`, the layer's chain
    then has one token for each word. A word that has no piece, or was cut off, loses its label.

    Parameters
    ----------
    word_ids : iterable of int or None
        For each piece of one sequence, the number of its word, or None. An encoding's `word_ids()` gives that.
    labels : sequence of int
        One for each word.
    names : iterable of str, default=None
        What the labels stand for, as `CRF.from_labels` takes them. With these, each span is spelt in the scheme over
        the words that it has left. That mends a span that begins with I-, as in IOB1, and one that lost a word.
    scheme : {"BIO", "BIOES", "BILOU", "BMES"} or None, default="BIO"
        That of `names`. None mends nothing.

    Returns
    -------
    labels : list of int
        One for each piece.

    Raises
    ------
    ValueError
        If a piece's word has no label, the words are out of order, or a label is not a position in `names`.

    Examples
    --------
    >>> from fastcrf.torch import align_labels
    >>> align_labels([None, 0, 0, 1, None], [3, 7])
    [-100, 3, -100, 7, -100]
    >>> align_labels([None, 1, 2, None], [1, 2, 0], names=["O", "B-PER", "I-PER"])  # the first word has no piece
    [-100, 1, 0, -100]
    """
    listed = labels.tolist() if hasattr(labels, "tolist") else labels
    words = _words_begun(word_ids, len(listed))
    if names is not None and scheme is not None:
        known = ordered_labels(names)
        for word, tag in enumerate(listed):
            if not (isinstance(tag, Integral) and (tag == NO_TAG or 0 <= int(tag) < len(known))):
                raise ValueError(
                    f"word {word} has the label {tag!r}, which is not a position in the {len(known)} names"
                )
        listed = mended(listed, {word for word in words if word is not None}, known, scheme)
    return [NO_TAG if word is None else listed[word] for word in words]


def _words_begun(word_ids: Iterable[int | None], n_words: int) -> list[int | None]:
    """Give for each piece the word that it begins, or None."""
    words: list[int | None] = []
    last = -1
    for piece, word in enumerate(word_ids):
        if word is not None:
            if not isinstance(word, Integral):
                raise ValueError(f"piece {piece} has the word {word!r}, not an int or None. Pass one sequence's ids")
            if not 0 <= word < n_words:
                raise ValueError(f"piece {piece} is of word {word}, but there are {n_words} labels")
            if word < last:
                raise ValueError(f"piece {piece} is of word {word}, after word {last}. Is this a pair of sequences?")
        words.append(None if word == last else word)
        last = last if word is None else word
    return words


class Window(NamedTuple):
    """A window reads the pieces from `start` to `end` together, and scores those from `first` to `last`."""

    start: int
    first: int
    last: int
    end: int


def windows(n_pieces: int, size: int) -> Iterator[Window]:
    """Yield windows that score every piece once, with a quarter of a window on each side where the text has that."""
    margin = size // 4
    first = 0
    while first < n_pieces:
        start = max(min(first - margin, n_pieces - size), 0)
        end = min(start + size, n_pieces)
        last = end if end == n_pieces else end - margin
        yield Window(start, first, last, end)
        first = last
