"""Puts labels into the file that their tokens came from. All else in it passes through."""

import json
from functools import cache

import numpy as np

from ... import _kernels
from ..._core.arrays import Array, split_runs
from ..._core.errors import Place, Remedy
from ..._core.strings import Strings, encode_text
from . import conllu
from .chunks import Chunk
from .dialects import Dialect
from .table_layout import Field

CONFIDENCE = b"Confidence"


class ColumnAppender:
    """An appender adds a column of labels after the last, and perhaps one of confidences.

    The labels that it is given are quoted already.
    """

    def __init__(self, labels: list[str], separator: str, has_header: bool = False) -> None:
        self.separator = separator.encode()
        self.has_header = has_header
        self.labels = Strings.of([self.separator + encode_text(label) for label in labels])

    def write_head(self, head: bytes, with_confidence: bool) -> bytes:
        names = [b"predicted", b"confidence"] if with_confidence else [b"predicted"]
        return self.separator.join([head.rstrip(b"\n").rstrip(b" "), *names]) + b"\n" if self.has_header else head

    def write(self, chunk: Chunk, path: Array, confidences: list[float] | None) -> bytes:
        places = np.stack([chunk.row_ends, chunk.row_ends], axis=1)
        if confidences is None:
            return _kernels.current().text.splice(chunk.block.text, places, self.labels, path)
        labels = self.labels.tolist()
        replacements = [
            b"%s%s%.4f" % (labels[k], self.separator, p) for k, p in zip(path.tolist(), confidences, strict=True)
        ]
        return _kernels.current().text.splice(chunk.block.text, places, Strings.of(replacements), np.arange(len(path)))


class ListAppender(ColumnAppender):
    """This appender adds a list of labels to each row that is a whole sequence, and perhaps a list of confidences."""

    def __init__(self, labels: list[str], dialect: Dialect, has_header: bool) -> None:
        super().__init__([], dialect.separator, has_header)
        self.names = labels
        self.dialect = dialect

    def write(self, chunk: Chunk, path: Array, confidences: list[float] | None) -> bytes:
        bounds = chunk.rows.bounds
        names = [self.names[label] for label in path.tolist()]
        columns = [names] if confidences is None else [names, confidences]
        rows = zip(*(split_runs(column, bounds) for column in columns), strict=True)
        cells = (["", *(self.dialect.quote(json.dumps(each, ensure_ascii=False)) for each in row)] for row in rows)
        replacements = Strings.of([encode_text(self.dialect.separator.join(row)) for row in cells])
        ends = chunk.row_ends[bounds[:-1]]
        return _kernels.current().text.splice(
            chunk.block.text, np.stack([ends, ends], axis=1), replacements, np.arange(len(ends))
        )


class FieldFiller:
    """A filler writes labels into a field of CoNLL-U. Confidences go in MISC, which always keeps its other entries."""

    def __init__(self, labels: list[str], field: Field) -> None:
        self.labels = Strings.of(list(map(encode_text, labels)))
        self.field = field
        self.is_merged = field.key is not None or field.column == conllu.MISC
        if field.key is None:
            self.entries = list(map(conllu.entries_of, self.labels.tolist()))
            self.replaced = {conllu.key_of(entry) for entries in self.entries for entry in entries}
        else:
            if any("|" in label for label in labels):
                problem = "a label with | in it would break the entries of CoNLL-U"
                raise Place("the model").error(problem, Remedy("To write JSON", {"jsonl": True}))
            self.entries = [[encode_text(f"{field.key}={label}")] for label in labels]
            self.replaced = {encode_text(field.key)}
        # A token that lacks the key reads as one of these labels, so it need not be given the key.
        has_spans = any(conllu.missing_beside(label) == b"O" for label in self.labels.tolist() if label != b"O")
        self.implied = [label == "_" or (label == "O" and has_spans) for label in labels]

    def write_head(self, head: bytes, with_confidence: bool) -> bytes:
        return head

    def _merge(self, cell: bytes, label: int) -> bytes:
        entries = self.entries[label]
        if self.field.key and self.implied[label]:
            had_key = any(conllu.key_of(entry) in self.replaced for entry in conllu.entries_of(cell))
            entries = entries if had_key and not entries[0].endswith(b"=_") else []
        return conllu.with_entries(cell, entries, self.replaced, self.field.column)

    def write(self, chunk: Chunk, path: Array, confidences: list[float] | None) -> bytes:
        column = self.field.column
        splice = _kernels.current().text.splice
        if confidences is None and not self.is_merged:
            return splice(chunk.text, chunk.rows.cells[:, column], self.labels, path)
        if self.is_merged:
            filled = list(map(cache(self._merge), chunk.cells(Field(column)).tolist(), path.tolist()))
        else:
            filled = list(map(self.labels.tolist().__getitem__, path.tolist()))
        by_column = {column: filled}
        if confidences is not None:
            cells = filled if column == conllu.MISC else chunk.cells(Field(conllu.MISC)).tolist()
            by_column[conllu.MISC] = [
                conllu.with_entries(cell, [b"%s=%.4f" % (CONFIDENCE, p)], [CONFIDENCE], conllu.MISC)
                for cell, p in zip(cells, confidences, strict=True)
            ]
        replacements = Strings.of([cell for row in zip(*by_column.values(), strict=True) for cell in row])
        places = chunk.rows.cells[:, list(by_column)].reshape(-1, 2)
        return splice(chunk.text, places, replacements, np.arange(replacements.n_strings))
