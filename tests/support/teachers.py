"""A teacher for the documents of documents.py, which notes what it is asked."""

import re

from .documents import documents

TEXTS, SPANS = documents(150, seed=3)
NEW_TEXTS, NEW_SPANS = documents(60, seed=4)
KINDS = {
    text[start:end]: label
    for text, row in zip(TEXTS + NEW_TEXTS, SPANS + NEW_SPANS, strict=True)
    for start, end, label in row
}
NAMES = re.compile(r"\b(" + "|".join(sorted(KINDS, key=len, reverse=True)) + r")\b")


def count_tokens(texts):
    return sum(len(re.findall(r"\w+|[^\w\s]", text)) for text in texts)


class Recorder:
    """It knows every name. After `n_calls` it raises `error`."""

    def __init__(self, n_calls=None, error=RuntimeError):
        self.asked = []
        self.n_calls = n_calls
        self.error = error

    def __call__(self, texts):
        if self.n_calls == 0:
            raise self.error("the teacher has stopped")
        self.n_calls = self.n_calls and self.n_calls - 1
        self.asked += texts
        return [[(*found.span(), KINDS[found[0]]) for found in NAMES.finditer(text)] for text in texts]
