"""fastcrf, spaCy and a small transformer on news, addresses and noisy text, from strings to entities.

It needs the model hub, and spaCy's en_core_web_sm.
"""

import pickle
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
from .documents import read_documents
from .fine_tuning import tuned_encoder
from .knowledge import ENGLISH
from .timing import duration, record, timed
from .workloads import spans_of

SPACY_EPOCHS = 8
N_ROUNDS = 3  # of tagging
# The kinds that `news` and spaCy's pretrained model share.
SHARED_KINDS = {"PERSON": "PER", "ORG": "ORG", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC"}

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


def _reopening(crf: fastcrf.TextCRF, labels: list[str] | None = None) -> Callable[[], Extractor]:
    def reopen() -> Extractor:
        """A model remembers the words that it has met, so each round has a new one."""
        model = pickle.loads(pickle.dumps(crf.model_))
        return lambda texts: model.predict_entities(texts, labels=labels, n_jobs=1)

    return reopen


def _tuned(features: fastcrf.Templates | None, train: Texts, dev: Texts) -> Callable[[], Extractor]:
    crf = fastcrf.TextCRF(features, tokenizer="whitespace")
    return _reopening(fastcrf.tune(crf, *train, validation=dev, verbose=False))


def _pretrained_spacy() -> Callable[[], Extractor]:
    nlp = spacy.load("en_core_web_sm", enable=["ner"])

    def spans_in(doc: Any) -> list[Any]:
        """`news` leaves "the" and "'s" out of a name, and spaCy does not."""
        spans = (each for each in doc.ents if each.label_ in SHARED_KINDS)
        trimmed = (each[each[0].lower_ == "the" : len(each) - (each[-1].text == "'s")] for each in spans)
        kinds = [SHARED_KINDS[each.label_] for each in doc.ents if each.label_ in SHARED_KINDS]
        return [(each.start_char, each.end_char, kind) for each, kind in zip(trimmed, kinds, strict=True) if len(each)]

    return lambda: lambda texts: list(map(spans_in, nlp.pipe(texts)))


def _spacy(train: Texts, dev: Texts, cuts_at_spaces: bool) -> Callable[[], Extractor]:
    """Its default network, with the best epoch by the development set."""
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    if cuts_at_spaces:
        nlp.tokenizer = spacy.tokenizer.Tokenizer(nlp.vocab)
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


def _compare(corpus: str, test: Texts, fits: dict[str, Callable[[], Callable[[], Extractor]]]) -> None:
    texts, spans = test
    n_tokens = sum(len(fastcrf.Tokenizer().offsets(text)) for text in texts)
    for tool, fit in fits.items():
        fit_seconds, reopen = timed(fit)
        seconds, found = zip(*(timed(reopen(), texts) for _ in range(N_ROUNDS)), strict=True)
        f1 = f"{100 * fastcrf.metrics.span_f1(spans, found[0]):.1f}"
        trained = "None" if fit is _pretrained_spacy else duration(fit_seconds)
        record(corpus, tool, f1, trained, duration(median(seconds) / n_tokens))
        corpus = ""


def choice_news(bench: Bench) -> None:
    train, (texts, spans) = (read_documents(bench.corpora, "news", part) for part in ("train", "test"))
    kinds = sorted(set(SHARED_KINDS.values()))
    fits = {"fastcrf": lambda: _reopening(fastcrf.TextCRF().fit(*train), kinds), "spaCy, pretrained": _pretrained_spacy}
    _compare("Clean news", (texts, [[span for span in row if span[2] in kinds] for row in spans]), fits)


def choice_addresses(bench: Bench) -> None:
    """There is no development set, so spaCy's best epoch is chosen on a part of what it has learnt from."""
    train, test = (read_documents(bench.corpora, "addresses", part) for part in ("train", "test"))
    fits = {
        "fastcrf": lambda: _reopening(fastcrf.TextCRF().fit(*train)),
        "spaCy, trained": lambda: _spacy(train, (train[0][:300], train[1][:300]), cuts_at_spaces=False),
    }
    _compare("Addresses", test, fits)


def choice_noisy(bench: Bench) -> None:
    train, dev, test = (_texts(bench, part) for part in ("train", "dev", "test"))
    features = fastcrf.Templates.default(vectors={"vectors": fastcrf.Vectors.from_pretrained(ENGLISH)})
    fits = {
        "fastcrf": lambda: _tuned(None, train, dev),
        "fastcrf with RoBERTa's word vectors": lambda: _tuned(features, train, dev),
        "spaCy, trained": lambda: _spacy(train, dev, cuts_at_spaces=True),
        "A small transformer (MiniLM) with fastcrf's layer": lambda: _transformer(bench),
    }
    _compare("Noisy text", test, fits)
