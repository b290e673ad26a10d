"""A hidden Markov model is a CRF whose weights are log-probabilities."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array
from .._core.checks import as_array, iterate
from .._core.strings import Strings, encode_text
from .._features.encoders.templates import TemplateEncoder
from .._features.features import Features
from .._features.templates.templates import Templates
from .._kernels.contract.chain import Structure, Support
from .._kernels.contract.text import EDGE, MARKERS, STATE, TemplateVocabulary
from .._labels.coding import check_labels
from .model import Model
from .parameters import Parameters, most_dense_rows
from .pipeline import Pipeline
from .scorer import Scorer


def _log_probabilities(name: str, given: ArrayLike, shape: tuple[int, ...]) -> Array:
    table = as_array(given, name, "biuf").astype(np.float64)
    if table.shape != shape:
        raise ValueError(f"{name} has shape {table.shape}; expected {shape}")
    if not (table >= 0).all() or not (table.sum(axis=-1) <= 1 + 1e-4).all():
        raise ValueError(f"{name} must hold probabilities: none negative, and no row that sums to more than 1")
    with np.errstate(divide="ignore"):
        return np.log(table)


def from_hmm(
    start: ArrayLike, transitions: ArrayLike, emissions: ArrayLike, *, labels: Iterable[Any], symbols: Iterable[str]
) -> Model:
    """Make a model that gives labels the same probabilities as a hidden Markov model (HMM) does.

    The labels are the HMM's hidden states, and the tokens are the symbols that those emit. A token that is not among
    the symbols counts as unobserved.

    Parameters
    ----------
    start : array-like of shape (n_labels,)
        The probability of each first label.
    transitions : array-like of shape (n_labels, n_labels)
        The probability of each next label, indexed [from, to].
    emissions : array-like of shape (n_labels, n_symbols)
        Each label's probability of emitting each symbol.
    labels : iterable of str or of int
        The model keeps their order.
    symbols : iterable of str
        In the order of the columns of `emissions`.

    Returns
    -------
    model : Model
        Its p(y | x) is the HMM's posterior.

    Raises
    ------
    ValueError
        If a shape is wrong, a probability is negative, a row sums to more than 1, or a label or symbol is repeated.

    Examples
    --------
    >>> import fastcrf
    >>> model = fastcrf.from_hmm(
    ...     start=[0.6, 0.4],
    ...     transitions=[[0.7, 0.3], [0.4, 0.6]],
    ...     emissions=[[0.9, 0.1], [0.2, 0.8]],
    ...     labels=["dry", "wet"],
    ...     symbols=["hat", "umbrella"],
    ... )
    >>> model.tag(["hat", "umbrella", "umbrella"])
    ['dry', 'wet', 'wet']
    """
    labels = check_labels(labels)
    symbols = list(iterate(symbols, "symbols"))
    if not all(isinstance(symbol, str) for symbol in symbols) or len(set(symbols)) < len(symbols):
        raise ValueError("symbols must be str, all different")
    n_labels = len(labels)
    n_attributes = len(symbols) + 1
    tables = [
        _log_probabilities("start", start, (n_labels,)),
        _log_probabilities("emissions", emissions, (n_labels, len(symbols))).T,
        _log_probabilities("transitions", transitions, (n_labels, n_labels)),
    ]
    # The first attribute is word[-1]=<start>, and the others are word[0]=symbol.
    keys = np.array([(0, 0), *((1, len(MARKERS) + number) for number in range(len(symbols)))], np.int32)
    vocabulary = TemplateVocabulary(Strings.of([*MARKERS, *map(encode_text, symbols)]), {STATE: keys, EDGE: keys[:0]})
    encoder = TemplateEncoder(Templates(["word[-1]", "word[0]"]), 1, vocabulary)
    columns = np.tile(np.arange(n_labels, dtype=np.int32), n_attributes)
    n_dense = min(n_attributes, most_dense_rows(len(columns), n_labels))
    structure = Structure(n_labels, Support(np.arange(n_attributes + 1, dtype=np.int64) * n_labels, columns, n_dense))
    weights = np.concatenate([table.ravel() for table in tables], dtype=np.float32)
    return Model(Pipeline(Scorer(Features(encoder), Parameters(labels, None, structure, weights))))
