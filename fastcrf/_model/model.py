"""A trained chain model."""

import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import Array, gather_runs, group_runs, owners_of
from .._core.files import write_atomically
from .._core.limits import MAX_BIAS
from .._core.threads import map_in_order
from .._data.sequences import Sequences
from .._data.texts import check_text, in_pieces, iterate_texts
from .._data.tokenizer import Tokenizer, as_tokenizer
from .._features.encoders.encoder import ColumnEncoder, ModelEncoder
from .._features.encoders.vectors import VectorEncoder
from .._kernels.contract.chain import Answer, Lattice, Query
from .._kernels.contract.text import EDGE, STATE, ChainFactor, Entries, Tokens
from .._labels.coding import Label
from .._labels.entities import Entity
from ..chain._lattice import PATH, no_path
from .extraction import Extractor, check_min_probability
from .formats import container, crfsuite, native
from .parameters import Parameters, unfolded_part, with_folded_vectors
from .predictor import Piece, Predictor

FORMATS = ("fastcrf", "crfsuite")
USUAL_TOKENIZER = Tokenizer()
PIECE_SCORES = 1 << 19  # in the lattice of one piece of X


class Explanation(NamedTuple):
    """Why one token has its label. Over a sequence, the scores sum to its path's score."""

    label: Any
    attributes: list[tuple[str, float]]  # (name, weight times value), the strongest first; edge attributes too
    transition: float  # the plain transition from the label before; 0 for the first token


def _watching_blocks(pieces: Iterator[Piece], encoder: ModelEncoder) -> Iterator[Piece]:
    found: set[bytes] = set()
    n_tokens = 0
    for piece in pieces:
        found.update(block.key for block in piece.given.blocks)
        n_tokens += piece.bounds[-1]
        yield piece
    if n_tokens:
        encoder.warn_of_missing_blocks(found)


