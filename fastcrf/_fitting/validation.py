"""Held-out sequences, which are scored after each iteration."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from .. import _kernels
from .._core.arrays import Array
from .._core.checks import is_iterable, is_matrix
from .._core.errors import InputError, check_same_length, located, place_of, unequal_counts
from .._data.sequences import iterate_sequences
from .._features.encoders.encoder import ModelEncoder
from .._kernels.contract.inputs import as_token_list
from .._kernels.contract.text import Batch
from .._labels.coding import as_row
from .._labels.scoring import summary
from .._model.parameters import Parameters
from ..chain._lattice import PATH, require_paths
from ..training._loop import Validator


@contextmanager
def in_validation_set() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise located(error, ", ".join(filter(None, ["in the validation set", place_of(error)]))) from None
    except ValueError as error:
        raise ValueError(f"in the validation set, {error}") from None


def decode(model: Parameters, batch: Batch) -> Array:
    """The best labels' numbers for sequences that are encoded already."""
    tagger = _kernels.current().chain.tagger(model.structure, model.weights, model.labels)
    return require_paths(tagger.infer(batch, PATH).path, batch.bounds)


class ValidationSet(NamedTuple):
    X: list[Any]
    y: list[list[Any]]

    @classmethod
    def read(cls, given: Any) -> "ValidationSet":
        if not isinstance(given, tuple | list) or len(given) != 2 or not is_iterable(given[1]):
            raise ValueError("validation must be a pair (X, y)")
        with in_validation_set():
            X: list[Any] = [
                sequence if is_matrix(sequence) else as_token_list(sequence, number)
                for number, sequence in enumerate(iterate_sequences(given[0]))
            ]
            y = [as_row(row, "y", number) for number, row in enumerate(given[1])]
            if len(X) != len(y):
                raise unequal_counts("X", "y", len(y)) if len(X) > len(y) else unequal_counts("y", "X", len(X))
            for number, (sequence, row) in enumerate(zip(X, y, strict=True)):
                check_same_length(len(sequence) if type(sequence) is list else sequence.shape[0], len(row), "y", number)
        if not any(y):
            raise ValueError("the validation set is empty")
        return cls(X, y)

    def validator(self, find_path: Callable[[Array], Array], bounds: Array, labels: tuple[Any, ...]) -> Validator:
        """`find_path` gives the best labels' numbers under some weights."""
        name_labels = _kernels.current().text.name_labels
        return lambda weights: summary(self.y, name_labels(find_path(weights), bounds, labels))

    def encode(self, encoder: ModelEncoder) -> Batch:
        with in_validation_set():
            given = encoder.reader(learn=False).read(iter(self.X), 0, 1 << 62)
            batch = encoder.encode(given, False)
        if encoder.block_sizes():
            encoder.warn_of_missing_blocks({block.key for block in given.blocks})
        return batch

    def chain_validator(self, start: Parameters) -> Validator:
        batch = self.encode(start.encoder)
        return self.validator(
            lambda weights: decode(start._replace(weights=weights), batch), batch.bounds, start.labels
        )
