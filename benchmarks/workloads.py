"""The corpora, features and settings that the benchmarks and the corpus tests share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastcrf
from fastcrf._features.templates.cell_functions import shape
from fastcrf._labels.schemes import find_spans, read_tags

Sentence = list[tuple[str, ...]]

# (column, offset of the first cell, number of cells): the window that CRF++ and CRFsuite publish for chunking.
CHUNK_WINDOW = [
    (column, first, size)
    for column, size, firsts in [
        (0, 1, range(-2, 3)),
        (0, 2, range(-1, 1)),
        (1, 1, range(-2, 3)),
        (1, 2, range(-2, 2)),
        (1, 3, range(-2, 1)),
    ]
    for first in firsts
]
NAMES = ["word", "pos"]
CHUNK_TEMPLATES = fastcrf.Templates(
    [" & ".join(f"{NAMES[column]}[{first + k}]" for k in range(size)) for column, first, size in CHUNK_WINDOW], NAMES
)
NER_AROUND = ["lower(word[@])", "is_upper(word[@])", "is_title(word[@])", "pos[@]", "prefix(pos[@], 2)"]
NER_TEMPLATES = fastcrf.Templates(
    ["bias", "is_digit(word[0])", "suffix(word[0], 2)", "suffix(word[0], 3)"]
    + [template.replace("@", offset) for offset in ("-1", "0", "1") for template in NER_AROUND],
    NAMES,
)
_CHUNK_HEADS = [(f"{NAMES[column][0]}{size}{first}=", (column, size), first) for column, first, size in CHUNK_WINDOW]


def chunk_lists(sentence: Sentence) -> list[list[str]]:
    """CHUNK_TEMPLATES in Python, less those that reach past an end."""
    grams = {(column, 1): [token[column] for token in sentence] for column in (0, 1)}
    for column, size in ((0, 2), (1, 2), (1, 3)):
        pairs = zip(grams[column, size - 1], grams[column, 1][size - 1 :], strict=False)
        grams[column, size] = [f"{left}|{right}" for left, right in pairs]
    rows: list[list[str]] = [[] for _ in sentence]
    for head, kind, first in _CHUNK_HEADS:
        for row, gram in zip(rows[-first:], grams[kind]) if first < 0 else zip(rows, grams[kind][first:]):  # noqa: B905
            row.append(head + gram)
    rows[0].append("first")
    rows[-1].append("last")
    return rows


_NER_KEYS = {shift: [f"{shift}{name}" for name in ("word", "upper", "title", "pos", "pos2")] for shift in (-1, 0, 1)}


def ner_dicts(sentence: Sentence) -> list[dict[str, Any]]:
    """NER_TEMPLATES in Python: the features of sklearn-crfsuite's tutorial, and like them made a token at a time."""
    rows = []
    for t, (word, _) in enumerate(sentence):
        row = {"bias": 1.0, "digit": word.isdigit(), "end2": word[-2:], "end3": word[-3:]}
        for shift, (lower, upper, title, tag, coarse) in _NER_KEYS.items():
            if 0 <= t + shift < len(sentence):
                near, pos = sentence[t + shift]
                row[lower], row[upper], row[title] = near.lower(), near.isupper(), near.istitle()
                row[tag], row[coarse] = pos, pos[:2]
            else:
                row["first" if shift < 0 else "last"] = True
        rows.append(row)
    return rows


def word_lists(sentence: Sentence) -> list[list[str]]:
    """The default templates for one column, in Python."""
    words = [token[0] for token in sentence]
    lower, shapes = ["^", "^", *map(str.lower, words), "$", "$"], ["^", *map(shape, words), "$"]
    return [
        ["bias", f"w={word}", f"pair-={lower[t + 1]}|{lower[t + 2]}", f"pair+={lower[t + 2]}|{lower[t + 3]}"]
        + [f"l{k}={lower[t + k]}" for k in range(5)]
        + [f"shape{k}={shapes[t + k]}" for k in range(3)]
        + [f"end{size}={lower[t + 2][-size:]}" for size in range(1, 5)]
        + [f"begin{size}={lower[t + 2][:size]}" for size in range(1, 4)]
        + [f"end-={lower[t + 1][-3:]}", f"end+={lower[t + 3][-3:]}"]
        for t, word in enumerate(words)
    ]


