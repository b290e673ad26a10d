"""Raw tokens: from lists of str or of tuples to `Tokens`, and back."""

from collections.abc import Callable, Iterator
from typing import Any

from ...._core.arrays import Array, bounds_of, split_runs
from ...._core.strings import Strings, decode_text, encode_text
from ...contract import inputs
from ...contract.text import Tokens


def read_sequences(
    sequences: Iterator[Any], first: int, limit: int, read_token: Callable[[Any, int, int], Any]
) -> tuple[list[Any], Array]:
    """Call `read_token(token, sequence, position)` on each token. Return the results, and the sequences' bounds."""
    results: list[Any] = []
    lengths = []
    for number, sequence in enumerate(sequences, first):
        tokens = inputs.as_token_list(sequence, number)
        results += [read_token(token, number, position) for position, token in enumerate(tokens)]
        lengths.append(len(tokens))
        if len(results) + len(lengths) >= limit:
            break
    return results, bounds_of(lengths)


class TokenReader:
    def __init__(self, n_columns: int, takes_more: bool) -> None:
        self.n_columns = n_columns
        self.takes_more = takes_more

    def read_cells(self, token: Any, sequence: int, position: int) -> tuple[str, ...]:
        cells = tuple(token) if isinstance(token, tuple | list) else (token,)
        fits = len(cells) >= self.n_columns if self.takes_more else len(cells) == self.n_columns
        if not fits or not all(isinstance(cell, str) for cell in cells):
            raise inputs.wrong_token(cells[0] if len(cells) == 1 else cells, self.n_columns, sequence, position)
        return cells

    def read(self, sequences: Iterator[Any], first: int, limit: int) -> Tokens:
        rows, bounds = read_sequences(sequences, first, limit, self.read_cells)
        columns = (Strings.of([encode_text(row[column]) for row in rows]) for column in range(self.n_columns))
        return Tokens(tuple(columns), bounds)


def list_tokens(tokens: Tokens) -> list[tuple[str, ...]]:
    return list(zip(*(map(decode_text, column.tolist()) for column in tokens.columns), strict=True))


def name_labels(path: Array, bounds: Array, labels: tuple[Any, ...]) -> list[list[Any]]:
    return split_runs([labels[label] for label in path.tolist()], bounds)
