"""Every table of the compiled tagger, and its blocks, against the reference."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastcrf
from fastcrf import CRF, Templates, _kernels
from fastcrf._kernels.contract.chain import Lattice, Query
from fastcrf._kernels.contract.text import STATE
from fastcrf._loading import from_bytes
from fastcrf._model.formats import container
from fastcrf._model.formats.native import to_contents
from tests.support.synthetic import on_reference

pytestmark = [pytest.mark.every_backend, pytest.mark.compiled]

# Around the 13 bytes of a known word and the 27 of a slot. Some differ only in their last byte, or by a NUL.
ODD_WORDS = ["", "\0", "a\0", "a", *("x" * n + end for n in (7, 8, 12, 13, 26, 27, 60) for end in ("a", "b", "é"))]
AROUND = [f"word[{k}]" for k in range(-2, 3)]
TRIPLES = [" & ".join(f"tag[{first + k}]" for k in range(3)) for first in (-2, -1, 0)]
PAIRS = ["word[-1] & word[0]", "word[0] & word[1]"]

# Templates, the number of labels, and further settings.
CASES = {
    "padded rows": (["bias", "lower(word[1])", "suffix(word[0], 2)", "tag[-1]"], 5, {}),
    "packed rows, and more words than fit": (AROUND, 131, {}),
    "records alone": (["tag[-1] & tag[0]", "tag[1] & tag[2]", "tag[0] & length(word[0])"], 5, {}),
    "coded and hashed keys": (TRIPLES, 70, {}),
    "entries alone": (PAIRS, 17, {}),
    "chains of entries": ([f"word[{k}] & tag[{k}] & tag[{k + 1}]" for k in range(-4, 4)], 70, {}),
    "records for hashed keys": (PAIRS + TRIPLES, 70, {"all_states": True}),
    "one shift": (["word[0] & tag[1] & tag[2]", "suffix(word[0], 2) & word[1]"], 9, {}),
    "shifts too far apart for a target": ([f"word[{k}] & word[{k + 1}]" for k in (-100, 0, 99)], 260, {}),
    "too few dense rows": (["suffix(word[0], 4)", "suffix(word[1], 4)", "word[0]"], 131, {"all_states": True}),
    "several views of one cell": (["prefix(word[0], 2) & suffix(word[0], 2)", "prefix(word[1], 3)"], 5, {}),
    "too many cells for one number": ([" & ".join(f"word[{k}]" for k in range(-4, 4))], 3, {}),
    "far offsets": (["word[-100] & tag[0]", "word[0] & tag[100]", "word[100]"], 3, {}),
    "edges": ([*PAIRS, "word[0]", "edge(tag[0] & tag[1])"], 4, {}),
    "a scheme": ([*AROUND, *PAIRS, *TRIPLES], 9, {"scheme": "BIO"}),
}


def sentences(random, lengths, n_words):
    words = [*ODD_WORDS, *(f"W{number}" for number in range(n_words))]
    return [[(words[w], f"T{t}") for w, t in random.integers([len(words), 14], size=(n, 2))] for n in lengths]


@cache
def case(name):
    """A model file with random weights, sequences to tag, labels that they are allowed, and the reference's answers."""
    templates, n_labels, settings = CASES[name]
    random = np.random.default_rng(0)
    X = sentences(random, random.integers(1, 12, 600), 2500)
    y = [random.integers(n_labels, size=len(x)).tolist() for x in X]
    if "scheme" in settings:
        y = fastcrf.convert_labels([["O" if k == 8 else f"I-{k // 2}" for k in row] for row in y], "BIO")
    objective = CRF(Templates(templates, ["word", "tag"]), **settings).objective(X, y)
    data = objective.to_model(random.normal(size=objective.size))._pipeline.to_bytes()
    text = [*X[:12], [], [], *sentences(random, [1, 90, 0, 2, 1, 1, 7], 3000), X[12] + X[13], *X[-12:], []]
    oracle = on_reference(lambda: from_bytes(data, name))
    allowed = [[oracle.labels[0] if t == 1 else None for t in range(len(x))] for x in text]
    answers = on_reference(lambda: (oracle.predict(text), oracle.predict_marginals(text, allowed=allowed)))
    return data, text, allowed, answers


@pytest.mark.parametrize("name", CASES)
def test_a_table_scores_as_the_reference(name):
    data, text, allowed, (labels, marginals) = case(name)
    model = from_bytes(data, name)
    found = model.predict(text)
    assert found == [model.tag(x) for x in text]
    assert_allclose(model.log_prob(text, found), model.log_prob(text, labels), atol=1e-4)  # paths may tie
    assert_allclose(
        np.concatenate(model.predict_marginals(text, allowed=allowed)), np.concatenate(marginals), atol=2e-5
    )


@pytest.mark.parametrize("name", CASES)
def test_neither_neighbours_nor_known_words_change_a_bit(name):
    data, text, _, _ = case(name)
    model = from_bytes(data, name)
    alone = [model.predict_marginals([x])[0] for x in text]
    fields, arrays = to_contents(model._pipeline.scorer)
    unlisted = {key: array[:0] if key.startswith("known_words") else array for key, array in arrays.items()}
    forgetful = from_bytes(container.pack(container.Contents(fields, unlisted)), name)
    order = np.random.default_rng(0).integers(len(text), size=400)  # several blocks
    for each in (from_bytes(data, name), forgetful):
        found = each.predict_marginals([text[k] for k in order], n_jobs=2)
        assert_array_equal(np.concatenate(found), np.concatenate([alone[k] for k in order]))


