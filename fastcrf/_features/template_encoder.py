"""Raw tokens through fastcrf's own templates."""

import re
from typing import Any, Self

import numpy as np

from .. import _kernels
from .._kernels.arrays import MARKERS, Array, Texts, bounds_of, decode_text
from .._kernels.contract import Parsed, TemplateReader
from .._storage import Contents
from .encoders import ColumnEncoder, stored_texts, string_table, take_texts
from .templates import MAX_COLUMNS, Templates

CELL_END = b"\xfe"  # in no UTF-8 text, and in neither marker


class TemplateEncoder(ColumnEncoder):
    kind = "templates"
    reader: TemplateReader

    def __init__(
        self, templates: Templates, n_columns: int, vocabulary: tuple[Texts, Array, Array] | None = None
    ) -> None:
        super().__init__(templates, n_columns)
        self.program = templates._compile(n_columns)
        no_keys = np.zeros((0, self.program.key_width), np.int32)
        values, keys, edge_keys = vocabulary or (Texts.of(MARKERS), no_keys, no_keys)
        if keys.shape[1] != self.program.key_width or edge_keys.shape[1] != self.program.key_width:
            raise ValueError("the keys do not fit the templates")
        self.reader = _kernels.current().template_reader(self.program, values, keys, edge_keys)
        self.sizes = len(keys), len(edge_keys)

    def cells(self, text: bytes, spans: Array, bounds: Array) -> Parsed:
        return self.reader.cells(text, spans, bounds)

    def select(self, states: Array, edges: Array) -> Self:
        values, keys, edge_keys = self.reader.vocabulary()
        keys, edge_keys = keys[states], edge_keys[edges]
        used = np.arange(len(values.offsets) - 1) < len(MARKERS)
        used[keys[:, 1:]] = used[edge_keys[:, 1:]] = True
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        for each in (keys, edge_keys):
            each[:, 1:] = renumbered[each[:, 1:]]
        return type(self)(self.templates, self.n_columns, (take_texts(values, np.flatnonzero(used)), keys, edge_keys))

    def _pattern_names(self) -> list[bytes]:
        return [b"%d" % number for number in range(len(self.program.patterns))]

    def _used_cells(self, patterns: Array) -> Array:
        """Which places of these patterns' keys are not padding."""
        arities = np.array([len(pattern.cells) for pattern in self.program.patterns])
        return np.arange(self.program.key_width) <= arities[patterns, None]

    def spell(self) -> tuple[Texts, Texts]:
        """The pattern's number and then the cells, each followed by CELL_END."""
        values, *both = self.reader.vocabulary()
        words = Texts.of([word + CELL_END for word in (*values.tolist(), *self._pattern_names())])

        def spell_keys(keys: Array) -> Texts:
            is_used = self._used_cells(keys[:, 0])
            keys[:, 0] += len(values.offsets) - 1
            cells = take_texts(words, keys[is_used])
            return Texts(cells.data, cells.offsets[bounds_of(is_used.sum(axis=1))])

        return spell_keys(both[0]), spell_keys(both[1])

    def spelled(self, states: Texts, edges: Texts, block_sizes: dict[bytes, int]) -> Self:
        values, patterns = string_table(Texts.of(MARKERS)), string_table(Texts.of(self._pattern_names()))

        def read_keys(names: Texts) -> Array:
            ends = np.flatnonzero(is_end := names.data == CELL_END[0])
            cells = Texts(names.data[~is_end], np.append(0, ends - np.arange(len(ends))))
            firsts = np.searchsorted(ends, names.offsets[:-1])
            numbers = patterns.find(take_texts(cells, firsts), False)
            keys = np.zeros((len(firsts), self.program.key_width), np.int32)
            keys[self._used_cells(numbers)] = values.find(cells, True)
            keys[:, 0] = numbers
            return keys

        keys = read_keys(states), read_keys(edges)
        return type(self)(self.templates, self.n_columns, (values.vocabulary(), *keys))

    def names(self, edges: bool = False) -> list[str]:
        """As in "pos[-1] & pos[0]=<start>|DT". A backslash keeps a cell from reading as a marker or as two cells."""
        values, *keys = self.reader.vocabulary()
        special = re.compile(r"[\\|]|^<(?=(start|end)>\Z)")
        shown = ["<start>", "<end>", *(special.sub(r"\\\g<0>", decode_text(each)) for each in values.tolist()[2:])]
        arities = [len(pattern.cells) for pattern in self.program.patterns]
        heads = [text + "=" * bool(arity) for text, arity in zip(self.templates.templates, arities, strict=True)]
        return [heads[p] + "|".join([shown[v] for v in cells[: arities[p]]]) for p, *cells in keys[edges].tolist()]

    def contents(self) -> Contents:
        values, keys, edge_keys = self.reader.vocabulary()
        fields: dict[str, Any] = dict(zip(("templates", "names", "lexicons"), self.templates._arguments(), strict=True))
        arrays = {"text": values.data, "text_offsets": values.offsets, "state_keys": keys, "edge_keys": edge_keys}
        return Contents(fields | {"n_columns": self.n_columns}, arrays)

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        fields, values = contents.fields, stored_texts(contents)
        templates = Templates(fields["templates"], fields["names"], fields["lexicons"])
        keys, edge_keys = (contents.array(name, np.int32, ndim=2) for name in ("state_keys", "edge_keys"))
        if Texts(values.data[: sum(map(len, MARKERS))], values.offsets[:3]).tolist() != list(MARKERS):
            raise ValueError("its cell values do not begin with the markers")
        for each in (keys, edge_keys):
            limits = [len(templates.templates)] + [len(values.offsets) - 1] * (each.shape[1] - 1)
            if each.size and any(
                column.max() >= limit for column, limit in zip(each.view(np.uint32).T, limits, strict=True)
            ):
                raise ValueError("an attribute's key is out of range")
        return cls(templates, contents.count("n_columns", MAX_COLUMNS), (values, keys, edge_keys))
