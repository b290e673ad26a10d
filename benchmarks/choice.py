"""fastcrf, spaCy and a small transformer on `wnut17`, from strings to entities. It needs the model hub."""

import random
from collections.abc import Callable
from itertools import accumulate
from statistics import median
from typing import Any

import spacy
import torch

import fastcrf
from fastcrf._labels.schemes import read_tags

from .bench import Bench
from .fine_tuning import tuned_encoder
from .knowledge import ENGLISH
from .timing import duration, record, timed
from .workloads import spans_of

SPACY_EPOCHS = 8

Texts = tuple[list[str], list[Any]]
Extractor = Callable[[list[str]], list[Any]]


def _texts(bench: Bench, part: str) -> Texts:
    """Each sentence's words joined by spaces, so that every tool can cut them as the corpus does."""
    X, y = bench.read("noisy", part)
    tags = read_tags({label for row in y for label in row})
    spans = []
    for sentence, row in zip(X, y, strict=True):
        ends = accumulate(len(token[0]) + 1 for token in sentence)
        spans.append(
            spans_of(row, [(end - 1 - len(t[0]), end - 1) for t, end in zip(sentence, ends, strict=True)], tags)
        )
    return [" ".join(token[0] for token in sentence) for sentence in X], spans


def _fastcrf(features: fastcrf.Templates | None, train: Texts, dev: Texts) -> Callable[[], Extractor]:
    crf = fastcrf.tune(fastcrf.TextCRF(features, tokenizer="whitespace"), *train, validation=dev, verbose=False)

    def reopen() -> Extractor:
        """A model remembers the words that it has met, so each round has a new one."""
        model = crf.model_.with_bias({"O": 0})
        return lambda texts: model.predict_entities(texts, n_jobs=1)

    return reopen


def _spacy(train: Texts, dev: Texts) -> Callable[[], Extractor]:
    """Its default network, with the best epoch by the development set."""
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.tokenizer = spacy.tokenizer.Tokenizer(nlp.vocab)  # which cuts at white space alone
    recogniser = nlp.add_pipe("ner")
    pairs = zip(*train, strict=True)
    examples = [spacy.training.Example.from_dict(nlp.make_doc(text), {"entities": spans}) for text, spans in pairs]
    nlp.initialize(lambda: examples)

    def extract(texts: list[str]) -> list[Any]:
        return [[(each.start_char, each.end_char, each.label_) for each in doc.ents] for doc in nlp.pipe(texts)]

    epochs = []
    for _ in range(SPACY_EPOCHS):
        random.shuffle(examples)
        for batch in spacy.util.minibatch(examples, 16):
            nlp.update(batch, drop=0.1)
        epochs.append((fastcrf.metrics.span_f1(dev[1], extract(dev[0])), recogniser.model.to_bytes()))
    recogniser.model.from_bytes(max(epochs)[1])
    return lambda: extract


def _transformer(bench: Bench) -> Callable[[], Extractor]:
    torch.set_num_threads(2)
    tagger = tuned_encoder(bench, has_layer=True).tagger
    torch.set_num_threads(1)
    return lambda: lambda texts: tagger.predict_entities(texts, tokenizer="whitespace")


def choice(bench: Bench) -> None:
    train, dev, (texts, spans) = (_texts(bench, part) for part in ("train", "dev", "test"))
    features = fastcrf.Templates.default(vectors={"vectors": fastcrf.Vectors.from_pretrained(ENGLISH)})
    for title, fit in {
        "fastcrf": lambda: _fastcrf(None, train, dev),
        "fastcrf with RoBERTa's word vectors": lambda: _fastcrf(features, train, dev),
        "spaCy, with no pretrained vectors": lambda: _spacy(train, dev),
        "A small transformer (MiniLM) with fastcrf's layer": lambda: _transformer(bench),
    }.items():
        fit_seconds, reopen = timed(fit)
        seconds, found = zip(*(timed(reopen(), texts) for _ in range(min(bench.rounds, 3))), strict=True)
        per_token = median(seconds) / sum(len(text.split()) for text in texts)
        record(
            title, f"{100 * fastcrf.metrics.span_f1(spans, found[0]):.1f}", duration(fit_seconds), duration(per_token)
        )
