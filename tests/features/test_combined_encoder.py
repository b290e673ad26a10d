"""Templates beside word vectors, against the same features given as dicts with dense blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcrf import CRF, Model, Templates, _kernels
from fastcrf._core.arrays import NO_IDS
from fastcrf._core.strings import NO_STRINGS, Strings
from fastcrf._features.encoders.combined import CombinedEncoder
from fastcrf._features.encoders.encoder import Encoder, ModelEncoder
from fastcrf._features.encoders.templates import TemplateEncoder
from fastcrf._fitting.chain_objective import threaded_objective
from fastcrf._fitting.data.dataset import FeatureSettings, arrange_dataset
from fastcrf._fitting.data.examples import Examples
from fastcrf._kernels.contract.text import EDGE, STATE, Batch, ChainFactor, Entries
from fastcrf._labels.coding import LabelCoder
from tests.support.synthetic import tagged_words

pytestmark = pytest.mark.both_sides
SIZE = 3
X, Y = tagged_words(20)
UNSEEN = [*tagged_words(5, n_labels=5, seed=1)[0], []]


def vector_of(word):
    return np.random.default_rng(list(word.encode())).normal(size=SIZE).astype(np.float32)


class WordVectors(Encoder):
    def encode(self, given, learn):
        vectors = np.array([vector_of(word.decode()) for word in given.columns[0].tolist()], np.float32)
        ids = np.tile(np.arange(SIZE, dtype=np.int32), (len(vectors), 1))
        return Batch(given.bounds, Entries.even(ids)._replace(values=vectors.ravel()))

    def n_attributes(self, factor):
        return SIZE if factor is STATE else 0

    def dense_ids(self):
        return np.arange(SIZE)

    def select(self, kept):
        assert (kept[STATE].tolist(), len(kept[EDGE])) == (list(range(SIZE)), 0)
        return self

    def names(self, factor):
        return [f"vector:{k}" for k in range(self.n_attributes(factor))]

    def spell(self):
        return {STATE: Strings.of([name.encode() for name in self.names(STATE)]), EDGE: NO_STRINGS}

    def from_spelling(self, spelling):
        assert all(spelling[factor].tolist() == strings.tolist() for factor, strings in self.spell().items())
        return self


class WordEncoder(CombinedEncoder, ModelEncoder):
    """It has no form in a file."""

    piece_tokens = 16  # so that attributes are learnt over several calls
    contents = restore = None

    def reader(self, learn):
        return _kernels.current().text.token_reader(1, False)


def templates(*texts):
    return TemplateEncoder(Templates(texts), 1)


def states_of(x, t):
    before = x[t - 1][0] if t else "<start>"
    return {f"word[0]={x[t]}": 1, f"prefix(word[-1], 1)={before}": 1}


def as_dicts(X):
    return [[states_of(x, t) | {"vector": vector_of(x[t])} for t in range(len(x))] for x in X]


@pytest.mark.parametrize("min_count", [1, 5])
@pytest.mark.parametrize("order", [1, -1], ids=["vectors last", "vectors first"])
def test_it_trains_the_model_of_the_same_features_as_dicts(order, min_count):
    encoder = WordEncoder([templates("word[0]", "prefix(word[-1], 1)"), WordVectors()][::order])
    examples = Examples(X, Y, None, LabelCoder(()))
    labels, corpus = examples.corpus(examples.encode(encoder))
    dataset = arrange_dataset(encoder, labels, corpus, FeatureSettings(None, min_count, False, None))
    ours, theirs = (CRF(c2=1, tol=1e-7, min_count=min_count) for _ in "12")
    with threaded_objective(dataset, 1) as objective:
        weights = ours._optimise(ours._training_settings(), objective, dataset.start.weights)
    model = Model(dataset.start._replace(weights=weights))

    theirs.fit(as_dicts(X), Y)
    assert ours.history_[-1]["objective"] == pytest.approx(theirs.history_[-1]["objective"], rel=1e-5)
    assert model.state_weights() == pytest.approx(theirs.model_.state_weights(), abs=5e-3)
    found, expected = model.predict_marginals(UNSEEN), theirs.predict_marginals(as_dicts(UNSEEN))
    assert_allclose(np.concatenate(found), np.concatenate(expected), atol=2e-3)


def three_parts():
    first, last = templates("word[0]", "edge(prefix(word[0], 1))"), templates("prefix(word[-1], 1)", "edge(word[0])")
    return WordEncoder([first, WordVectors(), last])


def attributes(encoder, X, learn=False):
    """For each factor and token, {name: value} of the attributes that have ids."""
    batch = encoder.encode(encoder.reader(learn).read(iter(X), 0, 10**6), learn)
    found = {}
    for factor, (offsets, ids, values) in batch.by_factor().items():
        names, values = encoder.names(factor), np.ones(len(ids)) if values is None else values
        runs = (np.split(each, offsets[1:-1]) for each in (ids, values))
        found[factor] = [
            {names[id]: value for id, value in zip(*run, strict=True) if id >= 0} for run in zip(*runs, strict=True)
        ]
    return found


def by_hand(X, known=None):
    def every(factor, x, t):
        if factor is STATE:
            return states_of(x, t) | {f"vector:{k}": value for k, value in enumerate(vector_of(x[t]))}
        return {f"edge(prefix(word[0], 1))={x[t][0]}": 1, f"edge(word[0])={x[t]}": 1} if t else {}

    def listed(factor, x, t):
        return {name: value for name, value in every(factor, x, t).items() if not known or name in known[factor]}

    return {factor: [listed(factor, x, t) for x in X for t in range(len(x))] for factor in ChainFactor}


def names_of(encoder):
    return {factor: encoder.names(factor) for factor in ChainFactor}


@pytest.fixture
def learnt():
    """Its parts' ids alternate."""
    encoder = three_parts()
    for x in X:
        attributes(encoder, [x], learn=True)
    return encoder


