"""Which columns of a file a model reads. A model remembers those that the command line trained it on."""

from typing import Any, NamedTuple

from ..._core.errors import Remedy
from . import conllu
from .column_roles import check_apart, default_label, token_columns
from .options import Column
from .table_layout import Field, Layout, Purpose
from .trained_on import TrainedColumns


def trained_columns(layout: Layout, fields: list[Field], label: Field) -> TrainedColumns:
    chosen = [*fields, label]
    counted = sorted({*layout.content, *(field.column for field in chosen)})
    *columns, label_column = (
        conllu.field_name(*field) if field.key else counted.index(field.column) for field in chosen
    )
    names = tuple(layout.names[field.column] for field in chosen) if layout.names else ()
    return TrainedColumns(layout.is_conllu, len(counted), tuple(columns), label_column, names)


class ColumnChoice(NamedTuple):
    fields: list[Field]
    label: Field | None  # where the model expects one


class ModelColumns(NamedTuple):
    """An instance holds what a model knows of the files that suit it, and chooses a file's columns by that."""

    width: int  # of its tokens
    labels: frozenset[str]
    trained: TrainedColumns | None
    has_macros: bool  # whether its templates are those of CRF++ or Wapiti

    def may_split(self, n_columns: int) -> bool:
        """Tell whether to split a file with tabs at its spaces too, which gives it so many columns."""
        return self.has_macros and (not self.trained or self.trained.n_columns - n_columns in (0, 1))

    def purpose(self, needs_labels: bool, named: tuple[Any, ...]) -> Purpose:
        names = self.trained.names if self.trained else ()
        return Purpose(needs_labels, (*named, *names), self.labels, self.may_split)

    def _by_name(self, layout: Layout) -> ColumnChoice | None:
        if not (self.trained and self.trained.names):
            return None
        *fields, label = map(layout.find, self.trained.names)
        return ColumnChoice(list(filter(None, fields)), label) if all(fields) else None

    def _by_position(self, layout: Layout) -> ColumnChoice | None:
        """Place the columns as they were in training, in a file that may lack the label or all that is not read."""
        trained = self.trained
        if trained is None or trained.conllu != layout.is_conllu:
            return None
        columns: list[Any] = list(trained.columns)
        label: Any = trained.label
        counted = list(layout.content)
        ungrouped = [column for column in counted if column not in layout.grouping.ids]
        if len(ungrouped) == trained.n_columns:
            counted = ungrouped
        if len(counted) == trained.n_columns - 1:
            columns, label = [column - (column > label) for column in columns], None
        elif len(counted) == self.width < trained.n_columns:
            columns, label = [sorted(columns).index(column) for column in columns], None
        elif len(counted) < trained.n_columns:
            return None

        def field_of(column: Column) -> Field:
            return layout.field(column if isinstance(column, str) else counted[column])

        fields = list(map(field_of, columns))
        word = fields[0].column
        is_no_word = word in layout.bookkeeping or (not layout.is_conllu and layout.holds_labels(word, self.labels))
        if is_no_word and (word != counted[0] or layout.names):
            return None
        return ColumnChoice(fields, None if label is None else field_of(label))

    def _by_role(self, layout: Layout) -> ColumnChoice | None:
        """Take the words and the columns after them, as the file itself shows them."""
        if layout.is_conllu:
            is_universal = all(map(conllu.UNIVERSAL_TAGS.fullmatch, self.labels))
            label = Field(conllu.UPOS) if is_universal else None
            return ColumnChoice([Field(conllu.FORM)], label) if self.width == 1 else None
        columns = token_columns(layout, None)
        if layout.names:
            columns = [column for column in columns[:1] if not layout.holds_labels(column)] + columns[1:]
        return ColumnChoice(list(map(Field, columns[: self.width])), None) if len(columns) >= self.width else None

    def _usual(self, layout: Layout) -> ColumnChoice | None:
        trained = self.trained
        shows_roles = bool(layout.names or layout.bookkeeping) and not layout.is_conllu
        if shows_roles and trained and (trained.are_usual or trained.names):
            return self._by_name(layout) or self._by_role(layout) or self._by_position(layout)
        return self._by_position(layout) or self._by_role(layout)

    def choose(self, layout: Layout, columns: list[Column] | None, label: Column | None) -> ColumnChoice:
        """Choose the tokens' fields, and the label's where the model expects one. The options overrule its memory."""
        usual = self._usual(layout)
        if columns is not None:
            fields = list(map(layout.field, columns))
        elif usual:
            fields = usual.fields
        else:
            problem = (
                f"it has {len(layout.content)} column(s), and the model reads {self.width} that it cannot place there"
            )
            raise layout.error(problem, Remedy("To name them", {"columns": ...}))
        if len(fields) != self.width:
            raise layout.error(f"{len(fields)} column(s) are named, but the model reads {self.width}")
        if label is not None:
            check_apart(layout, fields, layout.field(label))
            return ColumnChoice(fields, layout.field(label))
        return ColumnChoice(fields, usual.label if usual and usual.label not in fields else None)

    def gold_label(self, layout: Layout, choice: ColumnChoice) -> Field:
        """Find the column to score against, where the user has named none. It must have labels that the model knows."""

        def is_known(column: int) -> bool:
            filled = [cell for cell in layout.sample[column] if cell not in ("", "_")]
            return 2 * sum(cell in self.labels for cell in filled) >= len(filled)

        if choice.label and (layout.is_conllu or not self.labels or is_known(choice.label.column)):
            return choice.label
        others = [column for column in layout.annotated if Field(column) not in choice.fields]
        if layout.is_conllu or not others:
            raise layout.error("it seems to have no gold labels", Remedy("To name their column", {"label": ...}))
        known = list(filter(is_known, others)) if self.labels else []
        return Field(known[0]) if len(known) == 1 else choice.label or default_label(layout, choice.fields)
