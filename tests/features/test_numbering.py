"""How features number their attributes, for templates beside vectors and for dicts with dense blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcrf import CRF, Templates, Vectors
from fastcrf._core.arrays import NO_IDS
from fastcrf._features.encoders.factory import new_encoder
from fastcrf._features.features import Features
from fastcrf._kernels.contract.text import EDGE, STATE, ChainFactor
from tests.support.synthetic import tagged_words

pytestmark = pytest.mark.both_sides
SIZE = 3
X, Y = tagged_words(20)
UNSEEN = [*tagged_words(5, n_labels=5, seed=1)[0], []]
WORDS = sorted({word for x in X + UNSEEN for word in x})
VECTOR = "vector(word[0], 'v')"
ELEMENTS = [f"{VECTOR}:{k}" for k in range(SIZE)]


def vector_of(word):
    return np.random.default_rng(list(word.encode())).normal(size=SIZE).astype(np.float32)


def templates(*texts):
    return Templates(texts, vectors={"v": Vectors(WORDS, list(map(vector_of, WORDS)))})


def states_of(x, t):
    before = x[t - 1][0] if t else "<start>"
    return {f"word[0]={x[t]}": 1, f"prefix(word[-1], 1)={before}": 1}


def as_dicts(X):
    return [[states_of(x, t) | {VECTOR: vector_of(x[t])} for t in range(len(x))] for x in X]


@pytest.mark.parametrize("min_count", [1, 5])
@pytest.mark.parametrize("order", [1, -1], ids=["vectors last", "vectors first"])
@pytest.mark.once
def test_vectors_train_the_model_of_the_same_features_as_dicts(order, min_count):
    features = templates(*["word[0]", "prefix(word[-1], 1)", VECTOR][::order])
    ours = CRF(features, c2=1, tol=1e-7, min_count=min_count).fit(X, Y)
    theirs = CRF(c2=1, tol=1e-7, min_count=min_count).fit(as_dicts(X), Y)
    assert ours.history_[-1]["objective"] == pytest.approx(theirs.history_[-1]["objective"], rel=1e-5)
    assert ours.model_.state_weights() == pytest.approx(theirs.model_.state_weights(), abs=5e-3)
    found, expected = ours.predict_marginals(UNSEEN), theirs.predict_marginals(as_dicts(UNSEEN))
    assert_allclose(np.concatenate(found), np.concatenate(expected), atol=2e-3)


class OfTemplates:
    has_edges = True
    given = staticmethod(list)

    def blank(self):
        texts = ["word[0]", "edge(prefix(word[0], 1))", VECTOR, "prefix(word[-1], 1)", "edge(word[0])"]
        return Features(new_encoder(templates(*texts), X[0], 0))


class OfDicts:
    has_edges = False
    given = staticmethod(as_dicts)

    def blank(self):
        """It has met a name before any block, so that the elements' ids lie among the others."""
        features = Features(new_encoder(None, [{}], 0))
        features.learn(features.encoder.reader(True).read(iter([[states_of(X[0], 0)]]), 0, 10))
        return features


@pytest.fixture(params=[OfTemplates(), OfDicts()], ids=["templates", "dicts"])
def kind(request):
    return request.param


def attributes(kind, features, X, learn=False):
    """For each factor and token, {name: value} of the attributes that have ids."""
    inputs = features.encoder.reader(learn).read(iter(kind.given(X)), 0, 10**6)
    batch = features.learn(inputs) if learn else features.encode(inputs)
    found = {EDGE: [{} for x in X for _ in x]}
    for factor, (offsets, ids, values) in batch.by_factor().items():
        names, values = features.names(factor), np.ones(len(ids)) if values is None else values
        runs = (np.split(each, offsets[1:-1]) for each in (ids, values))
        found[factor] = [
            {names[id]: value for id, value in zip(*run, strict=True) if id >= 0} for run in zip(*runs, strict=True)
        ]
    if batch.vectors:
        for token, row in zip(found[STATE], batch.vectors.of_tokens(slice(None)), strict=True):
            token.update(zip(features.names(STATE), row, strict=False))
    return found


