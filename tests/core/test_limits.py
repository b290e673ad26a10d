"""Input at each limit of docs/limits.md works, and input past it is refused. Other files test the rest of them."""

from itertools import repeat

import numpy as np
import pytest
import scipy.sparse

from fastcrf import CRF, Templates, chain
from fastcrf._core import checks

pytestmark = pytest.mark.both_sides
MAX_TOKENS = 10**8


def nested(depth):
    return {"k": nested(depth - 1) if depth else 1}


def fit(token, features=None):
    return CRF(features).fit([[token]], [["A"]]).model_


LIMITS = {
    "nesting": (32, lambda n: fit(nested(n))),
    "columns": (256, lambda n: fit(("a",) * n)),
    "value": (10**15, lambda n: fit({"a": 1}).tag([{"a": n}])),
    "k": (10_000, lambda n: chain.top_k([[0.0]], [[0.0]], k=n)),
    "templates": (1000, lambda n: fit("a", Templates([f"prefix(word[0], {k + 1})" for k in range(n - 1)] + ["bias"]))),
    "template length": (10_000, lambda n: Templates([f"word[{'0':{n - 6}}]"])),
    "cells": (16, lambda n: fit("a", Templates([" & ".join(f"word[{k}]" for k in range(n))]))),
    "offset": (100, lambda n: fit("a", Templates([f"word[{n}] & word[-{n}]"]))),
    "functions": (8, lambda n: fit("a", Templates(["lower(" * n + "word[0]" + ")" * n]))),
    "affix": (1000, lambda n: fit("a", Templates([f"suffix(word[0], {n})"]))),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_where_we_say(name):
    limit, use = LIMITS[name]
    use(limit)
    with pytest.raises(ValueError):
        use(limit + 1)


@pytest.mark.parametrize(
    ("token", "sequence"),
    [
        ("a", np.broadcast_to(np.array("a"), MAX_TOKENS + 1)),
        (("a", "b"), np.broadcast_to(np.array("a"), (MAX_TOKENS + 1, 2))),
        ([1.0], np.broadcast_to(1.0, (MAX_TOKENS + 1, 1))),
        ([1.0], scipy.sparse.coo_array((MAX_TOKENS + 1, 1))),
    ],
    ids=range(4),
)
def test_a_sequence_past_the_limit(token, sequence):
    for use in (fit(token).tag, lambda sequence: CRF().fit([sequence], [["A"]])):
        with pytest.raises(ValueError, match="sequence 0 has more than 100,000,000 tokens"):
            use(sequence)


def test_an_endless_sequence(monkeypatch):
    monkeypatch.setattr(checks, "MAX_TOKENS", 1000)
    for use in (lambda: fit("a").tag(repeat("a")), lambda: CRF().fit([["a"]], [repeat("A")])):
        with pytest.raises(ValueError, match="sequence 0 has more than 1,000 tokens"):
            use()


@pytest.mark.once
def test_a_corpus_in_the_place_of_a_template_file(tmp_path):
    (tmp_path / "corpus").write_text("#" * (2**24 + 1))
    with pytest.raises(ValueError, match="corpus has more than 16,777,216 characters"):
        Templates.from_file(tmp_path / "corpus")
