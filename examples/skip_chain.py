"""Named entities with a skip-chain CRF (Sutton and McCallum, 2004), beside a plain chain on the same features.

    python skip_chain.py [TRAIN TEST]      # two column files of BIO labels

A factor ties each capitalised word to its next mention, so that a clear context can settle an unclear one. Column files
seldom mark their documents, so every 10 sentences count as one.
"""

import sys
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer

import fastcrf
from fastcrf.graph import Factors, Graph, GraphCRF

SENTENCES = 10
Document = list[list[str]]


def read_documents(path: str | Path) -> tuple[list[Document], list[Document]]:
    X, y = fastcrf.read_conll(path, columns=[0])
    words, firsts = [[word for (word,) in x] for x in X], range(0, len(X), SENTENCES)
    return [words[at : at + SENTENCES] for at in firsts], [y[at : at + SENTENCES] for at in firsts]


def token_features(document: Document) -> Iterator[dict[str, str | bool]]:
    for sentence in document:
        padded = ["<s>", *sentence, "</s>"]
        for before, word, after in zip(padded, sentence, padded[2:], strict=False):
            features = {"bias": True, "suffix": word[-3:], "prefix": word[:3], "digits": word.isdigit()}
            for name, each in (("before", before), ("word", word), ("after", after)):
                features |= {name: each.lower(), f"{name} title": each.istitle(), f"{name} upper": each.isupper()}
            yield features


def as_graph(document: Document, vectorizer: DictVectorizer, with_skips: bool) -> Graph:
    steps, skips, last_seen, first = [], [], {}, 0
    for sentence in document:
        steps += pairwise(range(first, first + len(sentence)))
        for node, word in enumerate(sentence, first):
            if with_skips and word[0].isupper() and len(word) > 2:
                skips += [(last_seen[word], node)] if word in last_seen else []
                last_seen[word] = node
        first += len(sentence)
    return Graph(vectorizer.transform(token_features(document)), {"next": Factors(steps), "skip": Factors(skips)})


here = Path(__file__).parent
paths = sys.argv[1:] or (here / "trips-train.conll", here / "trips-test.conll")
(documents, labels), (test_documents, test_labels) = map(read_documents, paths)
vectorizer = DictVectorizer(dtype=np.float32).fit(chain.from_iterable(map(token_features, documents)))

for title, with_skips in (("chain", False), ("skip-chain", True)):
    crf = GraphCRF(c2=0.1, tol=1e-3, verbose=len(sys.argv) > 1)
    crf.fit((as_graph(each, vectorizer, with_skips) for each in documents), (list(chain(*each)) for each in labels))
    found = chain.from_iterable(crf.predict(as_graph(each, vectorizer, with_skips) for each in test_documents))
    gold = list(chain.from_iterable(test_labels))
    print(f"{title:10}  span F1 {fastcrf.metrics.span_f1(gold, [[next(found) for _ in row] for row in gold]):.4f}")