def by_hand(kind, X, known=None):
    def every(factor, x, t):
        if factor is STATE:
            return states_of(x, t) | dict(zip(ELEMENTS, vector_of(x[t]), strict=True))
        return {f"edge(prefix(word[0], 1))={x[t][0]}": 1, f"edge(word[0])={x[t]}": 1} if t and kind.has_edges else {}

    def listed(factor, x, t):
        return {name: value for name, value in every(factor, x, t).items() if not known or name in known[factor]}

    return {factor: [listed(factor, x, t) for x in X for t in range(len(x))] for factor in ChainFactor}


def names_of(features):
    return {factor: features.names(factor) for factor in ChainFactor}


@pytest.fixture
def learnt(kind):
    features = kind.blank()
    for x in X:
        attributes(kind, features, [x], learn=True)
    return features


@pytest.fixture
def kept(learnt):
    """Half of the attributes, shuffled, after the elements."""
    random, dense = np.random.default_rng(0), learnt.dense_ids()
    states, edges = (random.permutation(learnt.n_attributes(factor)) for factor in (STATE, EDGE))
    return {STATE: np.concatenate([dense, states[~np.isin(states, dense)][::2]]), EDGE: edges[::2]}


def test_learning_keeps_the_earlier_ids(kind):
    features = kind.blank()
    for x in X:
        before = names_of(features)
        assert attributes(kind, features, [x], learn=True) == by_hand(kind, [x])
        assert all(features.names(factor)[: len(names)] == names for factor, names in before.items())


def test_what_is_unknown_has_no_id(kind, learnt):
    known = names_of(learnt)
    assert attributes(kind, learnt, UNSEEN) == by_hand(kind, UNSEEN, known) != by_hand(kind, UNSEEN)
    assert names_of(learnt) == known
    assert [known[STATE][each] for each in learnt.dense_ids()] == ELEMENTS


def test_select_keeps_those_attributes_in_that_order(kind, learnt, kept):
    names = names_of(learnt)
    chosen = {factor: [names[factor][each] for each in ids] for factor, ids in kept.items()}
    selected = learnt.select(kept, 1)
    assert names_of(selected) == chosen
    assert attributes(kind, selected, X + UNSEEN) == by_hand(kind, X + UNSEEN, chosen)
    assert names_of(learnt) == names


def test_only_the_elements_may_be_left(kind, learnt):
    selected = learnt.select({STATE: learnt.dense_ids(), EDGE: NO_IDS}, 1)
    assert attributes(kind, selected, X) == by_hand(kind, X, {STATE: ELEMENTS, EDGE: []})


def test_a_spelling_gives_blank_features_the_same_ids(kind, learnt, kept):
    for features in (learnt, learnt.select(kept, 1)):
        copy = kind.blank().from_spelling(features.encoder.spell())
        assert names_of(copy) == names_of(features)
        assert attributes(kind, copy, X + UNSEEN) == by_hand(kind, X + UNSEEN, names_of(features))
        assert attributes(kind, copy, UNSEEN, learn=True) == by_hand(kind, UNSEEN)


def test_a_spelling_does_not_depend_on_the_order_of_learning(kind, learnt):
    other = kind.blank()
    attributes(kind, other, X[::-1], learn=True)
    for factor in (STATE, EDGE)[: 1 + kind.has_edges]:
        encoders = (learnt.encoder, other.encoder)
        one, two = (dict(zip(e.spell()[factor].tolist(), e.names(factor), strict=True)) for e in encoders)
        assert one == two
        assert list(one) != list(two)
        assert len(one) == learnt.encoder.n_attributes(factor)


def test_a_name_in_bytes_is_never_taken_for_an_element():
    tokens = [{b"\xffv:0": 1, b"\xff\xfe\xfdv:1": 1, "v": np.array([1.0, 2.0])}, {"other": 1}]
    crf = CRF().partial_fit([tokens], [["A", "B"]], n_sequences=2)
    with pytest.raises(ValueError, match="an array of 3 numbers"):  # the attributes are then spelled and read back
        crf.partial_fit([[{"v": np.ones(3)}]], [["A"]])
    crf.partial_fit([tokens], [["A", "B"]])
    assert len({name for name, _ in crf.model_.state_weights()}) == 5
