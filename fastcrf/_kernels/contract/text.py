"""From users' sequences to attribute ids, and back to Python objects. N counts tokens, and B sequences."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, IntEnum
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ..._core.arrays import Array, bounds_of, gather_runs, group_runs
from ..._core.strings import Strings, decode_text, encode_text
from .characters import normal_cell
from .cutting import Cutting
from .sentences import PASSAGE_TOKENS, Segmenting

# The values of cells before and after a sequence. No text equals them, because UTF-8 has no byte 0xff.
MARKERS = (b"\xff<start>", b"\xff<end>")
UNKNOWN_WORD = b"\xff<unknown>"

# A tagger folds at most so many words of a column in advance, and none that is longer than this.
MOST_KNOWN_WORDS = 1 << 15
KNOWN_WORD_BYTES = 13


class Hiding(IntEnum):
    """Training may hide what a word spells, where a program has `whole_views`."""

    NOTHING = 0
    WORD = 1  # those views give UNKNOWN_WORD
    DIGITS = 2  # they do, and a prefix or a suffix that has a digit makes no attribute


class Tokens(NamedTuple):
    """Tokens are raw, in Arrow's shape. Lists, texts, files and tables all become this before a template sees them."""

    columns: tuple[Strings, ...]  # N cells of UTF-8 each
    bounds: Array  # B + 1, int64: where each sequence's tokens begin
    places: Array | None = None  # N x 2, int64: where each token starts and ends in the bytes that it came from
    text_bounds: Array | None = None  # texts + 1, int64: where each text's sequences begin. None if each is one text
    spaces: Array | None = None  # N, uint8: the `Space` before each token. None if all are single
    hidden: Array | None = None  # N, uint8: each token's `Hiding`

    def text_of(self, sequence: int) -> int:
        return sequence if self.text_bounds is None else int(np.searchsorted(self.text_bounds, sequence, "right")) - 1

    def whole_texts(self) -> "Tokens":
        """Make one sequence of each text."""
        return (
            self if self.text_bounds is None else self._replace(bounds=self.bounds[self.text_bounds], text_bounds=None)
        )

    def passage_bounds(self) -> Array:
        """Find where each passage's sequences begin. A passage is a text, or one part of a long one."""
        if self.text_bounds is None:
            return np.arange(len(self.bounds))
        inner = []
        for text in np.flatnonzero(np.diff(self.bounds[self.text_bounds]) > PASSAGE_TOKENS):
            first, last = self.text_bounds[text : text + 2].tolist()
            while (first := int(np.searchsorted(self.bounds, self.bounds[first] + PASSAGE_TOKENS))) < last:
                inner.append(first)
        return np.union1d(self.text_bounds, np.array(inner, np.int64))

    def in_passages(self, size: int) -> Iterator[tuple[int, "Tokens"]]:
        """Yield some whole passages at a time, of about so many tokens, each with the number of its first sequence."""
        starts = self.passage_bounds()
        for first, last in group_runs(self.bounds[starts], size):
            yield int(starts[first]), self.within_texts(starts[first], starts[last])

    def _of_tokens(self, columns: Iterable[Strings], bounds: Array, kept: Array | slice) -> "Tokens":
        places, spaces, hidden = (
            None if each is None else each[kept] for each in (self.places, self.spaces, self.hidden)
        )
        return Tokens(tuple(columns), bounds, places, None, spaces, hidden)

    def take(self, sequences: Array) -> "Tokens":
        """Copy those sequences, each on its own."""
        kept, lengths = gather_runs(self.bounds, sequences)
        return self._of_tokens((column.take(kept) for column in self.columns), bounds_of(lengths), kept)

    def emptied(self, is_left_out: Array) -> "Tokens":
        """Take all tokens out of the marked sequences."""
        bounds = bounds_of(np.where(is_left_out, 0, np.diff(self.bounds)))
        return self.take(np.flatnonzero(~is_left_out))._replace(bounds=bounds, text_bounds=self.text_bounds)

    def between(self, first: int, last: int) -> "Tokens":
        """Take those sequences, each on its own, without a copy of their text."""
        start, end = self.bounds[[first, last]].tolist()
        columns = (column.between(start, end) for column in self.columns)
        return self._of_tokens(columns, self.bounds[first : last + 1] - start, slice(start, end))

    def within_texts(self, first: int, last: int) -> "Tokens":
        """Take those sequences, and keep together the ones that are of one text."""
        part = self.between(first, last)
        if self.text_bounds is None:
            return part
        inner = self.text_bounds[
            np.searchsorted(self.text_bounds, first, "right") : np.searchsorted(self.text_bounds, last)
        ]
        return part._replace(text_bounds=np.concatenate([[0], inner - first, [last - first]], dtype=np.int64))


