"""A model that hands its least sure sentences to a teacher."""

import threading
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.threads import map_in_order
from .._data.text_reader import Sentences
from .._data.texts import iterate_texts, text_batches
from .._labels.entities import Entity
from .._model import Model, pipeline_of
from .._model.extraction import check_probability
from .answers import Excerpt, ask, in_batches, read_answer
from .teachers import as_teacher

LEVELS = np.append(0, np.geomspace(1e-7, 10, 1000))  # of doubt, by which the tokens so far are counted
ELIGIBLE = 1.1  # times the share, of all tokens so far, that may go to the teacher if there is room


class Allowance:
    """An allowance keeps a teacher within its share of all the tokens so far.

    It also knows how doubtful those were. So a call with one easy text leaves its part to the harder ones.
    """

    def __init__(self, share: float) -> None:
        self.share = share
        self.n_tokens = np.zeros(len(LEVELS), np.int64)  # at each level
        self.n_spent = 0
        self.lock = threading.Lock()

    def choose(self, doubts: Array, lengths: Array) -> list[int]:
        """Count some new sentences, and list those that the teacher gets."""
        levels = np.searchsorted(LEVELS[1:], doubts)
        chosen = []
        with self.lock:
            np.add.at(self.n_tokens, levels, lengths)
            total = int(self.n_tokens.sum())
            n_above = total - np.cumsum(self.n_tokens)
            eligible = np.flatnonzero(n_above[levels] < ELIGIBLE * self.share * total)
            for sentence in eligible[np.argsort(-doubts[eligible], kind="stable")].tolist():
                if self.n_spent + lengths[sentence] <= self.share * total:
                    self.n_spent += int(lengths[sentence])
                    chosen.append(sentence)
        return chosen


class Cascade:
    """A cascade finds entities with a fast model, and gives a slow teacher the sentences that it is least sure of.

    Threads may share one, if they may share its teacher.

    Parameters
    ----------
    model : Model or TextCRF
        A model of texts, or a fitted estimator such as `distill` gives. It should have the teacher's labels.
    teacher : str, path, TransformerCRF, spacy.Language or function
        As in `distill`. It reads each sentence as a text.
    share : float, default=0.1
        The most that the teacher reads, as a share of the tokens of all calls so far.

    Examples
    --------
    >>> import fastcrf
    >>> model = fastcrf.TextCRF().fit(["Ana sings.", "Call Bo."], [[(0, 3, "PER")], [(5, 7, "PER")]]).model_
    >>> def teacher(texts):
    ...     return [[(text.index("Zoe"), text.index("Zoe") + 3, "PER")] if "Zoe" in text else [] for text in texts]
    >>> found = fastcrf.Cascade(model, teacher, share=0.5).predict_entities(["Ana sings.", "ask Zoe now"])
    >>> [[entity.text for entity in entities] for entities in found]
    [['Ana'], ['Zoe']]
    """

    def __init__(self, model: Any, teacher: Any, *, share: float = 0.1) -> None:
        model = getattr(model, "model_", model)
        if not isinstance(model, Model):
            raise ValueError(f"model must be a fastcrf.Model or a fitted TextCRF, not a {type(model).__name__}")
        self._allowance = Allowance(check_probability("share", share))
        self._extractor = pipeline_of(model).extractor(None, 0.0)
        self._teacher = as_teacher(teacher)

    def predict_entities(self, texts: Iterable[str], *, n_jobs: int | None = -1) -> list[list[Entity]]:
        """Find the entities in each text.

        Parameters
        ----------
        texts : iterable of str
            One or many. The more there are in a call, the larger the teacher's batches.
        n_jobs : int or None, default=-1
            The model's threads, as in `Model.predict`.

        Returns
        -------
        entities : list of lists of Entity
            For each text, in order. One of the teacher's has its score as the probability, or 1 if it gives none.

        Raises
        ------
        InputError
            If an answer of the teacher is malformed. The message names the text.
        """
        listed = list(iterate_texts(texts))

        def tag(batch: tuple[int, list[str]]) -> tuple[list[list[Entity]], Sentences, Array]:
            return self._extractor.list_entities(*batch), *self._extractor.judge_sentences(*batch)

        parts = list(map_in_order(tag, text_batches(listed), n_jobs))
        if not parts:
            return []
        found = [entities for part in parts for entities in part[0]]
        sentences = Sentences.joined([part[1] for part in parts])
        doubts = -np.concatenate([part[2] for part in parts]) / sentences.lengths
        excerpts = []
        for sentence in self._allowance.choose(doubts, sentences.lengths):
            number, (start, end) = int(sentences.owners[sentence]), sentences.offsets[sentence].tolist()
            excerpts.append(Excerpt(listed[number][start:end], number, start))
        for number, answers in self._answers(excerpts).items():
            found[number] = _replaced(found[number], answers)
        return found

    def _answers(self, excerpts: list[Excerpt]) -> dict[int, list[tuple[Excerpt, list[Entity]]]]:
        """Ask the teacher, and group its answers by their texts."""
        by_text: dict[int, list[tuple[Excerpt, list[Entity]]]] = {}
        for batch in in_batches(excerpts):
            for excerpt, answer in zip(batch, ask(self._teacher, batch), strict=True):
                by_text.setdefault(excerpt.number, []).append((excerpt, read_answer(excerpt, answer)))
        return by_text


def _replaced(own: list[Entity], answers: list[tuple[Excerpt, list[Entity]]]) -> list[Entity]:
    """Put the teacher's entities in the place of the model's, in the sentences of one text that it has read."""
    edges = sorted(excerpt.offset + length for excerpt, _ in answers for length in (0, len(excerpt.text)))
    entities = [entity for entity in own if bisect_right(edges, entity.start) % 2 == 0]
    for (_, _, offset), theirs in answers:
        known = (entity for entity in theirs if entity.label is not None)
        entities += [entity._replace(start=entity.start + offset, end=entity.end + offset) for entity in known]
    return sorted(entities, key=lambda entity: (entity.start, -entity.end))
