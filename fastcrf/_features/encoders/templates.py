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
    UNKNOWN_WORD,
    Batch,
    ChainFactor,
    Program,
    TemplateIndex,
    TemplateVocabulary,
    Tokens,
)
from ..templates.gazetteer import has_entry
from ..templates.program import WordReading
from ..templates.templates import Templates
from ..vectors import read_vocabularies, vocabulary_contents
from .encoder import ColumnEncoder, Ids, Observations, Spelling

CELL_END = b"\xfe"  # in no UTF-8 text, and in neither marker
KEY_ARRAYS = {STATE: "state_keys", EDGE: "edge_keys"}  # in a model file


class TemplateEncoder(ColumnEncoder):
    program: Program

    def __init__(self, templates: Templates, n_columns: int, vocabulary: TemplateVocabulary | None = None) -> None:
        super().__init__(templates, n_columns)
        self.kind = "templates with vectors" if templates._used_vectors else "templates"
        self.compiled = templates._compiler.compile(n_columns)
        self.program = self.compiled.program
        self.adds_columns = bool(self.compiled.phrases)
        self._phrase_views = [_kernels.current().text.view_chain(each.views) for each in self.compiled.phrases]
        if vocabulary is None:
            no_keys = np.zeros((0, self.program.key_width), np.int32)
            vocabulary = TemplateVocabulary(Strings.of(MARKERS), dict.fromkeys(ChainFactor, no_keys))
        if any(keys.shape[1] != self.program.key_width for keys in vocabulary.keys.values()):
            raise ValueError("the keys do not fit the templates")
        self._index = _kernels.current().text.template_index(self.program, vocabulary)

    def _with(self, values: Strings, keys: dict[ChainFactor, Array]) -> Self:
        return type(self)(self.templates, self.n_columns, TemplateVocabulary(values, keys))

    def with_templates(self, templates: Templates) -> Self:
        """Make an encoder of the same attributes, from templates that equal this one's."""
        return type(self)(templates, self.n_columns, self._index.vocabulary())

    def index(self) -> TemplateIndex:
        return self._index

    def prepare(self, inputs: Tokens) -> Tokens:
        """Add a column for each phrase template."""
        phrases = zip(self.compiled.phrases, self._phrase_views, strict=True)
        added = [each.gazetteer.describe(views(inputs.columns[each.column]), inputs.bounds) for each, views in phrases]
        return inputs._replace(columns=(*inputs.columns, *added)) if added else inputs

    def encode(self, inputs: Tokens, learn: bool) -> Batch:
        return self._index.encode(inputs, learn)

    def observe(self, inputs: Tokens, so_far: Observations) -> Observations:
        """Note the lexicons that have an entry among these tokens, and the columns that have a space."""
        spaced = {each for each in self.templates._spaced_entries if (inputs.columns[each].data == ord(" ")).any()}
        phrases = zip(self.compiled.phrases, inputs.columns[self.n_columns :], strict=True)
        matched = {each.gazetteer.title for each, cells in phrases if has_entry(cells)}
        for title, column, views in self.compiled.lexicon_tests:
            if title not in matched | so_far.matched_lexicons:
                cells = _kernels.current().text.view_chain(views)(inputs.columns[column])
                if any(decode_text(cell) in self.templates._lexicons[title] for cell in set(cells.tolist())):
                    matched.add(title)
        return so_far.join(Observations(spaced_columns=frozenset(spaced), matched_lexicons=frozenset(matched)))

    def check_observations(self, observed: Observations) -> None:
        templates = self.templates
        used = templates._titles("phrase") | templates._titles("member") | templates._titles("lookup")
        for title in sorted(used - observed.matched_lexicons):
            example = min(templates._lexicons[title], default="")[:80]
            problem = f"no entry of the lexicon {title!r}, such as {example!r}, matches any training tokens"
            advice = "Only phrase() matches several tokens" if " " in example else "Check their case and spelling"
            raise ValueError(f"{problem}, so the model would learn nothing from it. {advice}, or leave it out")
        for column, (title, entry) in self.templates._spaced_entries.items():
            if column not in observed.spaced_columns:
                problem = f"no training token has a space, so entries of {title!r} such as {entry!r} never matched"
                warnings.warn(
                    f"{problem}: member() compares one token with a whole entry, unlike phrase()", stacklevel=2
                )

    def n_attributes(self, factor: ChainFactor) -> int:
        return self._index.n_attributes(factor)

    def cell_values(self) -> Strings:
        return self._index.vocabulary().values

    def select(self, kept: Ids) -> Self:
        """Keep these attributes, and only the cell values that they have."""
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
        """Name each attribute, as in "pos[-1] & pos[0]=<start>|DT".

        A backslash keeps a cell from reading as a marker or as two cells.
        """
        values, keys = self._index.vocabulary()
        markers = "start|end|unknown" if self.program.whole_views else "start|end"
        special = re.compile(rf"[\\|]|^<(?=({markers})>\Z)")
        shown = [
            decode_text(each[1:]) if each in (*MARKERS, UNKNOWN_WORD) else special.sub(r"\\\g<0>", decode_text(each))
            for each in values.tolist()
        ]
        arities = [len(pattern.cells) for pattern in self.program.patterns]
        heads = [
            f"{text}=" if arity else text for text, arity in zip(self.compiled.pattern_texts, arities, strict=True)
        ]
        return [heads[p] + "|".join([shown[v] for v in cells[: arities[p]]]) for p, *cells in keys[factor].tolist()]

    def _pattern_names(self) -> list[bytes]:
        return [b"%d" % number for number in range(len(self.program.patterns))]

    def _used_cells(self, patterns: Array) -> Array:
        """Mark the places of these patterns' keys that are not padding."""
        arities = np.array([len(pattern.cells) for pattern in self.program.patterns])
        return np.arange(self.program.key_width) <= arities[patterns, None]

    def spell(self) -> Spelling:
        """Spell each attribute as its pattern's number and then its cells, each followed by CELL_END."""
        values, all_keys = self._index.vocabulary()
        words = Strings.of([word + CELL_END for word in (*values.tolist(), *self._pattern_names())])

        def spell_keys(keys: Array) -> Strings:
            is_used = self._used_cells(keys[:, 0])
            keys[:, 0] += values.n_strings
            cells = words.take(keys[is_used])
            return Strings(cells.data, cells.offsets[bounds_of(is_used.sum(axis=1))])

        return {factor: spell_keys(keys) for factor, keys in all_keys.items()}

    def from_spelling(self, spelling: Spelling) -> Self:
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
        fields |= self.templates._reading._asdict()
        arrays = string_arrays("text", values) | {name: keys[each] for each, name in KEY_ARRAYS.items()}
        of_vectors = vocabulary_contents(self.templates._used_vectors)
        return Contents(fields | of_vectors.fields, arrays | of_vectors.arrays)

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        fields = contents.fields
        templates = Templates(fields["templates"], fields["names"], fields["lexicons"], read_vocabularies(contents))
        templates._read_as(WordReading(*(fields.get(name) is True for name in WordReading._fields)))
        values = contents.strings("text")
        if values.between(0, len(MARKERS)).tolist() != list(MARKERS):
            raise ValueError("its cell values do not begin with the markers")
        all_keys = {factor: contents.array(name, np.int32, ndim=2) for factor, name in KEY_ARRAYS.items()}
        return cls(templates, contents.integer("n_columns", MAX_COLUMNS), TemplateVocabulary(values, all_keys))
