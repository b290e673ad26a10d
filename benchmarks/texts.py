"""From strings to entities, in lists and in tables. Times are for one token of `ner`, with a newly loaded model."""

import re
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

import fastcrf
from fastcrf import frames, metrics
from fastcrf._data.columns.chunks import list_sentences
from fastcrf._fitting.texts.alignment import Alignment, AnnotatedTexts
from fastcrf._labels.schemes import read_tags

from .bench import Bench
from .jobs import in_turn
from .peer import Trainer, open_tagger
from .timing import check, megabytes, report, timed
from .workloads import WORKLOADS, read_texts, spans_of, word_lists

WORD = re.compile(r"\w+|[^\w\s]")
SPACY_SENTENCES = 3000  # to train on. Its speed does not depend on them
THREAD_COPIES = 50  # of the test set, so that two threads have many pieces to share
PARQUET_COPIES = 1500  # of the training set
PARQUET_MEMORY = 1 << 30


def _our_model(bench: Bench) -> Path:
    if not (path := bench.folder / "text.crf").exists():
        fastcrf.TextCRF().fit(*read_texts(bench.corpora, "train")).model_.save(path)
    return path


def _n_tokens(bench: Bench) -> int:
    return sum(map(len, bench.read("ner", "test")[0]))


def crfsuite_extractor(path: Path, read_data: Callable[[], Any]) -> Callable[[list[str]], list[Any]]:
    """Put python-crfsuite behind a regular expression and a feature function. It is trained if it has no model yet."""
    if not path.exists():
        annotated = AnnotatedTexts.read(*read_data())
        sentences = next(
            Alignment(annotated, fastcrf.Tokenizer(pattern=WORD.pattern), may_share=True).layer_sentences(None, "BIO")
        )
        X, y = list_sentences(sentences.tokens), sentences.rows()
        Trainer(WORKLOADS["pos"], map(word_lists, X), y, path, max_iterations=60)
    tagger = open_tagger(path)
    tags = read_tags(tagger.labels())

    def extract(text: str) -> list[Any]:
        matches = list(WORD.finditer(text))
        labels = tagger.tag(word_lists([(match[0],) for match in matches]))
        spans = spans_of(labels, [match.span() for match in matches], tags)
        return [(start, end, label, text[start:end]) for start, end, label in spans]

    return lambda texts: list(map(extract, texts))


def _open_crfsuite(bench: Bench) -> Callable[[list[str]], list[Any]]:
    return crfsuite_extractor(bench.folder / "text.crfsuite", lambda: read_texts(bench.corpora, "train"))


def _open_spacy(bench: Bench) -> Callable[[list[str]], list[Any]]:
    import spacy

    if not (path := bench.folder / "text.spacy").exists():
        nlp = spacy.blank("es")
        nlp.add_pipe("ner")
        pairs = list(zip(*read_texts(bench.corpora, "train"), strict=True))[:SPACY_SENTENCES]
        examples = [spacy.training.Example.from_dict(nlp.make_doc(text), {"entities": spans}) for text, spans in pairs]
        nlp.initialize(lambda: examples)
        for batch in spacy.util.minibatch(examples, 16):
            nlp.update(batch)
        nlp.to_disk(path)
    nlp = spacy.load(path)
    return lambda texts: [[(e.start_char, e.end_char, e.label_, e.text) for e in doc.ents] for doc in nlp.pipe(texts)]


def _against(bench: Bench, peer: str, open_peer: Callable[[Bench], Any], least_f1: float) -> None:
    ways = {
        "in a batch": lambda model, texts: model.predict_entities(texts, n_jobs=1),
        "a text a call": lambda model, texts: list(map(model.extract, texts)),
    }
    times = defaultdict(list)
    for _ in range(bench.rounds):
        texts, gold = read_texts(bench.corpora, "test")
        seconds, theirs = timed(open_peer(bench), texts)
        times[peer].append(seconds)
        for way, query in ways.items():
            seconds, ours = timed(query, fastcrf.load(_our_model(bench)), texts)
            times[way].append(seconds)
            check(metrics.span_f1(gold, ours) + 0.005 > metrics.span_f1(gold, theirs) > least_f1, "both find entities")
    for way in ways:
        report(f"Strings to entities, {way}, against {peer}", times[peer], times[way], per=_n_tokens(bench))


def text(bench: Bench) -> None:
    _against(bench, "python-crfsuite", _open_crfsuite, 0.75)


