"""How a text is cut into tokens."""

from array import array
from functools import lru_cache
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from .. import _kernels
from .._core.arrays import bounds_of
from .._core.limits import MAX_TEMPLATE_LENGTH, MAX_TOKENS
from .._core.patterns import TimedRegex
from .._core.pickling import Versioned, pickled_in
from .._core.strings import Strings, decode_text
from .._kernels.contract.cutting import Cuts, Cutting, Joins, check_cutting
from .._kernels.contract.text import TOKEN_KINDS, Cutter, Tokens
from .._labels.entities import text_error
from .texts import check_text, end_to_end

MOST_LEARNT = 1 << 22  # the characters of all that a tokenizer has learnt, and one more for each entry

_pattern = lru_cache(64)(TimedRegex)


@pickled_in("fastcrf")
class Tokenizer(Versioned):
    """A tokenizer cuts a text into tokens, which are the units that a model labels.

    Parameters
    ----------
    kind : {"words", "whitespace", "characters"}, default="words"
        "words" makes a token of each run of letters and digits, and of each other visible character, such as a
        comma or a superscript. In scripts that are written without spaces, such as Chinese, Japanese and Thai, each
        character is a token. "characters" does that in all scripts. In both, a character keeps its accents and other
        marks, and an emoji or a flag stays whole. "whitespace" cuts where `str.split` does.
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
    pattern: str | None = None
    _parts_numbers = True
    _joins = Joins()
    _cuts = Cuts()

    _STATE_VERSION: ClassVar[int] = 2  # the state is `_fields()`, which reads that of version 1 as it is

    def __init__(self, kind: str = "words", *, pattern: str | None = None) -> None:
        vars(self).update(kind=kind, pattern=pattern)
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

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"cannot assign to {name!r}: a tokenizer never changes")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"cannot delete {name!r}: a tokenizer never changes")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tokenizer):
            return NotImplemented
        return self.pattern == other.pattern and self._cutting() == other._cutting()

    def __hash__(self) -> int:
        return hash((self.pattern, self._cutting()))

    def __repr__(self) -> str:
        notes = [f"{name}: {len(entries):,}" for name, entries in self._learnt().items()]
        notes += [] if self._parts_numbers else ["as in format 2"]
        plain = f"Tokenizer(kind={self.kind!r}, pattern={self.pattern!r})"
        return f"<{plain}, {', '.join(notes)}>" if notes else plain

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
        _, bounds, places, *_ = self._split(texts, 0)
        assert places is not None
        starts, ends = texts.in_characters(places, bounds).T.tolist()
        return list(zip(starts, ends, strict=True))

    def _split(self, texts: Strings, first: int) -> Tokens:
        """Cut some texts into tokens. Errors count texts from `first`."""
        pattern = self.pattern
        tokens = self._cutter().split(texts) if pattern is None else _matches(_pattern(pattern), texts, first)
        if tokens.bounds[-1] > MAX_TOKENS and (lengths := np.diff(tokens.bounds)).max() > MAX_TOKENS:
            raise text_error(f"it has more than {MAX_TOKENS:,} tokens: split it", first + int(lengths.argmax()))
        return tokens

    def _cutting(self) -> Cutting:
        return Cutting(self.kind, self._parts_numbers, self._joins, self._cuts)

    def _cutter(self) -> Cutter:
        """Get the present backend's cutter, which is built once. It knows nothing of a pattern."""
        backend = _kernels.current()
        cutters: dict[str, Cutter] = vars(self).setdefault("_cutters", {})
        if backend.name not in cutters:
            cutters[backend.name] = backend.text.cutter(self._cutting())
        return cutters[backend.name]

    @classmethod
    def _of(cls, cutting: Cutting) -> "Tokenizer":
        """Make a tokenizer that has learnt something. The order of its entries does not count."""
        check_cutting(cutting)
        tokenizer = cls(cutting.kind)
        joins, cuts = ([tuple(sorted(set(entries))) for entries in part] for part in (cutting.joins, cutting.cuts))
        vars(tokenizer).update(_parts_numbers=cutting.parts_numbers, _joins=Joins(*joins), _cuts=Cuts(*cuts))
        return tokenizer

    def _learnt(self) -> dict[str, list[str]]:
        parts = self._joins._asdict() | self._cuts._asdict()
        return {name: list(entries) for name, entries in parts.items() if entries}

    def _fields(self) -> dict[str, Any]:
        """Describe it for a model file. One that format 2 could hold has only that format's keys."""
        is_new_words = self.kind == "words" and self.pattern is None and self._parts_numbers
        newer = {"parts_numbers": True} if is_new_words else {}
        return {"kind": self.kind, "pattern": self.pattern} | newer | self._learnt()

    @classmethod
    def _from_fields(cls, fields: Any) -> "Tokenizer":
        """Undo `_fields`, or raise a ValueError."""
        if not isinstance(fields, dict) or not set(fields) <= {"kind", "pattern", *_NEWER_KEYS}:
            raise ValueError("its tokenizer has fields that this fastcrf does not know")
        plain = cls(fields.get("kind", "words"), pattern=fields.get("pattern"))
        if plain.kind != "words" or plain.pattern is not None:
            if not fields.keys().isdisjoint(_NEWER_KEYS):
                raise ValueError('only the tokenizer "words" learns')
            return plain
        if not isinstance(parts_numbers := fields.get("parts_numbers", False), bool):
            raise ValueError("its tokenizer's parts_numbers is neither true nor false")
        joins = Joins(*(_entries(fields, name) for name in Joins._fields))
        cuts = Cuts(*(_entries(fields, name) for name in Cuts._fields))
        if learnt_size(joins, cuts) > MOST_LEARNT:
            raise ValueError(f"its tokenizer has learnt over {MOST_LEARNT:,} characters")
        return cls._of(Cutting("words", parts_numbers, joins, cuts))

    def _state(self) -> dict[str, Any]:
        return self._fields()

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Tokenizer._from_fields(state)))


_NEWER_KEYS = ("parts_numbers", *Joins._fields, *Cuts._fields)
FORMAT_2_WORDS = Tokenizer._of(Cutting("words", parts_numbers=False))  # a superscript or a circled number is a letter


def learnt_size(joins: Joins, cuts: Cuts) -> int:
    return sum(len(entry) + 1 for entries in (*joins, *cuts) for entry in entries)


def _entries(fields: dict[str, Any], name: str) -> tuple[str, ...]:
    entries = fields.get(name, [])
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise ValueError(f"its tokenizer's {name} are not a list of strings")
    return tuple(entries)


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
