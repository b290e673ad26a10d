"""Raw tokens through the templates of CRF++ or Wapiti. A template is expanded for many tokens at once."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from .. import _kernels
from .._kernels import inputs
from .._kernels.arrays import Array, Batch, Entries, Texts, bounds_of, encode_text, owners_of
from .._storage import Contents
from .attribute_encoder import AttributeEncoder
from .encoders import NO_TEXTS, ColumnEncoder, stored_texts
from .macros import Macro, MacroTemplates, Rule
from .templates import MAX_COLUMNS


class MacroEncoder(ColumnEncoder):
    kind = "macros"
    reader = None
    templates: MacroTemplates

    def __init__(
        self,
        templates: MacroTemplates,
        n_columns: int,
        vocabularies: tuple[Texts, Texts] = (NO_TEXTS, NO_TEXTS),
        takes_more: bool = False,  # an imported model knows only how many columns it needs
    ) -> None:
        super().__init__(templates, n_columns)
        self.parts, self.takes_more = [AttributeEncoder(names, {}) for names in vocabularies], takes_more
        self.sizes = self.parts[0].sizes[0], self.parts[1].sizes[0]
        on_steps = [rule for rule in templates._rules if rule.on_steps]
        # A bigram template without macros is the plain transitions.
        self.rules = [rule for rule in templates._rules if rule.on_states], [rule for rule in on_steps if rule.macros]
        self.has_transitions = len(self.rules[1]) < len(on_steps)

    def read(self, sequences: Iterator[Any], first: int, n_tokens: int, learn: bool) -> Batch:
        rows, lengths = [], []
        for number, sequence in enumerate(sequences, first):
            lengths.append(len(tokens := inputs.as_tokens(sequence, number)))
            for position, token in enumerate(tokens):
                cells = token if isinstance(token, tuple | list) else (token,)
                fits = len(cells) >= self.n_columns if self.takes_more else len(cells) == self.n_columns
                if not fits or not all(map(str.__instancecheck__, cells)):
                    raise inputs.wrong_token(token, self.n_columns, number, position)
                rows.append(cells)
            if len(rows) + len(lengths) >= n_tokens:
                break
        return self._expand(rows, bounds_of(lengths), learn)

    def cells(self, text: bytes, spans: Array, bounds: Array) -> Batch:
        cuts = [*range(0, len(bounds) - 1, 64), len(bounds) - 1]  # so that few expansions are held at once
        pieces = [
            self._expand(_kernels.current().cut(text, spans[ends[0] : ends[-1]]), ends - ends[0], False)
            for ends in [bounds[first : last + 1] for first, last in pairwise(cuts)] or [bounds]
        ]
        return Batch(bounds, *(_joined([piece[part] for piece in pieces], bounds[-1]) for part in (1, 2)))

    def _expand(self, rows: list[Any], bounds: Array, learn: bool) -> Batch:
        padding, owners = self.templates._padding(), owners_of(bounds)
        starts, ends, reach = bounds[owners], bounds[owners + 1], len(padding) // 2

        @cache
        def column_of(column: int, transform: Any) -> Array:
            cells = [encode_text(row[column]) for row in rows] + padding
            return np.array(list(map(cache(transform), cells)) if transform else cells, object)

        @cache
        def values_of(macro: Macro) -> list[bytes]:
            origin = np.arange(len(rows)) if not macro.is_absolute else ends if macro.row < 0 else starts - 1
            at = origin + macro.row
            outside = np.where(at < starts, at - starts, at - ends).clip(-reach, reach - 1) + reach + len(rows)
            return column_of(macro.column, macro.transform)[
                np.where((starts <= at) & (at < ends), at, outside)
            ].tolist()

        def ids_of(rule: Rule, vocabulary: AttributeEncoder) -> Array:
            values = zip(*map(values_of, rule.macros), strict=True) if rule.macros else [()] * len(rows)
            names = list(map(rule.form.__mod__, values))
            return vocabulary.encode(vocabulary.read(iter([[names]]), 0, 1, learn), learn).states.ids

        tables = [np.empty((len(rows), len(rules)), np.int32) for rules in self.rules]
        for table, rules, vocabulary in zip(tables, self.rules, self.parts, strict=True):
            for number, rule in enumerate(rules):
                table[:, number] = ids_of(rule, vocabulary)
        tables[1][starts] = -1  # no step leads into a first token
        return Batch(bounds, _even_entries(tables[0]), _even_entries(tables[1]) if self.rules[1] else None)

    def encode(self, parsed: Any, learn: bool) -> Batch:
        return parsed

    def select(self, states: Array, edges: Array) -> Self:
        return self.spelled(self.parts[0].take(states), self.parts[1].take(edges), {})

    def spell(self) -> tuple[Texts, Texts]:
        return self.parts[0].reader.vocabulary(), self.parts[1].reader.vocabulary()

    def spelled(self, states: Texts, edges: Texts, block_sizes: dict[bytes, int]) -> Self:
        return type(self)(self.templates, self.n_columns, (states, edges), self.takes_more)

    def names(self, edges: bool = False) -> list[str]:
        return self.parts[edges].names()

    def contents(self) -> Contents:
        fields = dict(zip(("templates", "dialect"), self.templates._arguments(), strict=True))
        arrays = {}
        for name, part in zip(("text", "edge_text"), self.parts, strict=True):
            arrays[name], arrays[f"{name}_offsets"] = part.reader.vocabulary()
        return Contents(fields | {"n_columns": self.n_columns, "more_columns": self.takes_more}, arrays)

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        templates = MacroTemplates._of(contents.fields["templates"], contents.fields["dialect"])
        vocabularies = stored_texts(contents), stored_texts(contents, "edge_text")
        self = cls(templates, contents.count("n_columns", MAX_COLUMNS), vocabularies, contents.fields["more_columns"])
        if self.sizes[1] and not self.rules[1]:
            raise ValueError("it has edge attributes, but no template that makes them")
        return self


def _even_entries(ids: Array) -> Entries:
    """From tokens x templates."""
    return Entries(np.arange(len(ids) + 1) * ids.shape[1], ids.ravel(), None)


def _joined(pieces: list[Any], n_tokens: int) -> Any:
    if pieces[0] is None:
        return None
    ids = np.concatenate([piece.ids for piece in pieces])
    return _even_entries(ids.reshape(n_tokens, len(ids) // max(n_tokens, 1)))