def text_spacy(bench: Bench) -> None:
    _against(bench, "spaCy", _open_spacy, 0.4)


def text_growth(bench: Bench) -> None:
    for title, job, size in (("One text", "extract_text", 10**7), ("One token", "extract_token", 10**6)):
        sides = in_turn(bench, *((job, each, _our_model(bench), bench.corpora) for each in (10 * size, size)))
        title += f" of {size // 10**5} million characters, and of a tenth of that"
        report(title, *([usage.seconds for usage in side] for side in sides))
        report(f"{title}: peak memory", *([usage.peak for usage in side] for side in sides), show=megabytes)


def _frames_extract(bench: Bench) -> None:
    times = defaultdict(list)
    for _ in range(bench.rounds):
        texts = read_texts(bench.corpora, "test")[0]
        column, many = pa.array(texts), pa.array(texts * THREAD_COPIES)
        outputs = {}
        for side, query, given, n_jobs in (
            ("lists", fastcrf.Model.predict_entities, texts, 1),
            ("Arrow", frames.extract, column, 1),
            ("many lists", fastcrf.Model.predict_entities, texts * THREAD_COPIES, 1),
            ("one", frames.extract, many, 1),
            ("two", frames.extract, many, 2),
        ):
            seconds, outputs[side] = timed(query, fastcrf.load(_our_model(bench)), given, n_jobs=n_jobs)
            times[side].append(seconds)
        expected = [[entity._asdict() for entity in entities] for entities in outputs["lists"]]
        check(outputs["Arrow"].to_pylist() == expected == outputs["two"][-len(texts) :].to_pylist(), "all agree")
    report("Entities: lists, and an Arrow column", times["lists"], times["Arrow"], per=_n_tokens(bench))
    report(
        f"The same, {THREAD_COPIES} times over", times["many lists"], times["one"], per=THREAD_COPIES * _n_tokens(bench)
    )
    report("An Arrow column: one thread, and two", times["one"], times["two"], per=THREAD_COPIES * _n_tokens(bench))


def _frames_tag(bench: Bench) -> None:
    times = [], []
    path = bench.our_model("ner", True)
    for _ in range(bench.rounds):
        X = bench.read("ner", "test")[0]
        columns = [pa.array([[token[column] for token in sentence] for sentence in X]) for column in (0, 1)]
        tagger = open_tagger(bench.peer_model("ner"))
        their_time, theirs = timed(list, map(tagger.tag, map(WORKLOADS["ner"].featurise, X)))
        our_time, ours = timed(frames.tag, fastcrf.load(path), *columns, n_jobs=1)
        times[0].append(their_time)
        times[1].append(our_time)
    check(ours.to_pylist() == fastcrf.load(path).predict(X), "the labels are those of lists")
    check(metrics.token_accuracy(theirs, ours.to_pylist()) > 0.98, "the labels agree")
    report("Tag Arrow's token columns, `ner`", *times, per=_n_tokens(bench))


def tables(bench: Bench) -> None:
    _frames_extract(bench)
    _frames_tag(bench)


def parquet(bench: Bench) -> None:
    """The process may have less memory than the file's size."""
    from pyarrow.parquet import ParquetFile, ParquetWriter

    texts = read_texts(bench.corpora, "train")[0]
    table, source, target = pa.table({"text": texts}), bench.folder / "texts.parquet", bench.folder / "found.parquet"
    with ParquetWriter(source, table.schema, compression="none", use_dictionary=False) as writer:
        for _ in range(PARQUET_COPIES):
            writer.write_table(table)
    began = time.perf_counter()
    ((usage,),) = in_turn(
        Bench(bench.corpora, bench.folder, 1, 1), ("parquet", PARQUET_MEMORY, _our_model(bench), source, target)
    )
    result = ParquetFile(target)
    found = result.read_row_group(0)["entities"][: len(texts)]
    check(result.metadata.num_rows == PARQUET_COPIES * len(texts), "every row has its entities")
    check(
        found.to_pylist() == frames.extract(fastcrf.load(_our_model(bench)), table["text"]).to_pylist()[: len(found)],
        "they agree",
    )
    sizes = f"{megabytes(source.stat().st_size)} of Parquet, with at most {megabytes(PARQUET_MEMORY)}"
    print(f"{sizes}: {time.perf_counter() - began:.0f} s, and a peak of {megabytes(usage.peak)} above the imports")
    source.unlink()
    target.unlink()
