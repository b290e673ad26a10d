"""From strings and from templates' keys to ids, with plain dicts."""

from typing import Any

import numpy as np

from ...._core.arrays import Array, split_runs
from ...._core.strings import Strings, decode_text, encode_text
from ...contract.sentences import FACTS
from ...contract.text import (
    EDGE,
    MARKERS,
    STATE,
    UNKNOWN_WORD,
    Batch,
    ChainFactor,
    Entries,
    Hiding,
    Program,
    TemplateVocabulary,
    Tokens,
)
from .sentences import sentence_case

Token = tuple[Any, ...]  # its cells, with None for the usual value of a fact, and last its `Hiding`


class Ids(dict[Any, int]):
    def __init__(self, keys: list[Any]) -> None:
        super().__init__((key, number) for number, key in enumerate(keys))
        if len(self) < len(keys):
            raise ValueError("a vocabulary lists an entry twice")

    def find(self, key: Any, learn: bool) -> int:
        return self.setdefault(key, len(self)) if learn else self.get(key, -1)


class StringIndex:
    def __init__(self, strings: Strings) -> None:
        self.ids = Ids(strings.tolist())

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, strings: Strings, learn: bool) -> Array:
        return np.array([self.ids.find(string, learn) for string in strings.tolist()], np.int32)

    def strings(self) -> Strings:
        return Strings.of(self.ids)


class TemplateIndex:
    def __init__(
        self, program: Program, vocabulary: TemplateVocabulary, ids: dict[ChainFactor, Array] | None = None
    ) -> None:
        self.program = program
        self.values = Ids(vocabulary.values.tolist())
        self.keys = {factor: Ids(list(map(tuple, keys.tolist()))) for factor, keys in vocabulary.keys.items()}
        for factor, numbers in (ids or {}).items():
            self.keys[factor].update(zip(list(self.keys[factor]), numbers.tolist(), strict=True))
        for keys in vocabulary.keys.values():
            limits = [len(program.patterns), *[len(self.values)] * (program.key_width - 1)]
            if ((keys < 0) | (keys >= limits)).any():
                raise ValueError("malformed arrays: a key is out of range")
        is_edge = np.array([pattern.is_edge for pattern in program.patterns], bool)
        if any((is_edge[keys[:, 0]] != (factor is EDGE)).any() for factor, keys in vocabulary.keys.items()):
            raise ValueError("malformed arrays: a key is misplaced")
        self.known_words = {
            value
            for keys in self.keys.values()
            for number, *values in keys
            for (view, _), value in zip(program.patterns[number].cells, values, strict=False)
            if view == program.folded_view
        }
        self.n_given_values = len(self.values)  # one that is learnt later is no unknown word

    def n_attributes(self, factor: ChainFactor) -> int:
        return len(self.keys[factor])

    def cell_at(self, sequence: list[Token], at: int, column: int) -> bytes:
        if 0 <= at < len(sequence):
            return sequence[at][column]
        padding = self.program.padding
        reach = len(padding) // 2
        return padding[max(reach + at, 0) if at < 0 else min(reach + at - len(sequence), 2 * reach - 1)]

    def view_of(self, cell: bytes, number: int) -> bytes:
        view = self.program.views[number]
        return cell if view.parent < 0 or cell in MARKERS else view.call(self.view_of(cell, view.parent))

    def value_at(self, sequence: list[Token], at: int, number: int, learn: bool) -> bytes | None:
        """Give what a view makes of a token, or None if that makes no attribute."""
        program, view = self.program, self.program.views[number]
        cell = self.cell_at(sequence, at, view.column)
        if cell is None:
            return None
        value = self.view_of(cell, number)
        if view.column or not program.whole_views or not 0 <= at < len(sequence):
            return value
        hiding = sequence[at][-1]
        if number in program.whole_views:
            word = self.values.find(self.view_of(cell, program.folded_view), False)
            is_unknown = not learn and word < self.n_given_values and word not in self.known_words
            return UNKNOWN_WORD if hiding or is_unknown else value
        is_affix = view.function in ("prefix", "suffix")
        return None if hiding == Hiding.DIGITS and is_affix and any(map(str.isdigit, decode_text(value))) else value

    def attribute_at(self, sequence: list[Token], t: int, number: int, learn: bool) -> int:
        pattern = self.program.patterns[number]
        if pattern.is_edge and t == 0:
            return -1
        key = [number] + [0] * (self.program.key_width - 1)
        for j, (view, offset) in enumerate(pattern.cells, 1):
            value = self.value_at(sequence, t + offset, view, learn)
            if value is None:
                return -1
            key[j] = self.values.find(value, learn)
        return self.keys[EDGE if pattern.is_edge else STATE].find(tuple(key), learn)

    def fact_column(self, tokens: Tokens, fact: str) -> list[bytes | None]:
        codes = [0] * tokens.bounds[-1] if tokens.spaces is None else tokens.spaces.tolist()
        if fact == "sentence_case":
            sentences = split_runs(list(map(decode_text, tokens.columns[0].tolist())), tokens.bounds)
            codes = np.repeat(list(map(sentence_case, sentences)), np.diff(tokens.bounds)).tolist()
        return [encode_text(FACTS[fact][code]) if code else None for code in codes]

    def encode(self, tokens: Tokens, learn: bool) -> Batch:
        columns: list[Any] = [column.tolist() for column in tokens.columns]
        columns += [self.fact_column(tokens, fact) for fact in self.program.facts]
        columns.append([Hiding.NOTHING] * tokens.bounds[-1] if tokens.hidden is None else tokens.hidden.tolist())
        sequences = split_runs(list(zip(*columns, strict=True)), tokens.bounds)

        def entries(is_edge: bool) -> Entries:
            numbers = [number for number, pattern in enumerate(self.program.patterns) if pattern.is_edge == is_edge]
            ids = [
                self.attribute_at(sequence, t, number, learn)
                for sequence in sequences
                for t in range(len(sequence))
                for number in numbers
            ]
            return Entries.even(np.array(ids, np.int32).reshape(tokens.bounds[-1], len(numbers)))

        has_edges = any(pattern.is_edge for pattern in self.program.patterns)
        return Batch(tokens.bounds, entries(False), entries(True) if has_edges else None)

    def vocabulary(self) -> TemplateVocabulary:
        width = self.program.key_width
        keys = {factor: np.array(list(ids), np.int32).reshape(-1, width) for factor, ids in self.keys.items()}
        return TemplateVocabulary(Strings.of(self.values), keys)
