"""A trained chain model."""

import os
import reprlib
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, ends_of
from .._core.limits import MAX_BIAS
from .._core.pickling import STORED, pickled_in
from .._core.threads import map_in_order
from .._data.sequences import Sequences
from .._data.text_reader import TextReader
from .._data.texts import end_to_end, text_batches
from .._data.tokenizer import Tokenizer
from .._kernels.contract.text import EDGE, STATE
from .._labels.coding import Label
from .._labels.entities import Entity
from ..chain._lattice import PATH, no_path
from .chain import SequenceBatch
from .formats import container
from .pipeline import Pipeline, replace
from .predictor import Predictor
from .text_queries import holds_texts

FORMATS = ("fastcrf", "crfsuite")


@pickled_in(STORED)
class Explanation(NamedTuple):
    """An explanation says why one token has its label. Over a sequence, the scores sum to its path's score."""

    label: Any
    attributes: list[tuple[str, float]]  # (name, weight times value), the strongest first; edge attributes too
    transition: float  # the plain transition from the label before; 0 for the first token


@pickled_in("fastcrf")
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

    def __init__(self, _pipeline: Pipeline) -> None:
        self._pipeline = _pipeline
        self._chain = _pipeline.chain
        compiled = _pipeline.scorer.compiled
        self._tag_at_once = compiled.tagger.tag if compiled.tagger_reads else None
        self._find_at_once: Callable[[Any, float], list[Entity] | None] | None = None  # with the usual settings

    @property
    def tokenizer(self) -> Tokenizer | None:
        """The tokenizer that the model has learnt or was given, which `extract` uses. It is None if there is none."""
        return self._pipeline.tokenizer

    def _reader_for(self, X: Sequences, allowed: Sequences | None) -> tuple[TextReader | None, Sequences]:
        are_texts, X = holds_texts(X) if self.tokenizer else (False, X)
        if are_texts and allowed is not None:
            raise ValueError("allowed needs lists of tokens, and X has texts")
        return self._pipeline.reader() if are_texts else None, X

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
        labels = self._tag_at_once(sequence) if self._tag_at_once else super().tag(sequence)
        if labels is None:
            raise no_path(0)
        return labels

    def extract(
        self,
        text: str,
        *,
        labels: Iterable[Any] | None = None,
        threshold: float | None = None,
        tokenizer: Tokenizer | str | None = None,
        min_probability: float = 0.0,
    ) -> list[Entity]:
        """Find the entities in a text.

        The text is cut into sentences of tokens, and the spans that their best labels spell are the entities.

        Parameters
        ----------
        text : str
            A sentence or a whole document, of any length.
        labels : iterable of labels, default=None
            Keeps only the entities of these kinds, such as ["PER", "LOC"].
        threshold : float, default=None
            Covers every token whose probability of lying in an entity of those kinds is at least this. So a lower
            one finds more, as redaction needs. By default the best labels decide, or the threshold that `tune` chose.
        tokenizer : Tokenizer, its kind, or None, default=None
            By default it is the model's `tokenizer`, or else "words".
        min_probability : float, default=0.0
            Entities that are less probable are left out.

        Returns
        -------
        entities : list of Entity
            In order of start, and then the longer first. They overlap only if the training spans did.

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
        is_usual = labels is None and threshold is None and tokenizer is None
        is_quick = is_usual and type(min_probability) is float and 0.0 <= min_probability <= 1.0
        if is_quick and self._find_at_once and (entities := self._find_at_once(text, min_probability)) is not None:
            return entities
        if isinstance(text, list | tuple):
            raise ValueError("extract takes one str. Use predict_entities for many texts, and predict_spans for tokens")
        extractor = self._pipeline.extractor(tokenizer, min_probability, labels, threshold)
        if is_usual and extractor.finder:
            self._find_at_once = extractor.finder.find_one
        return extractor.list_entities(0, [text])[0]

    def predict_entities(
        self,
        texts: Iterable[str],
        *,
        labels: Iterable[Any] | None = None,
        threshold: float | None = None,
        tokenizer: Tokenizer | str | None = None,
        min_probability: float = 0.0,
        n_jobs: int | None = -1,
    ) -> list[list[Entity]]:
        """Find the entities in each of many texts, which is faster than a text at a time.

        Parameters
        ----------
        texts : iterable of str
            It is read once, so it may be a generator.
        labels, threshold, tokenizer, min_probability
            As in `extract`.
        n_jobs : int or None, default=-1
            As in `predict`.

        Returns
        -------
        entities : list of lists of Entity
            For each text, what `extract` gives.
        """
        work = self._pipeline.extractor(tokenizer, min_probability, labels, threshold).list_entities
        parts = map_in_order(lambda batch: work(*batch), text_batches(texts), n_jobs)
        return [entities for part in parts for entities in part]

    def predict_confidence(self, texts: Iterable[str], *, n_jobs: int | None = -1) -> Array:
        """Compute, for each text, the probability that the entities from `extract` are exactly right.

        It falls as a text grows. The least sure of some texts of like length are the ones to correct first.

        Parameters
        ----------
        texts, n_jobs
            As in `predict_entities`.

        Returns
        -------
        confidence : ndarray of shape (n_texts,)
            From 0 to 1.

        Examples
        --------
        >>> import fastcrf
        >>> model = fastcrf.TextCRF().fit(["Ana sings.", "Call Bo."], [[(0, 3, "PER")], [(5, 7, "PER")]]).model_
        >>> seen, new = model.predict_confidence(["Ana sings.", "Zoe and Max, or Li?"])
        >>> bool(seen > new)
        True
        """
        work = self._pipeline.extractor(None, 0.0).confidences
        return np.concatenate([[], *map_in_order(lambda batch: work(*batch), text_batches(texts), n_jobs)])

    @property
    def transitions(self) -> Array:
        """A copy of the scores of adjacent labels, indexed [from, to], with -inf for the steps that are forbidden.

        It has the shape (n_labels, n_labels), in the order of `labels`.
        """
        _, _, structure, weights = self._pipeline.scorer.parameters
        allowed = structure.constraints.transitions if structure.constraints else True
        return np.where(allowed, structure.split(weights).transitions, -np.inf)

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
        listed = self._pipeline.scorer.listed_weights(STATE)
        return {(name, self.labels[column]): weight for name, column, weight in listed}

    def edge_weights(self) -> dict[tuple[str, Label, Label], float]:
        """List the weights of edge(...) templates, which tie an attribute to a pair of adjacent labels.

        Returns
        -------
        weights : dict
            {(attribute, previous label, label): weight}, for the weights that are not 0.
        """
        labels = self.labels
        n = len(labels)
        listed = self._pipeline.scorer.listed_weights(EDGE)
        return {(name, labels[column // n], labels[column % n]): weight for name, column, weight in listed}

    def explain(self, sequence: Any) -> list[Explanation]:
        """Find each token's best label, and the attributes and transition behind it.

        Parameters
        ----------
        sequence : sequence of tokens, or str
            As in `tag`. If the model has a `tokenizer`, it may be a text, whose tokens are that one's.

        Returns
        -------
        explanations : list of named tuples
            For each token: its `label`; its `attributes`, as pairs of a name and its score for that label, the
            strongest first; and the score of the `transition` from the label before, which is 0 where a sentence
            begins. A vector counts as one attribute, named by its template. So does the label's bias, as "with_bias",
            and each cue from the rest of a text, such as "word elsewhere=PER". Together, all the scores sum to that of
            the best labels.

        Examples
        --------
        >>> import fastcrf
        >>> crf = fastcrf.CRF(fastcrf.Templates(["word[0]"])).fit([["Ana", "sings"]], [["NAME", "VERB"]])
        >>> first, second = crf.model_.explain(["Ana", "sings"])
        >>> second.label, [name for name, score in second.attributes], second.transition > 0
        ('VERB', ['word[0]=sings'], True)
        """
        scorer = self._pipeline.scorer
        labels, _, structure, weights = scorer.parameters
        if isinstance(sequence, str) and self.tokenizer:
            batch = SequenceBatch(self._pipeline.reader().read(end_to_end([sequence]), 0))
        else:
            (batch,) = self._chain.batches([sequence])
        path = self._chain.answer(batch, PATH).path
        steps = structure.split(weights).transitions[np.roll(path, 1), path]
        steps[ends_of(batch.bounds)[0]] = 0
        result = [
            Explanation(labels[label], [], step) for label, step in zip(path.tolist(), steps.tolist(), strict=True)
        ]
        for t, name, score in sorted(scorer.contributions(batch.inputs, path), key=lambda each: -abs(each.score)):
            result[t].attributes.append((name, score))
        return result

    def with_bias(self, bias: Mapping[Any, float]) -> "Model":
        """Make a model that favours some labels more, or less. It is as fast, and its file keeps the bias.

        Parameters
        ----------
        bias : mapping from label to float
            Added to that label's score at every token, beside any bias that this model has. Probabilities change too.
            To find more entities, use the `threshold` of `extract` instead.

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
        pipeline = self._pipeline
        own = pipeline.scorer.parameters.structure.bias
        totals = np.zeros(len(self.labels)) if own is None else own.astype(np.float64)
        for label, amount in bias.items():
            if label not in self._chain.label_numbers:
                raise ValueError(f"the model has no label {label!r}, only {reprlib.repr(self.labels)}")
            number = self._chain.label_numbers[label]
            if not isinstance(amount, Real) or not abs(amount) <= MAX_BIAS or abs(totals[number] + amount) > MAX_BIAS:
                raise ValueError(
                    f"the bias of {label!r} must be a number, and in all within ±{MAX_BIAS}, not {amount!r}"
                )
            totals[number] += amount
        scorer = pipeline.scorer.with_bias(totals.astype(np.float32) if totals.any() else None)
        return Model(replace(pipeline, scorer=scorer))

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
        from .._core.files import write_atomically
        from .formats import crfsuite

        if format not in FORMATS:
            raise ValueError(f'format must be "fastcrf" or "crfsuite", not {format!r}')
        pipeline = self._pipeline
        write_atomically(path, pipeline.to_bytes() if format == "fastcrf" else crfsuite.pack(pipeline.scorer))

    def __getstate__(self) -> bytes:
        return self._pipeline.to_bytes()

    def __setstate__(self, data: bytes) -> None:
        with container.reading("the pickled model"):
            Model.__init__(self, Pipeline.from_contents(container.unpack(data)))

    def __repr__(self) -> str:
        scorer = self._pipeline.scorer
        sizes = f"{len(self.labels)} labels, {scorer.parameters.structure.size:,} weights"
        return f"<fastcrf.Model: {sizes}, {scorer.features.encoder.kind} input>"


def pipeline_of(model: Model) -> Pipeline:
    """Give a model's pipeline, which is the only way into a model for other folders."""
    return model._pipeline