class Workload(NamedTuple):
    train: str
    dev: str | None
    test: str
    templates: fastcrf.Templates | None
    featurise: Callable[[Sentence], list[Any]]
    c1: float
    c2: float
    label: Any = ...

    def read(self, corpora: Path, part: str) -> tuple[list[Sentence], list[list[str]]]:
        return fastcrf.read_conll(corpora / getattr(self, part), label=self.label)

    def ready(self, sentences: list[Sentence]) -> list[list[Any]]:
        return list(map(self.featurise, sentences))


def _treebank(stem: str, label: str) -> Workload:
    train, dev, test = (f"{stem}-ud-{part}.conllu" for part in ("train", "dev", "test"))
    return Workload(train, dev, test, None, word_lists, 0, 0.1, label)


NOISY_FILES = ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated")
WORKLOADS = {
    "chunk": Workload("conll2000/train.txt", None, "conll2000/test.txt", CHUNK_TEMPLATES, chunk_lists, 0, 1),
    "ner": Workload(
        "conll2002/esp.train", "conll2002/esp.testa", "conll2002/esp.testb", NER_TEMPLATES, ner_dicts, 0.1, 0.1
    ),
    "noisy": Workload(*(f"wnut17/{name}" for name in NOISY_FILES), None, word_lists, 0, 0.1),
    "pos": _treebank("ud_english_ewt/en_ewt", "upos"),
    "morph": _treebank("ud_czech_cltt/cs_cltt", "xpos"),
}


def spans_of(labels: list[str], offsets: list[tuple[int, int]], tags: dict[str, Any]) -> list[tuple[int, int, str]]:
    """In characters. `tags` is from `read_tags`."""
    spans = find_spans([tags[label] for label in labels])
    return [(offsets[start][0], offsets[end - 1][1], kind) for start, end, kind in spans]


def read_texts(corpora: Path, part: str, n_joined: int = 1) -> tuple[list[str], list[list[tuple[int, int, str]]]]:
    """The workload `text`: the words of `ner` with spaces between, so many sentences to a text."""
    X, y = WORKLOADS["ner"].read(corpora, part)
    y = fastcrf.convert_labels(y, "BIO")
    tags, texts, spans = read_tags({label for labels in y for label in labels}), [], []
    for first in range(0, len(X), n_joined):
        texts.append(" ".join(word for sentence in X[first : first + n_joined] for word, _ in sentence))
        labels = [label for labels in y[first : first + n_joined] for label in labels]
        spans.append(spans_of(labels, [match.span() for match in re.finditer("[^ ]+", texts[-1])], tags))
    return texts, spans


def read_letters(corpora: Path, part: str) -> tuple[list[np.ndarray], list[list[int]]]:
    """Handwritten words as pixels and a bias. Fold 1 is for training, and the other nine are the test."""
    with np.load(corpora / "ocr_letters/letters.npz") as file:
        pixels, letters, cuts, folds = file["X"], file["y"], file["lengths"].cumsum()[:-1], file["folds"]
    X = np.split(np.column_stack([pixels, np.ones(len(pixels))]).astype(np.float32), cuts)
    y, chosen = np.split(letters, cuts), np.flatnonzero((folds == 1) == (part == "train"))
    return [X[word] for word in chosen], [y[word].tolist() for word in chosen]


def chunk_template_file() -> str:
    """CHUNK_TEMPLATES in CRF++'s syntax."""
    macros = ("/".join(f"%x[{first + k},{column}]" for k in range(size)) for column, first, size in CHUNK_WINDOW)
    return "".join(f"U{number:02}:{text}\n" for number, text in enumerate(macros)) + "B\n"


# The settings of sklearn-crfsuite's tutorial.
TUTORIAL = {"algorithm": "lbfgs", "c1": 0.1, "c2": 0.1, "max_iterations": 100, "all_possible_transitions": True}
