"""Held-out sequences, which are scored after each iteration."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from .. import _kernels
from .._core.arrays import Array
from .._core.checks import is_iterable, is_matrix
from .._core.errors import InputError, check_same_length, located, place_of
from .._core.in_step import in_step
from .._data.sequences import LabelledTokens, iterate_sequences
from .._features.features import Features
from .._kernels.contract.inputs import as_token_list
from .._kernels.contract.text import Batch, Tokens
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
    """Find the best labels' numbers for sequences that are encoded already."""
    tagger = _kernels.current().chain.tagger(model.structure, model.weights, model.labels)
    return require_paths(tagger.infer(batch, PATH).path, batch.bounds)


def _listed(given: Any) -> tuple[list[Any], list[list[Any]]]:
    """Check users' pair (X, y), and make lists of it."""
    if not isinstance(given, tuple | list) or len(given) != 2 or not is_iterable(given[1]):
        raise ValueError("validation must be a pair (X, y)")
    X: list[Any] = []
    y = []
    with in_validation_set():
        for number, (sequence, labels) in enumerate(in_step(iterate_sequences(given[0]), given[1], ("X", "y"))):
            X.append(sequence if is_matrix(sequence) else as_token_list(sequence, number))
            y.append(as_row(labels, "y", number))
            check_same_length(X[-1].shape[0] if is_matrix(sequence) else len(X[-1]), len(y[-1]), "y", number)
    return X, y


class ValidationSet(NamedTuple):
    X: list[Any] | Tokens
    y: list[list[Any]]

    @classmethod
    def read(cls, given: Any) -> "ValidationSet":
        X, y = given[:2] if isinstance(given, LabelledTokens) else _listed(given)
        if not any(y):
            raise ValueError("the validation set is empty")
        return cls(X, y)

    def validator(self, find_path: Callable[[Array], Array], bounds: Array, labels: tuple[Any, ...]) -> Validator:
        """Make the function that scores weights. `find_path` gives the best labels' numbers under some weights."""
        name_labels = _kernels.current().text.name_labels
        return lambda weights: summary(self.y, name_labels(find_path(weights), bounds, labels))

    def encode(self, features: Features) -> Batch:
        with in_validation_set():
            inputs: Any = self.X
            if not isinstance(inputs, Tokens):
                inputs = features.encoder.reader(learn=False).read(iter(inputs), 0, 1 << 62)
            return features.encode(inputs)

    def chain_validator(self, features: Features, start: Parameters) -> Validator:
        batch = self.encode(features)
        return self.validator(lambda weights: decode(start.with_weights(weights), batch), batch.bounds, start.labels)