class Model(Predictor):
    """A trained linear-chain CRF, which labels sequences.

    It is made by an estimator's `fit`, `load` or `from_hmm`, and not by calling this class. It is immutable, picklable,
    and safe to share between threads. It takes the kind of tokens that it was trained on, and refuses the others.

    Examples
    --------
    >>> import fastcrf
    >>> model = fastcrf.CRF().fit([["Ana", "sings"], ["call", "Bo"]], [["NAME", "VERB"], ["VERB", "NAME"]]).model_
    >>> model.labels
    ('NAME', 'VERB')
    >>> model.tag(["Bo", "sings"])
    ['NAME', 'VERB']
    >>> model.predict([["Bo", "sings"]], allowed=[[None, "NAME"]])
    [['NAME', 'NAME']]
    """

    def __init__(
        self, _parameters: Parameters, _source: native.TrainedOn | None = None, _tokenizer: Tokenizer | None = None
    ) -> None:
        self._parameters = with_folded_vectors(_parameters)
        encoder, labels, _, structure, _ = self._parameters
        self._source = _source
        self._tokenizer = _tokenizer
        self._labels = labels
        self._reader = encoder.reader(learn=False)
        index = encoder.index()
        self._takes_input = index is not None  # whether the tagger encodes for itself
        self._tags_alone = self._takes_input and not encoder.adds_columns  # and reads for itself
        self._tagger = _kernels.current().chain.tagger(
            *unfolded_part(self._parameters),
            labels,
            index,
            self._reader if self._tags_alone else None,
            encoder.known_words,
            encoder.piece_scores,
        )
        n_scores = (EDGE if structure.edges else STATE).n_columns(len(labels))
        self._piece_tokens = max(min(encoder.piece_tokens, PIECE_SCORES // n_scores), 1)

    def _read(self, sequences: Iterator[Any], first: int) -> Any:
        return self._reader.read(sequences, first, self._piece_tokens)

    def _pieces(self, X: Sequences, labels: Sequences | None, name: str) -> Iterator[Piece]:
        encoder = self._parameters.encoder
        pieces = super()._pieces(X, labels, name)
        return _watching_blocks(pieces, encoder) if encoder.observed.usual_blocks else pieces

    def _cut(self, piece: Piece) -> Iterator[Piece]:
        """`Tokens` from a file come in larger pieces than `_read` gives, whose whole lattice may not fit."""
        if not isinstance(piece.given, Tokens):
            yield piece
            return
        for first, last in group_runs(piece.bounds, self._piece_tokens):
            yield Piece(piece.given.between(first, last), piece.first + first)

    def _for_tagger(self, given: Any) -> Any:
        encoder = self._parameters.encoder
        return encoder.for_index(given) if self._takes_input else encoder.encode(given, False)

    def _score(self, given: Any) -> Lattice:
        return self._tagger.lattice(self._for_tagger(given))

    def _infer(self, given: Any, query: Query, log_mask: Array | None = None) -> Answer:
        return self._tagger.infer(self._for_tagger(given), query, log_mask)

    def tag(self, sequence: Any) -> list[Any]:
        """Find the best labels for one sequence.

        Parameters
        ----------
        sequence : sequence of tokens
            One element of the X that `predict` takes.

        Returns
        -------
        labels : list
            A label for each token.

        Raises
        ------
        ValueError
            As `predict` does.
        """
        labels = self._tagger.tag(sequence) if self._tags_alone else super().tag(sequence)
        if labels is None:
            raise no_path(0)
        return labels

    def _require_columns(self, n_columns: int, given: str) -> None:
        """`given` says what has so many."""
        encoder = self._parameters.encoder
        if not isinstance(encoder, ColumnEncoder):
            raise ValueError(f"{given}, but this model was trained on attributes or arrays, and not on raw tokens")
        if n_columns != encoder.n_columns:
            raise ValueError(f"{given}, but this model reads {encoder.n_columns} column(s) for each token")

    def _extractor(self, tokenizer: Tokenizer | str | None, min_probability: float) -> Extractor:
        self._require_columns(1, "a text gives words alone")
        chosen = (self._tokenizer or USUAL_TOKENIZER) if tokenizer is None else as_tokenizer(tokenizer)
        return Extractor(self._answer, self._spelling, chosen, check_min_probability(min_probability))

    def extract(
        self, text: str, *, tokenizer: Tokenizer | str | None = None, min_probability: float = 0.0
    ) -> list[Entity]:
        """Find the entities in a text.

        The text is cut into tokens, and the spans that their best labels spell are the entities.

        Parameters
        ----------
        text : str
            It is labelled as one sequence, however many sentences it has.
        tokenizer : Tokenizer, its kind, or None, default=None
            By default it is the one that the model was trained with, or else "words".
        min_probability : float, default=0.0
            Entities that are less probable are left out.

        Returns
        -------
        entities : list of Entity
            In order. They never overlap.

        Raises
        ------
        ValueError
            Unless the model was trained on texts, or on raw tokens of one column.

        Examples
        --------
        >>> import fastcrf
        >>> model = fastcrf.TextCRF().fit(["Ana sings.", "Call Bo."], [[(0, 3, "PER")], [(5, 7, "PER")]]).model_
        >>> [(entity.text, entity.label) for entity in model.extract("Call Ana.")]
        [('Ana', 'PER')]
        """
        if isinstance(text, list | tuple):
            raise ValueError("extract takes one str. Use predict_entities for many texts, and predict_spans for tokens")
        return self._extractor(tokenizer, min_probability).list_entities(0, [check_text(text, 0)])[0]

    def predict_entities(
        self,
        texts: Iterable[str],
        *,
        tokenizer: Tokenizer | str | None = None,
        min_probability: float = 0.0,
        n_jobs: int | None = -1,
    ) -> list[list[Entity]]:
        """Find the entities in each of many texts, which is faster than a text at a time.

        Parameters
        ----------
        texts : iterable of str
            It is read once, so it may be a generator.
        tokenizer, min_probability
            As in `extract`.
        n_jobs : int or None, default=-1
            As in `predict`.

        Returns
        -------
        entities : list of lists of Entity
            For each text, what `extract` gives.
        """
        work = self._extractor(tokenizer, min_probability).list_entities
        parts = map_in_order(lambda piece: work(*piece), in_pieces(iterate_texts(texts)), n_jobs)
        return [entities for part in parts for entities in part]

    @property
    def transitions(self) -> Array:
        """A copy of the scores of adjacent labels, indexed [from, to], with -inf for the steps that are forbidden.

        It has the shape (n_labels, n_labels), in the order of `labels`.
        """
        structure = self._parameters.structure
        allowed = structure.constraints.transitions if structure.constraints else True
        return np.where(allowed, structure.split(self._parameters.weights).transitions, -np.inf)

    @cached_property
    def _names(self) -> dict[ChainFactor, list[str]]:
        return {factor: self._parameters.encoder.names(factor) for factor in ChainFactor}

    def _listed_weights(self, factor: ChainFactor) -> Iterator[tuple[str, int, float]]:
        """(attribute, column, weight)"""
        structure = self._parameters.structure
        support = structure.by_factor().get(factor)
        if support:
            names = self._names[factor]
            weights = structure.split(self._parameters.weights).of(factor)
            listed = zip(owners_of(support.starts).tolist(), support.columns.tolist(), weights.tolist(), strict=True)
            yield from ((names[attribute], column, weight) for attribute, column, weight in listed if weight)

    def state_weights(self) -> dict[tuple[str, Label], float]:
        """List the weights that tie an attribute of a token to that token's label.

        Returns
        -------
        weights : dict
            {(attribute, label): weight}, for the weights that are not 0.

        Examples
        --------
        >>> import fastcrf
        >>> crf = fastcrf.CRF(fastcrf.Templates(["word[0]"])).fit([["Ana", "sings"]], [["NAME", "VERB"]])
        >>> sorted(crf.model_.state_weights())
        [('word[0]=Ana', 'NAME'), ('word[0]=sings', 'VERB')]
        """
        return {(name, self._labels[column]): weight for name, column, weight in self._listed_weights(STATE)}

    def edge_weights(self) -> dict[tuple[str, Label, Label], float]:
        """List the weights of edge(...) templates, which tie an attribute to a pair of adjacent labels.

        Returns
        -------
        weights : dict
            {(attribute, previous label, label): weight}, for the weights that are not 0.
        """
        labels = self._labels
        n = len(labels)
        return {(name, labels[at // n], labels[at % n]): weight for name, at, weight in self._listed_weights(EDGE)}

    def _terms(self, factor: ChainFactor, entries: Entries, columns: Array) -> list[tuple[int, str, float]]:
        """(token, attribute, score) for each weight in the token's own column."""
        structure = self._parameters.structure
        support = structure.by_factor()[factor]
        known = np.flatnonzero(entries.ids >= 0)
        indices, counts = gather_runs(support.starts, entries.ids[known])
        listed = np.repeat(known, counts)
        tokens = owners_of(entries.offsets)[listed]
        scores = structure.split(self._parameters.weights).of(factor)[indices]
        if entries.values is not None:
            scores *= entries.values[listed]
        chosen = (support.columns[indices] == columns[tokens]) & (scores != 0)
        names = [self._names[factor][attribute] for attribute in entries.ids[listed[chosen]].tolist()]
        return list(zip(tokens[chosen].tolist(), names, scores[chosen].tolist(), strict=True))

    def explain(self, sequence: Any) -> list[Explanation]:
        """Find each token's best label, and the attributes and transition behind it.

        Parameters
        ----------
        sequence : sequence of tokens
            As in `tag`.

        Returns
        -------
        explanations : list of named tuples
            For each token: its `label`; its `attributes`, as pairs of a name and its score for that label, the
            strongest first; and the score of the `transition` from the label before, which is 0 for the first token.
            A vector counts as one attribute, named by its template, and so does the label's bias, as "with_bias".
            Together, all the scores sum to that of the best labels.

        Examples
        --------
        >>> import fastcrf
        >>> crf = fastcrf.CRF(fastcrf.Templates(["word[0]"])).fit([["Ana", "sings"]], [["NAME", "VERB"]])
        >>> first, second = crf.model_.explain(["Ana", "sings"])
        >>> second.label, [name for name, score in second.attributes], second.transition > 0
        ('VERB', ['word[0]=sings'], True)
        """
        encoder, labels, _, structure, weights = self._parameters
        (piece,) = self._pieces([sequence], None, "allowed")
        path = self._answer(piece, PATH).path
        entries = encoder.encode(piece.given, False).by_factor()
        columns = {STATE: path, EDGE: np.roll(path, 1) * len(labels) + path}
        terms = [term for each in structure.by_factor() for term in self._terms(each, entries[each], columns[each])]
        if isinstance(encoder, VectorEncoder):
            terms += encoder.vector_terms(piece.given, path)
        if structure.bias is not None:
            terms += [(t, "with_bias", bias) for t, bias in enumerate(structure.bias[path].tolist()) if bias]
        steps = [0.0, *structure.split(weights).transitions[path[:-1], path[1:]].tolist()]
        result = [Explanation(labels[label], [], steps[t]) for t, label in enumerate(path.tolist())]
        for t, name, score in sorted(terms, key=lambda term: -abs(term[2])):
            result[t].attributes.append((name, score))
        return result

    def with_bias(self, bias: Mapping[Any, float]) -> "Model":
        """Make a model that favours some labels more, or less. It is as fast, and its file keeps the bias.

        Parameters
        ----------
        bias : mapping from label to float
            Added to that label's score at every token, beside any bias that this model has. {"O": -1.0} finds more
            entities, and more of them are wrong. Probabilities change too.

        Returns
        -------
        model : Model
            This one stays as it is.

        Raises
        ------
        ValueError
            For a label that the model does not have.

        Examples
        --------
        >>> import fastcrf
        >>> model = fastcrf.CRF().fit([["Ana", "sings"]], [["B-PER", "O"]]).model_
        >>> model.with_bias({"O": -20}).tag(["Ana", "sings"])
        ['B-PER', 'B-PER']
        """
        if not isinstance(bias, Mapping):
            raise ValueError('bias must map labels to numbers, as in {"O": -1.0}')
        structure = self._parameters.structure
        totals = np.zeros(len(self._labels)) if structure.bias is None else structure.bias.astype(np.float64)
        for label, amount in bias.items():
            if label not in self._label_numbers:
                raise ValueError(f"the model has no label {label!r}, only {reprlib.repr(self._labels)}")
            number = self._label_numbers[label]
            if not isinstance(amount, Real) or not abs(amount) <= MAX_BIAS or abs(totals[number] + amount) > MAX_BIAS:
                raise ValueError(
                    f"the bias of {label!r} must be a number, and in all within ±{MAX_BIAS}, not {amount!r}"
                )
            totals[number] += amount
        structure = structure._replace(bias=totals.astype(np.float32) if totals.any() else None)
        return Model(self._parameters._replace(structure=structure), self._source, self._tokenizer)

    def _to_bytes(self) -> bytes:
        return container.pack(native.to_contents(self._parameters, self._source, self._tokenizer))

    def save(self, path: str | os.PathLike[str], format: str = "fastcrf") -> None:
        """Write the model to one file, which `load` opens.

        If that fails, any file already there is left as it was.

        Parameters
        ----------
        path : path
            The file to create or replace.
        format : {"fastcrf", "crfsuite"}, default="fastcrf"
            CRFsuite's format holds only named attributes, and labels that are strings.

        Raises
        ------
        ValueError
            Where the format "crfsuite" would lose something, such as templates or a scheme.
        OSError
            If the file cannot be written.
        """
        if format not in FORMATS:
            raise ValueError(f'format must be "fastcrf" or "crfsuite", not {format!r}')
        write_atomically(path, self._to_bytes() if format == "fastcrf" else crfsuite.pack(self._parameters))

    def __getstate__(self) -> bytes:
        return self._to_bytes()

    def __setstate__(self, data: bytes) -> None:
        with container.reading("the pickled model"):
            Model.__init__(self, *native.from_contents(container.unpack(data)))

    def __repr__(self) -> str:
        encoder, labels, _, structure, _ = self._parameters
        return f"<fastcrf.Model: {len(labels)} labels, {structure.size:,} weights, {encoder.kind} input>"
