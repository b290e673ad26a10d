"""The templates of CRF++ or Wapiti as a `Program`, so that they run on the kernels of our own templates.

Those know an attribute by its key: a template, and its cells' values. These know it by its expansion, which several
keys may share, as "a/b" + "c" and "a" + "b/c" do. So training spells out the keys that it meets, and tagging cuts each
expansion into keys in every way that it can be cut.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from ... import _kernels
from ..._core.arrays import Array, bounds_of
from ..._core.limits import MAX_CELLS, MAX_OFFSET
from ..._core.strings import NO_STRINGS, Strings
from ..._kernels.contract.text import (
    EDGE,
    STATE,
    ChainFactor,
    Pattern,
    Program,
    TemplateIndex,
    TemplateVocabulary,
    Tokens,
    View,
)
from .expansion import Expanded, FactorTemplates

KEYS_PER_ATTRIBUTE = 8  # on average. A model that has more is tagged through its expansions


class TooManyKeys(Exception):
    pass


class Cutter:
    """A cutter finds the values that a template's macros may have had, in some expansions."""

    def __init__(self, expansions: Strings) -> None:
        self.data, self.offsets = expansions
        self.room = KEYS_PER_ATTRIBUTE * expansions.n_strings + 10_000
        self.heads = {b"": np.arange(expansions.n_strings)}  # for each text, the expansions that begin with it
        self.occurrences = cache(self._occurrences)

    def _beginning_with(self, head: bytes) -> Array:
        for size in range(len(head)):
            if head[: size + 1] not in self.heads:
                ids = self.heads[head[:size]]
                ids = ids[self.offsets[ids] + size < self.offsets[ids + 1]]
                self.heads[head[: size + 1]] = ids[self.data[self.offsets[ids] + size] == head[size]]
        return self.heads[head]

    def _occurrences(self, literal: bytes) -> Array:
        if not literal:
            return np.arange(len(self.data) + 1)
        places = np.flatnonzero(self.data[: max(len(self.data) - len(literal) + 1, 0)] == literal[0])
        for k in range(1, len(literal)):
            places = places[self.data[places + k] == literal[k]]
        return places

    def cut(self, literals: list[bytes]) -> tuple[Array, Array]:
        """List every way to read an expansion as these literals with values between them.

        The results are each way's expansion, and where each of its values starts and ends (ways x macros x 2).
        """
        head, *rest = literals
        ids = self._beginning_with(head)
        spare = self.offsets[ids + 1] - self.offsets[ids] - sum(map(len, literals))
        if not rest:
            return ids[spare == 0], np.empty((np.count_nonzero(spare == 0), 0, 2), np.int64)
        *between, tail = rest
        ids = ids[spare >= 0]
        for k, byte in enumerate(tail):
            ids = ids[self.data[self.offsets[ids + 1] - len(tail) + k] == byte]
        cuts = [self.offsets[ids] + len(head)]
        for literal in between:
            places = self.occurrences(literal)
            firsts = np.searchsorted(places, cuts[-1])
            ends = np.searchsorted(places, self.offsets[ids + 1] - len(tail) - len(literal), "right")
            counts = np.maximum(ends - firsts, 0)
            if counts.sum() > self.room:
                raise TooManyKeys
            ways = np.repeat(np.arange(len(ids)), counts)
            at = places[(firsts - bounds_of(counts)[:-1])[ways] + np.arange(len(ways))]
            ids = ids[ways]
            cuts = [*(each[ways] for each in cuts), at, at + len(literal)]
        self.room -= len(ids)
        if self.room < 0:
            raise TooManyKeys
        cuts.append(self.offsets[ids + 1] - len(tail))
        return ids, np.stack(cuts, axis=1).reshape(len(ids), len(rest), 2)


