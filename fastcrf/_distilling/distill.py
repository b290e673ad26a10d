"""Trains a model of texts on a teacher's answers."""

import os
import sys
import time
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from tqdm import tqdm

from .. import metrics
from .._core.arrays import Array
from .._core.errors import InputError
from .._core.files import FilePath
from .._core.settings import check_flag
from .._data.texts import iterate_texts
from .._data.tokenizer import Tokenizer, as_tokenizer
from .._fitting.estimators.crf import ROUGH_TOL
from .._fitting.estimators.estimator import callers_level
from .._fitting.estimators.text_crf import TextCRF
from .._labels.entities import Entity
from .._model.extraction import check_probability
from .answers import Excerpt, ask, in_batches, read_answer
from .cache import AnswerCache, TimedAnswer, open_cache
from .pool import Run, TextPool, shuffled
from .teachers import Teacher, as_teacher

HELD_OUT_SHARE = 0.1  # of what the teacher reads
MOST_HELD_OUT = 15_000  # tokens
LONGEST_EXCERPT = 10_000  # tokens. A longer text is put to the teacher in parts
RANDOM_SHARE = 0.2  # of the tokens to learn from, which come before the rounds
N_ROUNDS = 4
TIMED_TOKENS = 200_000


class Distilled(NamedTuple):
    student: TextCRF
    report: str


