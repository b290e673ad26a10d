"""The examples of a benchmark, and the parts of them that a slow tool has time for."""

import random
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

from .._data.columns.chunks import list_sentences
from .._data.tokenizer import Tokenizer
from .._fitting.estimators.text_corpus import ListedTexts

MOST_READ = 1 << 21  # tokens
LONGEST_SEQUENCE = 1000  # tokens. A longer one is cut, so that a sample can be small
TEST_SHARE = 0.2


class Sample(NamedTuple):
    """A sample has sequences and their labels, or texts and their spans."""

    X: list[Any]
    y: list[Any]
    sizes: list[int]  # in tokens

    @property
    def n_tokens(self) -> int:
        return sum(self.sizes)

    def take(self, numbers: Iterable[int]) -> "Sample":
        listed = list(numbers)
        return Sample(*([field[number] for number in listed] for field in self))

    def first(self, n_tokens: float) -> "Sample":
        """Take the first examples, up to the one that reaches so many tokens."""
        before = accumulate(self.sizes[:-1], initial=0)
        return self.take(number for number, size in enumerate(before) if size < n_tokens)

    def shuffled(self) -> "Sample":
        return self.take(random.Random(0).sample(range(len(self.X)), len(self.X)))

    def split(self) -> tuple["Sample", "Sample"]:
        """Hold out the end, since neighbours share their names."""
        if len(self.X) < 2:
            raise ValueError("it has one example, and so none to hold out: pass --test")
        count = min(len(self.first((1 - TEST_SHARE) * self.n_tokens).X), len(self.X) - 1)
        return self.take(range(count)), self.take(range(count, len(self.X)))


def of_sequences(X: Iterable[Any], y: Iterable[Any]) -> Sample:
    """Read sequences until there are enough. python-crfsuite takes no unknown labels, so those are left out."""
    sample, n_tokens = Sample([], [], []), 0
    for sequence, labels in zip(X, y, strict=True):
        for start in range(0, len(labels), LONGEST_SEQUENCE):
            row = list(labels[start : start + LONGEST_SEQUENCE])
            if all(isinstance(label, str) for label in row):
                sample.X.append(sequence[start : start + LONGEST_SEQUENCE])
                sample.y.append(row)
                sample.sizes.append(len(row))
                n_tokens += len(row)
        if n_tokens >= MOST_READ:
            break
    if not n_tokens:
        raise ValueError("it has no sequence whose labels are all known")
    return sample


def of_texts(texts: list[str], spans: list[Any]) -> Sample:
    tokenizer, sizes = Tokenizer(), []
    n_tokens = 0
    for text in texts:
        sizes.append(len(tokenizer.offsets(text)))
        if (n_tokens := n_tokens + sizes[-1]) >= MOST_READ:
            break
    if not n_tokens:
        raise ValueError("it has no tokens")
    return Sample(texts, spans, sizes).take(number for number, size in enumerate(sizes) if size)


def as_sentences(texts: Sample) -> Sample:
    """Cut texts into sentences of words, as `TextCRF` would, with the labels of the outer spans."""
    corpus = ListedTexts(texts.X, texts.y, None)
    corpus.align(corpus.learn_tokenizer(Tokenizer()))
    sentences = next(corpus.alignment.layer_sentences(corpus.learn_segmenting(), "BIO"))
    return of_sequences(list_sentences(sentences.tokens), sentences.rows())
