"""How a text is cut into tokens."""

from array import array
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from .. import _kernels
from .._core.arrays import bounds_of
from .._core.limits import MAX_TEMPLATE_LENGTH, MAX_TOKENS
from .._core.patterns import TimedRegex
from .._core.pickling import Versioned, pickled_in
from .._core.strings import Strings, decode_text
from .._kernels.contract.text import TOKEN_KINDS, Tokens
from .._labels.entities import text_error
from .texts import check_text, end_to_end

_pattern = lru_cache(64)(TimedRegex)


@pickled_in("fastcrf")
@dataclass(frozen=True)
class Tokenizer(Versioned):
    """A tokenizer cuts a text into tokens, which are the units that a model labels.

    Parameters
    ----------
    kind : {"words", "whitespace", "characters"}, default="words"
        "words" makes a token of each run of letters and digits, and of each other visible character. In scripts that
        are written without spaces, such as Chinese, Japanese and Thai, each character is a token. "characters" does
        that in all scripts. In both, a character keeps its accents and other marks, and an emoji or a flag stays whole.
        "whitespace" cuts where `str.split` does.
    pattern : str, default=None
        A regular expression, in the place of `kind`. Each match that is not empty is a token. It means what it does in
        Python's `re`. It is slower than a kind, and is refused if it takes over two seconds on a short text.

    Examples
    --------
    >>> from fastcrf import Tokenizer
    >>> text = "Dr. O'Neil, 東京"
    >>> [text[start:end] for start, end in Tokenizer().offsets(text)]
    ['Dr', '.', 'O', "'", 'Neil', ',', '東', '京']
    >>> Tokenizer(pattern=r"[\\w']+").offsets(text)
    [(0, 2), (4, 10), (12, 14)]
    """

    kind: str = "words"
    pattern: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.kind, str) or self.kind not in TOKEN_KINDS:
            choices = ", ".join(map(repr, TOKEN_KINDS))
            raise ValueError(f"a tokenizer is {choices} or Tokenizer(pattern=...), not {self.kind!r}")
        if self.pattern is None:
            return
        if self.kind != "words":
            raise ValueError(f"a tokenizer has a pattern or the kind {self.kind!r}, and not both")
        if not isinstance(self.pattern, str) or not 0 < len(self.pattern) <= MAX_TEMPLATE_LENGTH:
            raise ValueError(f"pattern must be a str of 1 to {MAX_TEMPLATE_LENGTH:,} characters, with any flags in it")
        _pattern(self.pattern)

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """Find where a text's tokens are.

        Parameters
        ----------
        text : str
            Any text.

        Returns
        -------
        offsets : list of pairs
            In order, each token's (start, end), so that it is `text[start:end]`.
        """
        texts = end_to_end([check_text(text, 0)])
        _, bounds, places, _ = self._split(texts, 0).whole_texts()
        assert places is not None
        starts, ends = texts.in_characters(places, bounds).T.tolist()
        return list(zip(starts, ends, strict=True))

    def _split(self, texts: Strings, first: int) -> Tokens:
        """Cut some texts into tokens. Errors count texts from `first`."""
        if self.pattern is None:
            tokens = _kernels.current().text.find_tokens(texts, self.kind)
        else:
            tokens = _matches(_pattern(self.pattern), texts, first)
        if tokens.bounds[-1] > MAX_TOKENS and (lengths := np.diff(tokens.bounds)).max() > MAX_TOKENS:
            raise text_error(f"it has more than {MAX_TOKENS:,} tokens: split it", first + int(lengths.argmax()))
        return tokens


def _matches(pattern: TimedRegex, texts: Strings, first: int) -> Tokens:
    offsets = array("q")
    counts = []
    for number, text in enumerate(map(decode_text, texts.tolist()), first):
        try:
            spans = [span for span in pattern.spans(text) if span[0] < span[1]]
        except ValueError as error:
            raise text_error(str(error), number) from None
        offsets.extend(chain.from_iterable(spans))
        counts.append(len(spans))
    bounds = bounds_of(counts)
    places = texts.in_bytes(np.frombuffer(offsets, np.int64).reshape(-1, 2), bounds)
    return Tokens((_kernels.current().text.gather(texts.data, places[:, None], 0),), bounds, places)


def as_tokenizer(given: Any) -> Tokenizer:
    return given if isinstance(given, Tokenizer) else Tokenizer(given)
