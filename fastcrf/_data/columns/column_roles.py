"""Chooses the columns of a table that make its tokens, and the one that has its labels."""

from collections.abc import Iterable
from typing import Any

from ..._core.errors import Remedy
from . import cells, conllu
from .column_names import Role
from .options import Column
from .table_layout import Field, Layout


def _named_as(layout: Layout, columns: Iterable[int], *roles: Role) -> list[int]:
    return [column for column in columns if layout.role(column) in roles]


def _ambiguous_label_error(layout: Layout, problem: str, columns: Iterable[int]) -> ValueError:
    remedies = [Remedy(f"If column {layout.describe(Field(each))} has the labels", {"label": each}) for each in columns]
    return layout.error(problem, *remedies)


def _span_columns(layout: Layout, columns: Iterable[int]) -> list[int]:
    """Find the columns of span labels, other than a column of chunks."""
    return [
        column
        for column in columns
        if cells.are_span_labels(layout.sample[column])
        and not cells.are_chunks(layout.sample[column])
        and layout.role(column) not in (Role.WORD, Role.FEATURE)
    ]


def _levels_beside(layout: Layout, label: int, candidates: list[int]) -> list[int]:
    """Find all the columns whose spans are of the label's kinds. An inner level may have shown no span so far."""
    if not cells.are_span_labels(layout.sample[label]):  # labels with no prefixes, such as PER and O
        own = set(layout.sample[label])
        often_outside = [k for k in candidates[1:] if 4 * layout.sample[k].count("O") >= len(layout.sample[k])]
        levels = [k for k in often_outside if k != label and "O" in own and own & set(layout.sample[k]) > {"O"}]
        return sorted([*levels, label])
    kinds = cells.span_kinds(layout.sample[label])
    levels = [label]
    for column in _span_columns(layout, candidates[1:]):
        others = cells.span_kinds(layout.sample[column])
        if column != label and (kinds & others or not kinds):
            levels.append(column)
    return sorted(levels)


def _label_under_header(layout: Layout, candidates: list[int]) -> int | None:
    last = candidates[-1]
    spans = _span_columns(layout, candidates)
    named = _named_as(layout, candidates, Role.LABEL)
    problem = "one column has span labels, and another is named as the labels"
    if cells.are_span_labels(layout.sample[last]) and (layout.role(last) is not Role.FEATURE or not spans):
        if named and layout.role(last) is Role.FEATURE:
            raise _ambiguous_label_error(layout, problem, [*named, last])
        return last
    if spans and last in named and not cells.are_mostly_placeholders(layout.sample[last]):
        raise _ambiguous_label_error(layout, problem, [*spans, last])
    likely = [column for column in spans if column in named] or spans or named
    if len(likely) > 1 and last not in likely and len(_levels_beside(layout, likely[-1], candidates)) < len(likely):
        raise _ambiguous_label_error(layout, "several columns may have the labels", likely)
    if likely:
        return likely[-1]
    return candidates[-2] if layout.role(last) in (Role.WORD, Role.TEXT) and len(candidates) > 1 else None


def _last_label(layout: Layout, candidates: list[int]) -> int:
    """Take the last column, unless it is mostly placeholders or measures."""
    *others, last = candidates
    sample = layout.sample[last]
    spans = _span_columns(layout, others)
    if cells.are_span_labels(sample) or not others:
        return last
    if spans == others[:1] and len(sample) > (1 if cells.span_kinds(layout.sample[spans[0]]) else 2):
        remedies = [
            Remedy("If it has the labels", {"label": spans[0], "columns": candidates[1:]}),
            Remedy("If it has the words", {"label": last}),
        ]
        raise layout.error(f"column {spans[0]} has span labels, but stands where the words would", *remedies)
    if len(others) > 1 and cells.are_mostly_placeholders(sample):
        if _span_columns(layout, others[1:]):
            return _last_label(layout, others)
        raise _ambiguous_label_error(
            layout, f"the last column is mostly {max(sample, key=sample.count)!r}", [others[-1], last]
        )
    oddities = {
        "one value": len(set(sample)) == 1 and len(sample) > 4,
        "numbers": cells.are_measures(sample),
        "remarks": any(" " in cell for cell in sample) or "" in sample,
    }
    if spans and spans[-1] != others[0] and (oddity := next(filter(oddities.get, oddities), None)):
        raise _ambiguous_label_error(
            layout, f"the last column has {oddity}, and another has span labels", [spans[-1], last]
        )
    return last