@pytest.fixture
def kept(learnt):
    """Half of the attributes, shuffled, after the vectors'."""
    random, dense = np.random.default_rng(0), learnt.dense_ids()
    states, edges = (random.permutation(learnt.n_attributes(factor)) for factor in (STATE, EDGE))
    return {STATE: np.concatenate([dense, states[~np.isin(states, dense)][::2]]), EDGE: edges[::2]}


def test_learning_keeps_the_earlier_ids():
    encoder = three_parts()
    for x in X:
        before = names_of(encoder)
        assert attributes(encoder, [x], learn=True) == by_hand([x])
        assert all(encoder.names(factor)[: len(names)] == names for factor, names in before.items())


def test_what_is_unknown_has_no_id(learnt):
    known = names_of(learnt)
    assert attributes(learnt, UNSEEN) == by_hand(UNSEEN, known) != by_hand(UNSEEN)
    assert names_of(learnt) == known
    assert [known[STATE][each] for each in learnt.dense_ids()] == WordVectors().names(STATE)


def test_select_keeps_those_attributes_in_that_order(learnt, kept):
    names = names_of(learnt)
    chosen = {factor: [names[factor][each] for each in ids] for factor, ids in kept.items()}
    selected = learnt.select(kept)
    assert names_of(selected) == chosen
    assert attributes(selected, X + UNSEEN) == by_hand(X + UNSEEN, chosen)
    assert names_of(learnt) == names


def test_a_part_may_be_left_with_nothing(learnt):
    selected = learnt.select({STATE: learnt.dense_ids(), EDGE: NO_IDS})
    assert attributes(selected, X) == by_hand(X, {STATE: WordVectors().names(STATE), EDGE: []})


def test_a_spelling_gives_a_blank_encoder_the_same_ids(learnt, kept):
    for encoder in (learnt, learnt.select(kept)):
        copy = three_parts().from_spelling(encoder.spell())
        assert names_of(copy) == names_of(encoder)
        assert attributes(copy, X + UNSEEN) == by_hand(X + UNSEEN, names_of(encoder))
        assert attributes(copy, UNSEEN, learn=True) == by_hand(UNSEEN)


def test_a_spelling_does_not_depend_on_the_order_of_learning(learnt):
    other = three_parts()
    attributes(other, X[::-1], learn=True)
    for factor in ChainFactor:
        one, two = (dict(zip(e.spell()[factor].tolist(), e.names(factor), strict=True)) for e in (learnt, other))
        assert one == two
        assert list(one) != list(two)
        assert len(one) == learnt.n_attributes(factor)
