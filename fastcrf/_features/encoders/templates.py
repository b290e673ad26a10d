"""`Tokens` through fastcrf's own templates."""

import re
import warnings
from typing import Self

import numpy as np

from ... import _kernels
from ..._core.arrays import Array, bounds_of
from ..._core.contents import Contents, string_arrays
from ..._core.limits import MAX_COLUMNS
from ..._core.strings import Strings, decode_text
from ..._kernels.contract.text import (
    EDGE,
    MARKERS,
    STATE,
    Batch,
    ChainFactor,
    Program,
    TemplateIndex,
    TemplateVocabulary,
    Tokens,
)
from ..known_words import known_word_arrays, read_known_words
from ..templates.gazetteer import has_entry
from ..templates.templates import Templates
from ..vectors import Vectors
from .encoder import ColumnEncoder, Observations

CELL_END = b"\xfe"  # in no UTF-8 text, and in neither marker
KEY_ARRAYS = {STATE: "state_keys", EDGE: "edge_keys"}  # in a model file


class TemplateEncoder(ColumnEncoder):
    kind = "templates"
    program: Program

    def __init__(self, templates: Templates, n_columns: int, vocabulary: TemplateVocabulary | None = None) -> None:
        super().__init__(templates, n_columns)
        self.features = templates._compiler.compile(n_columns)
        self.program = self.features.program
        self.adds_columns = bool(self.features.phrases)
        self._phrase_views = [_kernels.current().text.view_chain(each.views) for each in self.features.phrases]
        if vocabulary is None:
            no_keys = np.zeros((0, self.program.key_width), np.int32)
            vocabulary = TemplateVocabulary(Strings.of(MARKERS), dict.fromkeys(ChainFactor, no_keys))
        if any(keys.shape[1] != self.program.key_width for keys in vocabulary.keys.values()):
            raise ValueError("the keys do not fit the templates")
        self._index = _kernels.current().text.template_index(self.program, vocabulary)

    def _with(self, values: Strings, keys: dict[ChainFactor, Array]) -> Self:
        return type(self)(self.templates, self.n_columns, TemplateVocabulary(values, keys))

    def index(self) -> TemplateIndex:
        return self._index

    def for_index(self, given: Tokens) -> Tokens:
        phrases = zip(self.features.phrases, self._phrase_views, strict=True)
        added = [each.gazetteer.describe(views(given.columns[each.column]), given.bounds) for each, views in phrases]
        return given._replace(columns=(*given.columns, *added)) if added else given

    def encode(self, given: Tokens, learn: bool) -> Batch:
        given = self.for_index(given)
        for column in self.templates._spaced_entries if learn else ():
            if (given.columns[column].data == ord(" ")).any():
                self.observed = self.observed.join(Observations(spaced_columns=frozenset([column])))
        batch = self._index.encode(given, learn)
        if learn:
            self.count_words(given)
            self._observe_lexicons(given)
        return batch

    def _observe_lexicons(self, given: Tokens) -> None:
        """Note the lexicons that have an entry among these tokens, which have their columns of phrases."""
        phrases = zip(self.features.phrases, given.columns[self.n_columns :], strict=True)
        matched = {each.gazetteer.title for each, cells in phrases if has_entry(cells)}
        for title, column, views in self.features.lexicon_tests:
            if title not in matched | self.observed.matched_lexicons:
                cells = _kernels.current().text.view_chain(views)(given.columns[column])
                if any(decode_text(cell) in self.templates._lexicons[title] for cell in set(cells.tolist())):
                    matched.add(title)
        self.observed = self.observed.join(Observations(matched_lexicons=frozenset(matched)))

    def check_training_tokens(self) -> None:
        templates = self.templates
        used = templates._titles("phrase") | templates._titles("member") | templates._titles("lookup")
        for title in sorted(used - self.observed.matched_lexicons):
            example = min(templates._lexicons[title], default="")[:80]
            problem = f"no entry of the lexicon {title!r}, such as {example!r}, matches any training tokens"
            advice = "Only phrase() matches several tokens" if " " in example else "Check their case and spelling"
            raise ValueError(f"{problem}, so the model would learn nothing from it. {advice}, or leave it out")
        for title in sorted(templates._used_vectors.keys() - self.observed.matched_vectors):
            problem = (
                f"the vectors {title!r} have none of the training words, so the model would learn nothing from them"
            )
            raise ValueError(f"{problem}. Check their language and case, or leave them out")
        for column, (title, entry) in self.templates._spaced_entries.items():
            if column not in self.observed.spaced_columns:
                problem = f"no training token has a space, so entries of {title!r} such as {entry!r} never matched"
                warnings.warn(
                    f"{problem}: member() compares one token with a whole entry, unlike phrase()", stacklevel=2
                )

    def n_attributes(self, factor: ChainFactor) -> int:
        return self._index.n_attributes(factor)

    def cell_values(self) -> Strings:
        return self._index.vocabulary().values

    def select(self, kept: dict[ChainFactor, Array]) -> Self:
        """It also drops the values that no key has any more."""
        values, all_keys = self._index.vocabulary()
        chosen = {factor: keys[kept[factor]] for factor, keys in all_keys.items()}
        del all_keys
        is_used = np.arange(values.n_strings) < len(MARKERS)
        for keys in chosen.values():
            is_used[keys[:, 1:]] = True
        renumbered = np.cumsum(is_used, dtype=np.int32) - 1
        for keys in chosen.values():
            keys[:, 1:] = renumbered[keys[:, 1:]]
        return self._with(values.take(np.flatnonzero(is_used)), chosen)

    def names(self, factor: ChainFactor) -> list[str]:
        """As in "pos[-1] & pos[0]=<start>|DT". A backslash keeps a cell from reading as a marker or as two cells."""
        values, keys = self._index.vocabulary()
        special = re.compile(r"[\\|]|^<(?=(start|end)>\Z)")
        shown = ["<start>", "<end>", *(special.sub(r"\\\g<0>", decode_text(each)) for each in values.tolist()[2:])]
        arities = [len(pattern.cells) for pattern in self.program.patterns]
        heads = [text + "=" * bool(arity) for text, arity in zip(self.features.pattern_texts, arities, strict=True)]
        return [heads[p] + "|".join([shown[v] for v in cells[: arities[p]]]) for p, *cells in keys[factor].tolist()]

    def _pattern_names(self) -> list[bytes]:
        return [b"%d" % number for number in range(len(self.program.patterns))]

    def _used_cells(self, patterns: Array) -> Array:
        """Which places of these patterns' keys are not padding."""
        arities = np.array([len(pattern.cells) for pattern in self.program.patterns])
        return np.arange(self.program.key_width) <= arities[patterns, None]

    def spell(self) -> dict[ChainFactor, Strings]:
        """The pattern's number and then the cells, each followed by CELL_END."""
        values, all_keys = self._index.vocabulary()
        words = Strings.of([word + CELL_END for word in (*values.tolist(), *self._pattern_names())])

        def spell_keys(keys: Array) -> Strings:
            is_used = self._used_cells(keys[:, 0])
            keys[:, 0] += values.n_strings
            cells = words.take(keys[is_used])
            return Strings(cells.data, cells.offsets[bounds_of(is_used.sum(axis=1))])

        return {factor: spell_keys(keys) for factor, keys in all_keys.items()}

    def from_spelling(self, spelling: dict[ChainFactor, Strings]) -> Self:
        values = _kernels.current().text.string_index(Strings.of(MARKERS))
        patterns = _kernels.current().text.string_index(Strings.of(self._pattern_names()))

        def read_keys(names: Strings) -> Array:
            cells = Strings.ended_by(names.data, CELL_END[0])
            firsts = np.searchsorted(np.flatnonzero(names.data == CELL_END[0]), names.offsets[:-1])
            numbers = patterns.find(cells.take(firsts), False)
            keys = np.zeros((len(firsts), self.program.key_width), np.int32)
            keys[self._used_cells(numbers)] = values.find(cells, True)
            keys[:, 0] = numbers
            return keys

        keys = {factor: read_keys(spelling[factor]) for factor in ChainFactor}
        return self._with(values.strings(), keys)

    def contents(self) -> Contents:
        values, keys = self._index.vocabulary()
        templates, names, lexicons = self.templates._arguments()
        fields = {"templates": templates, "names": names, "lexicons": lexicons, "n_columns": self.n_columns}
        arrays = string_arrays("text", values) | {name: keys[each] for each, name in KEY_ARRAYS.items()}
        return Contents(fields, arrays | known_word_arrays(self.known_words or {}))

    @classmethod
    def restore(cls, contents: Contents, vectors: dict[str, Vectors] | None = None) -> Self:
        fields = contents.fields
        templates = Templates(fields["templates"], fields["names"], fields["lexicons"], vectors)
        values = contents.strings("text")
        if values.between(0, len(MARKERS)).tolist() != list(MARKERS):
            raise ValueError("its cell values do not begin with the markers")
        all_keys = {factor: contents.array(name, np.int32, ndim=2) for factor, name in KEY_ARRAYS.items()}
        self = cls(templates, contents.integer("n_columns", MAX_COLUMNS), TemplateVocabulary(values, all_keys))
        self.known_words = read_known_words(contents, self.program.n_columns)
        return self