class Distillation:
    """A distillation runs once. `n_left` is the number of tokens that the teacher may still read."""

    def __init__(self, teacher: Teacher, pool: TextPool, student: TextCRF, cache: AnswerCache, share: float) -> None:
        self.teacher = teacher
        self.pool = pool
        self.student = student
        self.cache = cache
        self.reads_all = share == 1
        self.n_left = self.n_allowed = int(share * pool.n_tokens)
        self.teacher_seconds = 0.0

    def _ask(self, batch: list[Excerpt]) -> None:
        """Put one batch to the teacher. Its good answers are kept, even if another is malformed."""
        began = time.perf_counter()
        answers = ask(self.teacher, batch)
        per_character = (time.perf_counter() - began) / sum(len(excerpt.text) for excerpt in batch)
        checked, errors = {}, []
        try:
            for excerpt, answer in zip(batch, answers, strict=True):
                try:
                    checked[excerpt.text] = TimedAnswer(read_answer(excerpt, answer), per_character * len(excerpt.text))
                except InputError as error:
                    errors.append(error)
        finally:
            self.cache.add(checked)
        if errors:
            raise errors[0]

    def answers(self, runs: list[Run], bar: tqdm) -> dict[Run, list[Entity]]:
        """Give the teacher's entities for each run, and ask for those that the cache lacks."""
        excerpts = {run: self.pool.excerpt(run) for run in runs}
        lengths = {excerpt.text: self.pool.length_of(run) for run, excerpt in excerpts.items()}
        missing = {each.text: each for each in reversed(excerpts.values()) if each.text not in self.cache.answers}
        n_tokens = sum(map(self.pool.length_of, runs))
        self.n_left -= n_tokens
        bar.update(n_tokens - sum(lengths[text] for text in missing))
        for batch in in_batches(missing.values()):
            self._ask(batch)
            bar.update(sum(lengths[excerpt.text] for excerpt in batch))
        found = {run: self.cache.answers[excerpt.text] for run, excerpt in excerpts.items()}
        self.teacher_seconds += sum(answer.seconds for answer in found.values())
        return {run: answer.entities for run, answer in found.items()}

    def split(self) -> tuple[list[Run], list[Run]]:
        """Choose whole texts to hold out, as far as they fit, and give the others too."""
        pool = self.pool
        wanted = min(HELD_OUT_SHARE * self.n_allowed, MOST_HELD_OUT)
        documents = pool.documents(LONGEST_EXCERPT)
        if not any(pool.length_of(run) <= self.n_allowed / 2 for run in documents):
            documents = pool.documents(int(wanted))
        held_out: list[Run] = []
        others, size = [], 0
        for number in shuffled(pool.excerpt(run).text for run in documents).tolist():
            run = documents[number]
            if size < wanted and size + pool.length_of(run) <= self.n_allowed / 2:
                held_out.append(run)
                size += pool.length_of(run)
            else:
                others.append(run)
        if not held_out:
            raise self.too_little()
        return held_out, others

    def too_little(self) -> ValueError:
        problem = f"the teacher may read {self.n_allowed:,} of {self.pool.n_tokens:,} tokens"
        return ValueError(f"{problem}, which is too few to learn from and to hold some out: give it more")

    def _doubts(self, answers: dict[Run, list[Entity]], sentences: Array) -> Array:
        """Fit a rough student, and find how unsure it is of each sentence. A second run must get the same numbers."""
        rough = clone(self.student).set_params(plain=True, verbose=False, checkpoint=None, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            rough.set_params(features=None, tol=ROUGH_TOL).fit(*self.pool.examples(answers))
        confidences = rough.model_.predict_confidence(self.pool.sentence_texts(sentences), n_jobs=rough.n_jobs)
        return -np.log(np.maximum(confidences, 1e-300)) / np.sqrt(self.pool.sentences.lengths[sentences])

    def _take(self, ranked: Array, n_tokens: float) -> list[int]:
        """Take the first sentences that have so many tokens. One may go past that, if the teacher's share has room."""
        taken, size = [], 0
        for sentence, length in zip(ranked.tolist(), self.pool.sentences.lengths[ranked].tolist(), strict=True):
            if size >= n_tokens:
                break
            if size + length <= self.n_left:
                taken.append(sentence)
                size += length
        return taken

    def least_sure(self, documents: list[Run], bar: tqdm) -> dict[Run, list[Entity]]:
        """Ask about some sentences at random, and then in rounds about those that a student is least sure of."""
        every = np.array([sentence for run in documents for sentence in range(*run)], np.int64)
        distinct = dict(zip(self.pool.sentence_texts(every), every.tolist(), strict=True))
        left = np.array(list(distinct.values()), np.int64)[shuffled(distinct)]
        del distinct
        answers: dict[Run, list[Entity]] = {}
        for share in (RANDOM_SHARE, *(1 / n_rounds for n_rounds in range(N_ROUNDS, 0, -1))):
            ranked = left[np.argsort(-self._doubts(answers, left), kind="stable")] if answers else left
            taken = self._take(ranked, share * self.n_left)
            answers |= self.answers([(sentence, sentence + 1) for sentence in taken], bar)
            left = left[~np.isin(left, taken)]
        return answers

    def _student_seconds(self) -> float:
        """Time the student on a token, on one thread."""
        runs = self.pool.documents(LONGEST_EXCERPT)
        runs = [run for run in runs if self.pool.n_before[run[0]] < TIMED_TOKENS]
        texts = [self.pool.excerpt(run).text for run in runs]
        began = time.perf_counter()
        self.student.model_.predict_entities(texts, n_jobs=1)
        return (time.perf_counter() - began) / sum(map(self.pool.length_of, runs))

    def report(self, held_out: dict[Run, list[Entity]]) -> str:
        """Set the student's `fidelity_`, and describe its agreement and both speeds."""
        true = list(held_out.values())
        found = self.student.predict([self.pool.excerpt(run).text for run in held_out])
        self.student.fidelity_ = metrics.span_f1(true, found)
        n_read = self.n_allowed - self.n_left
        theirs, ours = self.teacher_seconds / n_read, self._student_seconds()
        lines = [
            f"The teacher read {n_read:,} of {self.pool.n_tokens:,} tokens.",
            f"Agreement with it, on {sum(map(self.pool.length_of, held_out)):,} tokens that were held out:",
            metrics.report(true, found).rstrip("\n") if any(true) else "unknown, since it found no entity there",
            f"The student tags {1 / ours:,.0f} tokens a second on one thread.",
        ]
        if theirs:
            lines.append(f"The teacher tagged {1 / theirs:,.0f}, so the student is {theirs / ours:,.1f} times as fast.")
        if not any(true):
            problem = "the teacher found no entity in the held-out texts, so the student's agreement is unknown"
            warnings.warn(problem, stacklevel=callers_level())
        return "\n".join(lines)

    def run(self, verbose: bool) -> Distilled:
        held_out, others = self.split()
        with tqdm(desc="teacher", total=self.n_allowed, unit=" tokens", unit_scale=True, disable=not verbose) as bar:
            true = self.answers(held_out, bar)
            answers = self.answers(others, bar) if self.reads_all else self.least_sure(others, bar)
        if not answers:
            raise self.too_little()
        shown = self.student.verbose
        self.student.set_params(verbose=shown if verbose else False).fit(*self.pool.examples(answers))
        self.student.set_params(verbose=shown)
        return Distilled(self.student, self.report(true))


def run_distillation(
    teacher: Any, texts: Iterable[str], estimator: TextCRF | None, share: float, cache: FilePath | None, verbose: bool
) -> Distilled:
    """Do the work of `distill`. All that can be checked is checked before the teacher is loaded."""
    if check_probability("share", share) == 0:
        raise ValueError("share must be above 0")
    if not isinstance(estimator, TextCRF | None):
        raise ValueError(f"estimator must be a TextCRF or None, not a {type(estimator).__name__}")
    if not isinstance(cache, str | os.PathLike | None):
        raise ValueError(f"cache must be a path or None, not {cache!r}")
    verbose = check_flag("verbose", verbose)
    student = TextCRF() if estimator is None else clone(estimator)
    student._check_settings()
    tokenizer = Tokenizer() if student.tokenizer == "auto" else as_tokenizer(student.tokenizer)
    pool = TextPool(list(iterate_texts(texts)), tokenizer)
    if not pool.n_tokens:
        raise ValueError("there is nothing to learn from: texts has no tokens")
    loaded = as_teacher(teacher)
    with open_cache(cache, loaded) as answers:
        return Distillation(loaded, pool, student, answers, share).run(verbose)


def distill(
    teacher: Any,
    texts: Iterable[str],
    *,
    estimator: TextCRF | None = None,
    share: float = 1.0,
    cache: FilePath | None = None,
    verbose: bool = True,
) -> TextCRF:
    """Train a fast model, the student, to find the entities that a slow teacher finds in your texts.

    Parameters
    ----------
    teacher : str, path, TransformerCRF, spacy.Language or function
        A string or path names a Hugging Face token classifier or a pipeline of spaCy. A function takes a list of texts,
        and gives a list of spans for each: tuples (start, end, label), `Entity`, or the dicts of transformers, Presidio
        or GLiNER.
    texts : iterable of str
        Sentences or whole documents, like those that the student is to tag. A text that is repeated counts once.
    estimator : TextCRF, default=None
        Its settings are used, such as its vectors. It stays as it is.
    share : float, default=1.0
        The most that the teacher reads, as a share of all tokens, the held-out texts included. Below 1, it gets single
        sentences: those that the student is least sure of.
    cache : path, default=None
        A file of JSON Lines, to which each answer is added as it comes, with its text. With the same arguments, a
        second run asks the teacher nothing.
    verbose : bool, default=True
        Shows progress on standard error, and then the agreement for each label and the speed of both.

    Returns
    -------
    student : TextCRF
        It is fitted. Its `fidelity_` is its span F1 against the teacher, on texts that were held out.

    Raises
    ------
    InputError
        If an answer is malformed, or the cache is that of another teacher.

    Examples
    --------
    >>> import re, fastcrf
    >>> def teacher(texts):
    ...     return [[(*found.span(), "YEAR") for found in re.finditer("[0-9]{4}", text)] for text in texts]
    >>> student = fastcrf.distill(teacher, [f"It was built in {1900 + k}." for k in range(50)], verbose=False)
    >>> student.fidelity_, student.model_.extract("It fell in 2001.")[0].text
    (1.0, '2001')
    """
    student, report = run_distillation(teacher, texts, estimator, share, cache, verbose)
    if verbose:
        print(report, file=sys.stderr)
    return student
