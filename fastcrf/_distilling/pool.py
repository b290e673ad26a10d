"""The texts that a teacher may be asked about, cut into sentences."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

import numpy as np

from .._core.arrays import Array, bounds_of
from .._core.strings import encode_text
from .._data.text_reader import Sentences, TextReader
from .._data.texts import end_to_end, text_batches
from .._data.tokenizer import Tokenizer
from .._kernels.contract.sentences import Segmenting
from .._labels.entities import Entity
from .answers import Excerpt

Run = tuple[int, int]  # of one text's sentences: the first, and the one after the last


def shuffled(texts: Iterable[str]) -> Array:
    """Order texts as if at random. It goes by their hashes, so that a run with more texts still finds its cache."""
    return np.argsort([zlib.crc32(encode_text(text)) * 0x9E3779B1 % 2**32 for text in texts], kind="stable")


class TextPool:
    """A pool has the distinct texts, since a repeat would cost the teacher twice, and flatter a held-out score."""

    def __init__(self, texts: list[str], tokenizer: Tokenizer) -> None:
        firsts: dict[str, int] = {}
        for number, text in enumerate(texts):
            firsts.setdefault(text, number)
        self.texts, self.numbers = list(firsts), list(firsts.values())
        reader = TextReader(tokenizer, Segmenting())
        self.sentences = Sentences.joined(
            Sentences.of(window, first)
            for first, some in text_batches(self.texts)
            for window in reader.windows(end_to_end(some), first)
        )
        self.owners = self.sentences.owners
        self.bounds = bounds_of(np.bincount(self.owners, minlength=len(self.texts)))  # of each text's sentences
        self.n_before = bounds_of(self.sentences.lengths)  # tokens, for each sentence and for the end

    @property
    def n_tokens(self) -> int:
        return int(self.n_before[-1])

    def length_of(self, run: Run) -> int:
        return int(self.n_before[run[1]] - self.n_before[run[0]])

    def excerpt(self, run: Run) -> Excerpt:
        """Cut out some sentences. All of a text's give that very text."""
        owner = self.owners[run[0]]
        text, number = self.texts[owner], self.numbers[owner]
        if run == tuple(self.bounds[owner : owner + 2]):
            return Excerpt(text, number, 0)
        start, end = int(self.sentences.offsets[run[0], 0]), int(self.sentences.offsets[run[1] - 1, 1])
        return Excerpt(text[start:end], number, start)

    def sentence_texts(self, sentences: Array) -> Iterator[str]:
        places = zip(self.owners[sentences].tolist(), self.sentences.offsets[sentences].tolist(), strict=True)
        return (self.texts[owner][start:end] for owner, (start, end) in places)

    def documents(self, longest: int) -> list[Run]:
        """List each text that has tokens as one run, or as several where it has more than so many."""
        runs = []
        for first, last in pairwise(self.bounds.tolist()):
            while first < last and self.length_of((first, last)) > longest:
                end = int(np.searchsorted(self.n_before, self.n_before[first] + longest, "right")) - 1
                runs.append((first, first := max(end, first + 1)))
            runs.append((first, last))
        return [run for run in runs if self.length_of(run)]

    def _gap(self, before: Run, after: Run) -> str:
        """Find the white space to put between two runs of one text. It is the stronger of the breaks beside them."""
        text, offsets = self.texts[self.owners[after[0]]], self.sentences.offsets
        gaps = [text[offsets[sentence - 1, 1] : offsets[sentence, 0]] for sentence in (after[0], before[1])]
        return max(gaps, key=lambda gap: gap.count("\n"))

    def examples(self, answers: dict[Run, list[Entity]]) -> tuple[list[str], list[list[Entity]]]:
        """Join each text's answered runs into one text, in which a model can learn a name's other mentions."""
        texts, spans = [], []
        for _, runs in groupby(sorted(answers), lambda run: self.owners[run[0]]):
            parts: list[str] = []
            entities: list[Entity] = []
            size, before = 0, None
            for run in runs:
                gap, text = self._gap(before, run) if before else "", self.excerpt(run).text
                shift = size + len(gap)
                entities += [each._replace(start=each.start + shift, end=each.end + shift) for each in answers[run]]
                parts += [gap, text]
                size, before = shift + len(text), run
            texts.append("".join(parts))
            spans.append(entities)
        return texts, spans
