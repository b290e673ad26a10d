"""Which columns of a file a model reads. A model remembers those that the command line trained it on."""

from typing import Any, NamedTuple

from . import conllu
from .token_file import Column, Field, TokenFile

Choice = tuple[list[Field], Field | None]  # the tokens' fields, and the label's if the file has one


class Source(NamedTuple):
    """Columns are counted without a group's. A key of CoNLL-U is its name, such as "misc.name"."""

    conllu: bool
    n_columns: int
    columns: tuple[Column, ...]
    label: Column

    @classmethod
    def of(cls, file: TokenFile, fields: list[Field], label: Field) -> "Source":
        counted = sorted({*file.content_columns(), *(field.column for field in (*fields, label))})
        *columns, label_column = (
            conllu.field_name(*field) if field.key else counted.index(field.column) for field in (*fields, label)
        )
        return cls(file.is_conllu, len(counted), tuple(columns), label_column)

    def is_valid(self) -> bool:
        return all(
            (self.conllu and bool(conllu.find_field(column)))
            if type(column) is str
            else type(column) is int and 0 <= column < self.n_columns
            for column in (*self.columns, self.label)
        )


class ModelColumns(NamedTuple):
    """What a model knows of the files that suit it."""

    width: int  # of its tokens
    labels: tuple[Any, ...]
    source: Source | None
    has_macros: bool  # whether its templates are those of CRF++ or Wapiti

    def may_split(self, n_columns: int) -> bool:
        """Whether to split a file with tabs at its spaces too, which gives it so many columns."""
        return self.has_macros and (not self.source or self.source.n_columns - n_columns in (0, 1))

    def _usual(self, is_conllu: bool, n_columns: int) -> tuple[list[Any], Any] | None:
        width, labels, source, _ = self
        if source and source.conllu == is_conllu:
            columns: list[Any] = list(source.columns)
            if n_columns >= source.n_columns:
                return columns, source.label
            if n_columns == source.n_columns - 1:  # all but the label
                return [column - (column > source.label) for column in columns], None
            if n_columns == width:  # only those that the model reads
                return [sorted(columns).index(column) for column in columns], None
            return None
        if is_conllu:
            is_universal = all(conllu.UNIVERSAL_TAGS.fullmatch(str(label)) for label in labels)
            return ([conllu.FORM], conllu.UPOS if is_universal else None) if width == 1 else None
        if n_columns < width:
            return None
        return list(range(width)), n_columns - 1 if n_columns > width else None

    def choose(self, file: TokenFile, columns: list[Column] | None, label: Column | None) -> Choice:
        """The options overrule the model's memory."""
        counted = file.content_columns()
        usual = self._usual(file.is_conllu, len(counted))
        if columns is None and usual is None:
            raise ValueError(
                f"{file.name} has {len(counted)} column(s), and the model reads {self.width} that it cannot place "
                "there. Name them with --columns"
            )

        def remembered(column: Column) -> Field:
            return file.field(column if isinstance(column, str) else counted[column])

        usual_columns, usual_label = usual or ([], None)
        fields = list(map(remembered, usual_columns)) if columns is None else list(map(file.field, columns))
        if len(fields) != self.width:
            raise ValueError(f"--columns names {len(fields)} column(s), but the model reads {self.width}")
        if label is None:
            label_field = None if usual_label is None else remembered(usual_label)
            label_field = None if label_field in fields else label_field
        else:
            label_field = file.field(label)
            file.check_apart(fields, label_field)
        return fields, label_field
