"""Makes texts and spans of a column file: a space between tokens, and a line break between sentences."""

from collections.abc import Iterator
from itertools import accumulate, groupby, repeat
from typing import Any, NamedTuple

import numpy as np

from ..._core.errors import Place, Remedy
from ..._labels.prefixes import Tag
from ..._labels.schemes import CONTINUING_ROLES, find_spans, form_spans, read_tags
from ..columns import conllu
from ..columns.chunks import list_cells
from ..columns.column_roles import choose_columns, label_levels
from ..columns.options import Column
from ..columns.passages import DocumentMarks
from ..columns.table_layout import Field, Layout
from ..columns.token_file import TokenFile
from .records import Record


class AnnotatedSentence(NamedTuple):
    words: list[str]
    levels: tuple[list[str | None], ...]  # the labels of each level of nesting
    document: int  # the same for all the sentences of one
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
    readers = list(map(table.label_reader, labels))
    marks = DocumentMarks(table)
    sentences: list[AnnotatedSentence] = []
    n_marked = 0
    for chunk in map(table.parse, table.blocks):
        bounds = chunk.rows.bounds
        begins = marks.begin_in(chunk)
        numbers = (n_marked + np.cumsum(begins)).tolist()
        line_ends = np.flatnonzero(np.frombuffer(chunk.block.text, np.uint8) == ord("\n"))
        lines = (chunk.block.first_line + np.searchsorted(line_ends, chunk.row_starts[bounds[:-1]])).tolist()
        levels = zip(*(reader.read(chunk) for reader in readers), strict=True) if readers else repeat(())
        sentences += map(AnnotatedSentence, list_cells(chunk.cells(word), bounds), levels, numbers, lines)
        n_marked += int(begins.sum())
    is_marked = n_marked or marks.is_pending
    return sentences if is_marked else [each._replace(document=k) for k, each in enumerate(sentences)]


def _tags_of(labels: set[str], layout: Layout, is_named: bool) -> dict[Any, Tag]:
    """Read the labels. One with no prefix goes on with itself, as in a model's spans."""
    tags = read_tags(labels)
    if not (is_named or "O" in labels or form_spans(tags)):
        problem = f"its labels, such as {min(labels)!r}, spell no spans, so it is for read_conll"
        raise layout.error(problem, Remedy("To take each run of one label of a column for a span", {"label": ...}))
    return {label: tag if tag.role else Tag("I", tag.kind) for label, tag in tags.items()}


def _spans_of(labels: list[str | None], tags: dict[Any, Tag]) -> list[tuple[int, int, str | None]]:
    """Find a sentence's spans, and its unknown stretches. A span whose beginning is unknown is part of one."""
    own = [Tag("O", "") if label is None else tags[label] for label in labels]
    spans = [(first, last, kind or "span") for first, last, kind in find_spans(own)]
    if None not in labels:
        return [*spans]
    is_unknown = [label is None for label in labels]
    has_beginnings = any(tag.role == "B" for tag in tags.values())
    for first, last, _ in spans:
        if has_beginnings and first and is_unknown[first - 1] and own[first].role in CONTINUING_ROLES:
            is_unknown[first:last] = [True] * (last - first)
    runs = np.flatnonzero(np.diff([False, *is_unknown, False])).reshape(-1, 2).tolist()
    return [*(span for span in spans if not is_unknown[span[0]]), *((first, last, None) for first, last in runs)]


def _record(sentences: list[AnnotatedSentence], tags: dict[Any, Tag], place: Place) -> Record:
    spans: dict[tuple[int, int, str | None], None] = {}
    offset = 0
    for words, levels, *_ in sentences:
        starts = list(accumulate((len(word) + 1 for word in words), initial=offset))
        found = (span for labels in levels for span in _spans_of(labels, tags))
        spans |= dict.fromkeys((starts[first], starts[last] - 1, kind) for first, last, kind in found)
        offset = starts[-1]
    return Record({"text": "\n".join(" ".join(each.words) for each in sentences), "ents": list(spans)}, place)


def read_documents(table: TokenFile, word: Column | None, label: Column | None, needs_labels: bool) -> Iterator[Record]:
    """Yield a record for each document, or for each sentence where the file marks no documents."""
    layout = table.layout
    if not table.has_tokens():
        return
    are_words_known = word is not None or layout.is_conllu or len(layout.annotated) == 1
    labels = [] if are_words_known and not needs_labels else _label_fields(layout, word, label)
    fields, _ = choose_columns(layout, None if word is None else [word], labels[0] if labels else None)
    sentences = _sentences(table, fields[0], labels)
    known = {label for each in sentences for level in each.levels for label in level if label is not None}
    tags = _tags_of(known or {"O"}, layout, label is not None)
    for _, group in groupby(sentences, lambda sentence: sentence.document):
        own = list(group)
        yield _record(own, tags, Place(table.name, own[0].line))
