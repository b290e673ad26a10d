"""Whole articles, and one request at a time: against other libraries, over a long run, and at Ctrl-C."""

import re
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fastcrf
from fastcrf import _kernels, metrics

from .bench import Bench, backends
from .documents import read_documents
from .jobs import in_turn
from .texts import WORD, crfsuite_extractor
from .timing import check, duration, megabytes, record, report, timed

HUGE_TEXT = 10**8  # characters
SIGNAL_TIMES = (0.05, 0.3, 0.8, 1.5, 2.5, 4, 6)  # seconds after the call begins

Extract = Callable[[list[str]], list[Any]]


def news_model(bench: Bench) -> Path:
    if not (path := bench.folder / "news-of-today.crf").exists():
        fastcrf.TextCRF().fit(*read_documents(bench.corpora, "news", "train")).model_.save(path)
    return path


def _pretrained_spacy() -> tuple[Extract, Extract]:
    """Open en_core_web_sm with its entity recogniser alone, for batches and for single calls."""
    import spacy

    nlp = spacy.load("en_core_web_sm", enable=["ner"])

    def listed(docs: Any) -> list[Any]:
        return [[(each.start_char, each.end_char, each.label_, each.text) for each in doc.ents] for doc in docs]

    return lambda texts: listed(nlp.pipe(texts)), lambda texts: listed(map(nlp, texts))


def news_peers(bench: Bench) -> None:
    """spaCy's model has other labels, so only its offsets are checked."""
    articles, gold = read_documents(bench.corpora, "news", "test")
    sentences = [each for text in articles for each in re.split(r"(?<=[.!?])\s+|\n+", text) if each]
    crfsuite = crfsuite_extractor(
        bench.folder / "news.crfsuite", lambda: read_documents(bench.corpora, "news", "train")
    )
    spacy_batch, spacy_calls = _pretrained_spacy()
    ways = {
        "Articles in a batch": (articles, spacy_batch, lambda model, texts: model.predict_entities(texts, n_jobs=1)),
        "A sentence a call": (sentences, spacy_calls, lambda model, texts: list(map(model.extract, texts))),
    }
    true_offsets = [[(*span[:2], "") for span in row] for row in gold]
    n_tokens = sum(len(WORD.findall(text)) for text in articles)
    for way, (texts, spacy, ours) in ways.items():
        times = defaultdict(list)
        for _ in range(bench.rounds):
            outputs = {peer: timed(work, texts) for peer, work in (("python-crfsuite", crfsuite), ("spaCy", spacy))}
            for words, backend in backends():
                with _kernels.use(backend):
                    outputs[words] = timed(ours, fastcrf.load(news_model(bench)), texts)
            for side, (seconds, found) in outputs.items():
                times[side].append(seconds)
                offsets = [[(*entity[:2], "") for entity in row] for row in found]
                check(sum(map(len, found)) > sum(map(len, gold)) / 2, "each finds entities")
                check(texts is sentences or metrics.span_f1(true_offsets, offsets) > 0.5, "they are the right ones")
        for peer in ("python-crfsuite", "spaCy"):
            for words, _ in backends():
                report(f"{way}, against {peer}{words}", times[peer], times[words], per=n_tokens)


def server_memory(bench: Bench) -> None:
    sides = in_turn(bench, *(("extract_new_words", count, news_model(bench)) for count in (10**6, 10**5)))
    title = "Peak memory of `extract` with new words: a million calls, and a tenth"
    report(title, *([usage.peak for usage in side] for side in sides), show=megabytes)


def _delay(work: Callable[[], Any], seconds: float) -> float:
    """Press Ctrl-C so long after some work begins, and give how much later it ends. It is 0 if it had ended."""
    timer = threading.Timer(seconds, signal.raise_signal, [signal.SIGINT])
    began = time.perf_counter()
    try:
        timer.start()
        work()
        timer.cancel()
        timer.join()
    except KeyboardInterrupt:
        return time.perf_counter() - began - seconds
    return 0.0


def interrupt(bench: Bench) -> None:
    """The second model makes one sequence of a text, as those of format 2 do."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    text = "\n\n".join(read_documents(bench.corpora, "news", "test")[0])
    text = (text * (HUGE_TEXT // len(text) + 1))[:HUGE_TEXT]
    model = fastcrf.load(news_model(bench))
    X, y = bench.read("ner", "train")
    words = fastcrf.CRF().fit([[word for word, _ in sentence] for sentence in X], y).model_
    uncut = fastcrf.Model(words._pipeline._replace(tokenizer=None, segmenting=None))
    for title, own in (("in sentences", model), ("as one sequence", uncut)):
        longest = max(_delay(lambda own=own: own.extract(text), seconds) for seconds in SIGNAL_TIMES)
        record(f"The longest wait after Ctrl-C, on 100 MB {title}", duration(longest))