class MacroProgram(NamedTuple):
    program: Program
    literals: list[list[bytes]]  # of each pattern

    @classmethod
    def of(cls, parsed: FactorTemplates, n_columns: int, padding: list[bytes]) -> Self | None:
        """Compile the templates, or return None if there are none, or if a pattern cannot express one of them."""
        listed = [(factor is EDGE, template) for factor in (STATE, EDGE) for template in parsed[factor]]
        macros = [macro for _, template in listed for macro in template.macros]
        is_wide = any(len(template.macros) > MAX_CELLS for _, template in listed)
        if not listed or is_wide or any(macro.is_absolute or abs(macro.row) > MAX_OFFSET for macro in macros):
            return None
        paths = dict.fromkeys((macro.column, transform) for macro in macros for transform in (None, macro.transform))
        number_of = {path: number for number, path in enumerate(sorted(paths, key=lambda path: path[0]))}
        views = [
            View(column, number_of[column, None], "ascii_lower" if transform is bytes.lower else "search", 0, transform)
            if transform
            else View(column, -1, "cell", 0, bytes)
            for column, transform in number_of
        ]
        patterns = [
            Pattern(is_edge, tuple((number_of[macro.column, macro.transform], macro.row) for macro in template.macros))
            for is_edge, template in listed
        ]
        program = Program(n_columns, tuple(views), tuple(patterns), tuple(padding))
        return cls(program, [template.literals for _, template in listed])

    def _spell(self, keys: Array, values: Strings) -> Strings:
        literals = Strings.of([literal for each in self.literals for literal in each])
        first_literals = values.n_strings + bounds_of(list(map(len, self.literals)))
        parts = np.empty((len(keys), 2 * keys.shape[1] - 1), np.int64)  # literals, with the values between them
        parts[:, ::2] = first_literals[keys[:, :1]] + np.arange(keys.shape[1])
        parts[:, 1::2] = keys[:, 1:]
        n_parts = 2 * np.diff(first_literals)[keys[:, 0]] - 1
        text, offsets = Strings.joined([values, literals])
        places = np.stack([offsets[:-1], offsets[1:]], axis=1)[:, None]
        listed = places.take(parts[np.arange(parts.shape[1]) < n_parts[:, None]], axis=0)
        gathered = _kernels.current().text.gather(text.tobytes(), listed, 0)
        return Strings(gathered.data, gathered.offsets[bounds_of(n_parts)])

    def expand(self, tokens: Tokens) -> dict[ChainFactor, Expanded]:
        """Expand the templates at each token, and spell each distinct key only once."""
        no_keys = dict.fromkeys(ChainFactor, np.zeros((0, self.program.key_width), np.int32))
        index = _kernels.current().text.template_index(self.program, TemplateVocabulary(NO_STRINGS, no_keys))
        batch = index.encode(tokens, True)
        values, keys = index.vocabulary()
        expanded = {}
        for factor, entries in batch.by_factor().items():
            n_templates = sum(pattern.is_edge == (factor is EDGE) for pattern in self.program.patterns)
            places = entries.ids.reshape(tokens.bounds[-1], n_templates)
            expanded[factor] = Expanded(self._spell(keys[factor], values), places)
        return expanded

    def index_of(self, spelling: dict[ChainFactor, Strings]) -> TemplateIndex | None:
        """Make an index from keys to the numbers of these expansions, or return None if there are too many keys."""
        text = _kernels.current().text
        values = text.string_index(NO_STRINGS)
        width = self.program.key_width
        keys = {factor: [np.zeros((0, width), np.int32)] for factor in ChainFactor}
        ids = {factor: [np.zeros(0, np.int64)] for factor in ChainFactor}
        cutters = {factor: Cutter(expansions) for factor, expansions in spelling.items()}
        texts = {factor: expansions.data.tobytes() for factor, expansions in spelling.items()}
        for number, (pattern, literals) in enumerate(zip(self.program.patterns, self.literals, strict=True)):
            factor = EDGE if pattern.is_edge else STATE
            try:
                found, places = cutters[factor].cut(literals)
            except TooManyKeys:
                return None
            rows = np.zeros((len(found), width), np.int32)
            rows[:, 0] = number
            for j in range(len(pattern.cells)):
                rows[:, 1 + j] = values.find(text.gather(texts[factor], places, j), True)
            keys[factor].append(rows)
            ids[factor].append(found)
        vocabulary = TemplateVocabulary(values.strings(), {each: np.concatenate(keys[each]) for each in ChainFactor})
        return text.template_index(self.program, vocabulary, {each: np.concatenate(ids[each]) for each in ChainFactor})
