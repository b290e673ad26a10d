"""What a model remembers of the file that the command line trained it on. Opening one imports no reader for this."""

from typing import NamedTuple


def _is_conllu_field(name: str) -> bool:
    from . import conllu

    return bool(conllu.find_field(name))


class TrainedColumns(NamedTuple):
    """A model remembers the columns that it was trained on.

    They are counted among a layout's content. A key of CoNLL-U goes by its name, such as "misc.name".
    """

    conllu: bool
    n_columns: int
    columns: tuple[int | str, ...]
    label: int | str
    names: tuple[str, ...] = ()  # that a header gave those columns, and last the label

    def is_valid(self) -> bool:
        are_placed = all(
            (self.conllu and _is_conllu_field(column))
            if type(column) is str
            else type(column) is int and 0 <= column < self.n_columns
            for column in (*self.columns, self.label)
        )
        return (
            are_placed
            and len(self.names) in (0, len(self.columns) + 1)
            and all(type(name) is str for name in self.names)
        )

    @property
    def are_usual(self) -> bool:
        """Tell whether the tokens were the first columns, and the label the last."""
        return self.columns == tuple(range(len(self.columns))) and self.label == self.n_columns - 1


class TrainedKeys(NamedTuple):
    """A model remembers the keys that the command line was given, when it trained that model on records."""

    text: str | None  # or the tokens'
    label: str | None