TOKEN_KINDS = ("words", "whitespace", "characters")  # docs/tokenizers.md gives their rules


class Entities(NamedTuple):
    """Entities are the E spans that were found in B texts."""

    offsets: Array  # E x 2, int64: where each starts and ends, in characters of its own text
    kinds: Array  # E, int32
    texts: Strings  # E
    probabilities: Array  # E, float64
    bounds: Array  # B + 1, int64


class DenseBlock(NamedTuple):
    """A dense block is an array that a token has under a key, such as an embedding."""

    sequence: int  # for errors, with the next field
    position: int
    token: int  # among all N
    key: bytes
    values: Array  # float32


class Items(NamedTuple):
    """Items are tokens that came as dicts, lists or sets of attributes, flattened."""

    names: Strings  # of all tokens' attributes
    offsets: Array  # N + 1, int64: where each token's attributes begin
    values: Array | None  # float32 unless asked otherwise, one for each name; None when all are 1
    blocks: list[DenseBlock]
    bounds: Array  # B + 1, int64


class ChainFactor(Enum):
    """Attributes score two kinds of factor. The value is the number of labels that one looks at."""

    STATE = 1  # a token's label
    EDGE = 2  # the step into a token

    def n_columns(self, n_labels: int) -> int:
        """Count the columns. One is a label, or for an edge from * L + to."""
        return int(n_labels**self.value)


STATE = ChainFactor.STATE
EDGE = ChainFactor.EDGE


class Entries(NamedTuple):
    """Entries list each token's attributes, in compressed sparse rows."""

    offsets: Array  # N + 1, int64
    ids: Array  # int32; -1 is an attribute that has no weights
    values: Array | None  # float32; None when all are 1

    @classmethod
    def even(cls, ids: Array) -> "Entries":
        """Make entries from ids, as tokens x templates."""
        return cls(np.arange(len(ids) + 1, dtype=np.int64) * ids.shape[1], ids.ravel(), None)


class TokenVectors(NamedTuple):
    """Each token has K vectors. Laid end to end, their elements are the values of the first state attributes."""

    sizes: Array  # K, int32
    places: Array  # N x K, int64: where each vector begins in the table, which has each word's only once
    table: Array  # float32

    def of_tokens(self, tokens: Array | slice) -> Array:
        """Gather those values, with a row for each of these tokens."""
        starts = zip(self.places[tokens].T, self.sizes.tolist(), strict=True)
        return np.hstack([self.table[first[:, None] + np.arange(size)] for first, size in starts])


class Batch(NamedTuple):
    """A batch holds encoded sequences."""

    bounds: Array  # B + 1, int64
    states: Entries
    edges: Entries | None = None
    vectors: TokenVectors | None = None

    @classmethod
    def of(cls, bounds: Array, entries: dict[ChainFactor, Entries], vectors: TokenVectors | None = None) -> "Batch":
        return cls(bounds, entries[STATE], entries.get(EDGE), vectors)

    def by_factor(self) -> dict[ChainFactor, Entries]:
        return {STATE: self.states} if self.edges is None else {STATE: self.states, EDGE: self.edges}