def label_levels(layout: Layout, taken: Iterable[int] = ()) -> list[int]:
    """Find the column of labels, or one for each level of nested spans. `taken` are those that the tokens have."""
    candidates = layout.annotated or [layout.n_columns - 1]
    label = _label_under_header(layout, candidates) if layout.names else None
    if label is None:
        label = _last_label(layout, candidates)
    return [level for level in _levels_beside(layout, label, candidates) if level == label or level not in taken]


def default_label(layout: Layout, fields: list[Field] | None) -> Field:
    """Find the one column of labels, given the tokens' fields if the user has named them."""
    if layout.is_conllu:
        return Field(conllu.UPOS)
    levels = label_levels(layout, [field.column for field in fields or ()])
    # Where the tokens are named, no level becomes a feature, and of levels that are alike any will do.
    if len(levels) > 1 and not (fields and all(layout.sample[each] == layout.sample[levels[0]] for each in levels)):
        listed = " and ".join(layout.describe(Field(level)) for level in levels)
        raise _ambiguous_label_error(
            layout, f"columns {listed} have span labels of the same kinds, as nested spans do", levels
        )
    return Field(levels[-1])


def token_columns(layout: Layout, label: int | None) -> list[int]:
    """List the word's column, and then the others before the label, so that no later annotation leaks in."""
    candidates = [column for column in layout.annotated if column != label]
    before = [column for column in candidates if label is None or column < label]
    words = _named_as(layout, candidates, Role.WORD) or _named_as(layout, candidates, Role.TEXT)
    if words:
        return [words[0], *(column for column in before if column != words[0])]
    return before or (candidates[:1] if layout.names else [])


def check_apart(layout: Layout, fields: list[Field], label: Field | None) -> None:
    if label is None:
        return
    for field in fields:
        if field.column == label.column and (field.key == label.key or not (field.key and label.key)):
            raise layout.error(f"column {label.column} cannot be both the label and part of the tokens")


def _check_words(layout: Layout, column: int) -> None:
    """Refuse a column that plainly has no words, though no other is left to have them."""
    sample = layout.sample[column]
    is_numbering = layout.role(column) in (Role.SENTENCE, Role.NUMBER) and all(map(str.isdecimal, filter(None, sample)))
    if is_numbering or not any(sample):
        found = "only numbers" if any(sample) else "none"
        problem = f"column {layout.describe(Field(column))} would be the words, but has {found}"
        raise layout.error(problem, Remedy("If that is meant", {"columns": [column]}))


def listed_columns(columns: Iterable[Column] | Column | None) -> list[Column] | None:
    if columns is None:
        return None
    return [columns] if isinstance(columns, str | int) else list(columns)


def choose_columns(layout: Layout, columns: list[Column] | None, label: Any) -> tuple[list[Field], Field | None]:
    """Choose the tokens' fields and the label's. A label of ... is the default one, and None is none."""
    fields = None if columns is None else list(map(layout.field, columns))
    label_field = None
    if label is ...:
        label_field = default_label(layout, fields)
    elif label is not None:
        label_field = layout.field(label)
    if fields is None:
        label_column = None if label_field is None else label_field.column
        found = [conllu.FORM] if layout.is_conllu else token_columns(layout, label_column)
        fields = list(map(Field, found))
        if found and not layout.is_conllu:
            _check_words(layout, found[0])
    if not fields:
        others = [column for column in layout.annotated if label_field is None or column != label_field.column]
        problem = f"no column is left for the tokens, of the {layout.n_columns} that it has"
        if others:
            raise layout.error(problem, Remedy("To take those after the label", {"columns": others}))
        raise layout.error(
            problem,
            Remedy("If it has no labels", {"label": None}),
            Remedy("If another character separates its cells", {"sep": ...}),
        )
    check_apart(layout, fields, label_field)
    return fields, label_field
