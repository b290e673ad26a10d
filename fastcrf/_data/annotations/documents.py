"""Makes texts and spans of a column file: a space between tokens, and a line break between sentences."""

import re
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np

from ..._core.errors import Place, Remedy
from ..._labels.prefixes import Tag
from ..._labels.schemes import find_spans, form_spans, read_tags
from ..columns import conllu
from ..columns.chunks import list_cells
from ..columns.column_names import Role
from ..columns.column_roles import choose_columns, label_levels
from ..columns.options import Column
from ..columns.table_layout import Field, Layout
from ..columns.token_file import TokenFile
from .records import BadRecords, Record

_DOCUMENT_MARK = re.compile(rb'^[ \t]*("?-DOCSTART-|# ?newdoc\b)', re.MULTILINE)


class AnnotatedSentence(NamedTuple):
    words: list[str]
    levels: tuple[list[str | None], ...]  # the labels of each level of nesting
    document: Any  # the same for all the sentences of one
    line: int


def _label_fields(layout: Layout, word: Column | None, label: Column | None) -> list[Field]:
    if label is not None:
        return [layout.field(label)]
    if not layout.is_conllu:
        return list(map(Field, label_levels(layout, [] if word is None else [layout.field(word).column])))
    if key := conllu.key_with_spans(layout.sample[conllu.MISC]):
        return [Field(conllu.MISC, key)]
    raise layout.error("its first rows have no labels of spans", Remedy("To name their field", {"label": ...}))


def _sentences(table: TokenFile, word: Field, labels: list[Field]) -> list[AnnotatedSentence]:
    layout = table.layout
    readers = list(map(table.label_reader, labels))
    ids = [Field(column) for column in layout.grouping.ids if layout.role(column) is Role.DOCUMENT]
    sentences: list[AnnotatedSentence] = []
    n_marks = len(_DOCUMENT_MARK.findall(table.head))
    name = None  # of the document, where a column has that
    for chunk in map(table.parse, table.blocks):
        bounds = chunk.rows.bounds
        starts = chunk.row_starts[bounds[:-1]]
        marks = [found.start() for found in _DOCUMENT_MARK.finditer(chunk.block.text)]
        numbers = (n_marks + np.searchsorted(marks, starts)).tolist()
        line_ends = np.flatnonzero(np.frombuffer(chunk.block.text, np.uint8) == ord("\n"))
        lines = (chunk.block.first_line + np.searchsorted(line_ends, starts)).tolist()
        names = list_cells(chunk.cells(ids[0]), bounds) if ids else [[""]] * len(starts)
        levels = zip(*(reader.read(chunk) for reader in readers), strict=True)
        for words, own, number, line, (cell, *_) in zip(
            list_cells(chunk.cells(word), bounds), levels, numbers, lines, names, strict=True
        ):
            name = cell or name
            sentences.append(AnnotatedSentence(words, own, (number, name), line))
        n_marks += len(marks)
    return sentences if n_marks or ids else [each._replace(document=k) for k, each in enumerate(sentences)]


def _tags_of(labels: set[str], layout: Layout, is_named: bool) -> dict[Any, Tag]:
    """Read the labels. One with no prefix goes on with itself, as in a model's spans."""
    tags = read_tags(labels)
    if not (is_named or "O" in labels or form_spans(tags)):
        problem = f"its labels, such as {min(labels)!r}, spell no spans, so it is for read_conll"
        raise layout.error(problem, Remedy("To take each run of one label of a column for a span", {"label": ...}))
    return {label: tag if tag.role else Tag("I", tag.kind) for label, tag in tags.items()}


def _record(sentences: list[AnnotatedSentence], tags: dict[Any, Tag], place: Place) -> Record:
    spans = set()
    offset = 0
    for words, levels, *_ in sentences:
        starts = list(accumulate((len(word) + 1 for word in words), initial=offset))
        found = (span for labels in levels for span in find_spans([tags[label] for label in labels]))
        spans |= {(starts[first], starts[last] - 1, kind or "span") for first, last, kind in found}
        offset = starts[-1]
    return Record({"text": "\n".join(" ".join(each.words) for each in sentences), "ents": sorted(spans)}, place)


def read_documents(table: TokenFile, word: Column | None, label: Column | None, bad: BadRecords) -> Iterator[Record]:
    """Yield a record for each document, or for each sentence where the file marks no documents."""
    layout = table.layout
    if not table.has_tokens():
        return
    labels = _label_fields(layout, word, label)
    fields, _ = choose_columns(layout, None if word is None else [word], labels[0])
    sentences = _sentences(table, fields[0], labels)
    known = {label for each in sentences for level in each.levels for label in level if label is not None}
    tags = _tags_of(known or {"O"}, layout, label is not None)
    for _, group in groupby(sentences, lambda sentence: sentence.document):
        own = list(group)
        place = Place(table.name, own[0].line)
        if any(None in level for each in own for level in each.levels):
            bad.add(place.error("some tokens of this text have no known label, so its list of spans is not complete"))
        else:
            yield _record(own, tags, place)