class Lexicon(NamedTuple):
    """A lexicon is a function that is a table."""

    keys: Strings
    choices: Array  # for each key, the number of its value, as int32
    values: Strings  # the first is that of anything else


class View(NamedTuple):
    """A view is a function of one cell, such as its suffix. A program lists views by column, each after its parent."""

    column: int
    parent: int  # the view that it transforms; -1 for the cell itself
    function: str
    argument: int
    call: Callable[[bytes], bytes]  # the function, in Python
    lexicon: Lexicon | None = None  # the same as a table, if it is one


def on_utf8(function: Callable[[str], str], cell: bytes) -> bytes:
    return encode_text(function(decode_text(cell)))


# In turn, these do what `characters.folded` does.
FOLDING_VIEWS = (
    View(0, 0, "normal", 0, partial(on_utf8, normal_cell)),
    View(0, 1, "lower", 0, partial(on_utf8, str.lower)),
)


class Pattern(NamedTuple):
    """A pattern is one compiled template."""

    is_edge: bool
    cells: tuple[tuple[int, int], ...]  # (view, offset)


class Program(NamedTuple):
    """A program holds compiled templates."""

    n_columns: int
    views: tuple[View, ...]
    patterns: tuple[Pattern, ...]
    # The cells beyond a sequence, from the furthest before it to the furthest after. Further out, those two repeat.
    # A view of a marker is that marker. Any other padding is text like the rest.
    padding: tuple[bytes, ...] = MARKERS
    margin: int = 0  # the furthest offset that anything but a pattern reads
    facts: tuple[str, ...] = ()  # the last columns, which are not given but worked out: see sentences.FACTS
    folded_view: int = -1  # the lower case of the word's normal form. `sentence_case` and contexts need it
    # The views that spell the whole word. They give UNKNOWN_WORD where no key has the value of the folded view in one
    # of them. While an index learns, that is only for the words that are hidden.
    whole_views: tuple[int, ...] = ()

    @property
    def key_width(self) -> int:
        return 1 + max((len(pattern.cells) for pattern in self.patterns), default=0)


class TemplateVocabulary(NamedTuple):
    """A vocabulary has a key for each attribute: a pattern's number, then those of its cells' values, padded with 0."""

    values: Strings  # the markers come first
    keys: dict[ChainFactor, Array]  # attributes x key_width, int32


WORD_START = b" "


class Pieces(NamedTuple):
    """Pieces are what has a vector: words, or parts of words.

    A word is read with WORD_START before it. Each step takes the longest piece that comes next, or else skips a byte.
    """

    strings: Strings
    are_whole: bool  # then a word is one piece, or none


class PieceScores(NamedTuple):
    """These are vectors times their weights. A cell scores the mean of its pieces' rows, and a marker nothing."""

    column: int
    views: tuple[View, ...]  # that are applied to the cell in turn
    pieces: Pieces
    offsets: tuple[int, ...]  # of the cell, from the token that it scores
    scores: Array  # pieces x offsets x labels, float32


# A line above a sentence that is a comment in any column file.
COMMENT = rb"[ \t]*# (new(doc|par)([ \t]|$)|[^ \t=]+ ?=)"
# The same in a file with tabs, even if it has tabs itself. "#\tSYM" is a token, and so is "# 1\tNUM".
TABBED_COMMENT = rb"[ \t]*# ([A-Za-z]|[^\t]*$)"


class ColumnLayout(NamedTuple):
    """A layout says how a column file splits its lines."""

    n_columns: int
    tabs: bool  # whether only tabs separate columns, so that a cell may hold spaces
    conllu: bool


class Rows(NamedTuple):
    """Rows are the lines that are tokens, in a block of a column file."""

    cells: Array  # N x columns x 2, int64: where each cell starts and ends
    bounds: Array  # B + 1, int64
    fault: int  # where the first line with another number of columns starts, or -1


Read_co = TypeVar("Read_co", covariant=True)