@pytest.mark.parametrize("share_kept", [0.02, 0.3, 1])
def test_joins_score_as_the_reference_whatever_weights_each_shift_has(share_kept):
    """With few weights kept, the shifts have different keys, and more than the first table was made for."""
    random = np.random.default_rng(0)
    words = (random.zipf(1.2, size=(400, 20)) % 3000).astype(str).tolist()
    y = random.integers(40, size=(400, 20)).tolist()
    objective = CRF(Templates([f"word[{k}] & word[{k + 1}]" for k in range(-3, 3)])).objective(words, y)
    weights = random.normal(size=objective.size) * (random.random(objective.size) < share_kept)
    data = objective.to_model(weights)._pipeline.to_bytes()
    text = [*words[:10], *words[-10:], *(row[::-1] for row in words[:10])]

    def emissions():
        compiled = from_bytes(data, "pairs")._pipeline.scorer.compiled
        return compiled.lattice(compiled.read(iter(text), 0)).emissions

    assert_allclose(emissions(), on_reference(emissions), atol=1e-5)
    assert_array_equal(emissions(), emissions())  # each table has a seed of its own


@pytest.mark.once
def test_views_of_short_ascii_words_agree_with_those_of_any_other():
    starts = ["", "@AZ[`az{\x7f", "X" * 14, "X" * 15, "X" * 16]
    words = [start + end for start in starts for end in ("", "Q", "É", "Qé")]
    X = [[word, "NEXT"] for word in words]
    templates = Templates(["lower(word[0])", "prefix(word[0], 16)", "suffix(lower(word[0]), 2)"])

    def names():
        objective = CRF(templates).objective(X, [["A", "B"]] * len(X))
        return objective.to_model(np.ones(objective.size))._pipeline.scorer.features.names(STATE)

    assert sorted(names()) == sorted(on_reference(names))


@pytest.mark.parametrize("n_labels", [3, 20, 90])
def test_sequences_that_stray_or_have_no_path_leave_the_rest_of_their_block_alone(n_labels):
    random = np.random.default_rng(0)
    lengths = random.choice([0, 1, 2, 9, 70], 60)
    bounds = np.append(0, lengths.cumsum())
    emissions = random.normal(size=(bounds[-1], n_labels)).astype(np.float32)
    transitions = random.normal(size=(n_labels, n_labels)).astype(np.float32)
    transitions[0, 1] = -3000
    long = np.flatnonzero(lengths > 2)
    for first in bounds[long[::3]]:  # the best labels by far are 0 and then 1
        emissions[[first + 1, first + 2], [0, 1]] = 4000
    emissions[bounds[long[1::5]] + 1] = -np.inf

    def decode():
        lattice = Lattice(emissions, transitions, bounds)
        return _kernels.current().chain.infer(lattice, Query(path=True)).path

    expected = on_reference(decode)
    assert 0 < np.count_nonzero(expected < 0) < len(expected) / 2
    assert_array_equal(decode(), expected)


@pytest.mark.once
def test_a_model_lists_only_words_that_could_be_its_attributes():
    def known(templates, **settings):
        X = [[("rare", "x"), ("Twice", "x"), ("Twice", "x"), *[("often", "x"), ("unusually-long-word", "x")] * 3]]
        model = CRF(Templates(templates, ["word", "tag"]), **settings).fit(X, [list("ABBCACACA")]).model_
        listed = pickle.loads(pickle.dumps(model))._pipeline.scorer.features.known_words
        return {column: words.tolist() for column, words in listed.items()}

    assert known(["lower(word[0])"], c1=5) == {0: []}
    assert known(["lower(word[0])"]) == {0: [b"often", b"Twice", b"rare"]}
    assert known(["word[1] & tag[0]"], min_count=2) == {0: [b"often", b"Twice"], 1: [b"x"]}
    assert known(["shape(word[0])", "suffix(lower(word[0]), 2)"]) == {}


@pytest.mark.parametrize("length", [4096, 4097, 6145, 6150])
def test_a_long_sequence_is_scored_in_pieces_that_leave_no_seam(length):
    random = np.random.default_rng(length)
    words = random.choice(["a", "b", "c", "D", "ee"], length).tolist()
    features = fastcrf.Templates(["word[-7]", "word[0]", "word[5]", "word[-2] & word[3]", "shape(word[-1]) & word[1]"])
    objective = fastcrf.CRF(features).objective([words[:300]], [random.choice(["O", "B-X", "I-X"], 300).tolist()])
    weights = random.normal(size=objective.size)
    model = objective.to_model(weights)
    _, found, _ = model.predict_marginals([words[:5], words, words[:9]])
    with _kernels.use("reference"):
        (expected,) = pickle.loads(pickle.dumps(model)).predict_marginals([words])
    np.testing.assert_allclose(found, expected, atol=1e-5)