class Reader(Protocol[Read_co]):
    """A reader copies users' sequences out of their Python objects, so that any thread can work on them."""

    def read(self, sequences: Iterator[Any], first: int, limit: int) -> Read_co:
        """Take sequences until they and their tokens number `limit`. Errors count sequences from `first`."""


# In both indexes, what is unknown gets the next id if `learn`, and otherwise -1. Only one thread may be learning.


class StringIndex(Protocol):
    def __len__(self) -> int: ...

    def find(self, strings: Strings, learn: bool) -> Array: ...

    def strings(self) -> Strings: ...


class PieceIndex(Protocol):
    def split(self, words: Strings) -> Entries:
        """List each word's pieces, with their shares of it as values."""


class TemplateIndex(Protocol):
    def n_attributes(self, factor: ChainFactor) -> int: ...

    def encode(self, tokens: Tokens, learn: bool) -> Batch: ...

    def vocabulary(self) -> TemplateVocabulary: ...


class Cutter(Protocol):
    def split(self, texts: Strings) -> Tokens:
        """Make a sequence of each text, with places in `texts.data`. Any number of threads may do so at once."""


class Segmenter(Protocol):
    def segment(self, texts: Strings, tokens: Tokens, goes_on: bool = False) -> Tokens:
        """Cut each text's one sequence into sentences, and add the spaces. Any number of threads may do so at once.

        A text's first token follows a single space, unless it is indented. With `goes_on`, the texts are later parts,
        which begin just after a token.
        """


class TextKernels(Protocol):
    def token_reader(self, n_columns: int, takes_more: bool) -> Reader[Tokens]:
        """Make a reader of raw tokens. If `takes_more`, a token may have further columns, which are left out."""

    def item_reader(self, keeps_zeros: bool, follows_crfsuite: bool, in_float64: bool = False) -> Reader[Items]:
        """Make a reader of attributes. If `follows_crfsuite`, a token is any collection, and no value an array."""

    # A repeated entry in a vocabulary is a ValueError.

    def string_index(self, strings: Strings) -> StringIndex: ...

    def piece_index(self, pieces: Pieces) -> PieceIndex: ...

    def view_chain(self, views: tuple[View, ...]) -> Callable[[Strings], Strings]:
        """Make a function that applies the views in turn to each cell."""

    def template_index(
        self, program: Program, vocabulary: TemplateVocabulary, ids: dict[ChainFactor, Array] | None = None
    ) -> TemplateIndex:
        """Make an index. With `ids`, each key gives that attribute in place of its own number, and it cannot learn."""

    # Texts, which are UTF-8 that may have lone surrogates.

    def cutter(self, cutting: Cutting) -> Cutter: ...

    def segmenter(self, segmenting: Segmenting) -> Segmenter: ...

    def find_tokens(self, texts: Strings, kind: str) -> Tokens:
        """Split texts by one of TOKEN_KINDS, with no joins or cuts."""

    def place_spans(
        self, texts: Strings, tokens: Tokens, spans: Array, span_bounds: Array, min_probability: float
    ) -> Entities:
        """Find the entities in an `Answer` about these texts' tokens. A sequence's spans are in order of start."""

    # Back to Python objects.

    def list_entities(self, entities: Entities, kinds: tuple[Any, ...], record: type) -> list[list[Any]]:
        """Make objects by `record`, a named tuple of a start, an end, a kind, a text and a probability."""

    def list_tokens(self, tokens: Tokens) -> list[tuple[str, ...]]: ...

    def name_labels(self, path: Array, bounds: Array, labels: tuple[Any, ...]) -> list[list[Any]]: ...

    # Column files, as UTF-8 whose every line ends in a line feed.

    def scan(self, text: bytes, layout: ColumnLayout) -> Rows: ...

    def gather(self, text: bytes | Array, cells: Array, column: int) -> Strings:
        """Copy one column of `Rows.cells`, or of any such places in any bytes."""

    def splice(self, text: bytes, places: Array, replacements: Strings, choices: Array) -> bytes:
        """Put its chosen replacement at each of N x 2 ascending places in a text."""

    # Model files.
