"""A cluster runs dual ascent and the recipe for texts, and gives what one machine does."""

import os
import pickle
import signal

import dask.bag
import numpy as np
import pytest
from distributed import Client

import fastcrf
from fastcrf import CRF, InputError, TextCRF
from fastcrf._fitting.estimators import recipe
from fastcrf.dask import DaskCRF, DaskTextCRF, _passes, _texts, local_cluster
from tests.support.documents import documents, marked, places
from tests.support.problems import SMALL
from tests.support.synthetic import tagged_words

TEXTS, SPANS = documents(120, 0, noise=0.1)
NEW_TEXTS, NEW_SPANS = documents(40, 1)


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster) as client:
        yield client


def bag_of(X, y, n_partitions=3):
    return dask.bag.from_sequence(list(zip(X, y, strict=True)), npartitions=n_partitions)


def assert_same_model(far, near, texts=NEW_TEXTS):
    assert far.converged_ and far.history_[-1]["objective"] == pytest.approx(near.history_[-1]["objective"], rel=2e-4)
    assert far.model_.state_weights().keys() == near.model_.state_weights().keys()
    assert far.model_.tokenizer == near.model_.tokenizer
    found, expected = far.predict(texts), near.predict(texts)
    assert fastcrf.metrics.span_f1(expected, found) > 0.98
    assert far.model_.predict_confidence(texts) == pytest.approx(near.model_.predict_confidence(texts), abs=0.03)


@pytest.mark.parametrize("c1", [0, pytest.param(0.2, marks=pytest.mark.slow)])
def test_dual_ascent_proves_the_optimum_in_fewer_passes(client, c1):
    X, y = tagged_words(1500, 5)
    near = CRF(SMALL, c1=c1, algorithm="lbfgs", tol=1e-7).fit(X, y).history_[-1]["objective"]
    crf = DaskCRF(SMALL, c1=c1).fit(bag_of(X, y, 4))
    last = crf.history_[-1]
    assert crf.converged_ and {record["algorithm"] for record in crf.history_} == {"dual"}
    assert last["objective"] - last["gap"] <= near <= last["objective"] * (1 + 1e-6) <= near * 1.0002


@pytest.mark.slow
def test_a_surplus_that_drifts_is_counted_afresh(client, monkeypatch):
    X, y = tagged_words(1500, 5)
    optimum = CRF(SMALL, algorithm="lbfgs", tol=1e-7).fit(X, y).history_[-1]["objective"]
    run_pass = _passes.ClusterShards.run_pass

    def drifting(shards, *arguments):
        if shards.n_passes == 1:
            shards.surplus *= 0.9  # as rounding does by a little, over very many steps
        run_pass(shards, *arguments)

    monkeypatch.setattr(_passes.ClusterShards, "run_pass", drifting)
    last = DaskCRF(SMALL).fit(bag_of(X, y, 4)).history_[-1]
    assert last["algorithm"] == "dual" and last["objective"] - last["gap"] <= optimum <= last["objective"] * (1 + 1e-6)


@pytest.mark.slow
def test_workers_that_are_killed_during_the_ascent_change_no_bit(client, monkeypatch):
    bag, crf = bag_of(*tagged_words(1500, 5), 4), DaskCRF(SMALL, tol=1e-3)
    expected, reduce, calls = pickle.dumps(crf.fit(bag).model_), _passes.reduce_in_order, []

    def eventful(*arguments):
        calls.append(set(client.nthreads()))
        if len(calls) in (3, 10):  # the tasks of a pass are under way
            for pid in list(client.run(os.getpid).values())[: 1 if len(calls) == 3 else None]:
                os.kill(pid, signal.SIGKILL)
        return reduce(*arguments)

    monkeypatch.setattr(_passes, "reduce_in_order", eventful)
    assert pickle.dumps(crf.fit(bag).model_) == expected
    assert len(set.union(*calls)) >= 5


@pytest.mark.parametrize(
    "settings",
    [
        {},
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in ({"plain": True}, {"min_count": 3}, {"scheme": "BIOES"})
        ),
    ],
    ids=str,
)
def test_the_recipe_gives_one_machines_model(client, settings):
    texts, spans = ["", *TEXTS, "Add 250ml now."], [[], *SPANS, [(4, 7, "AMOUNT"), (7, 9, "UNIT")]]
    far = DaskTextCRF(**settings).fit(bag_of(texts, spans), validation=(NEW_TEXTS, NEW_SPANS))
    assert_same_model(far, TextCRF(**settings).fit(texts, spans))
    assert far.history_[-1]["validation_span_f1"] > 0.5
    assert places(pickle.loads(pickle.dumps(far)).predict(texts[-1:])) == spans[-1:]


@pytest.mark.slow
def test_nested_spans_in_only_one_partition(client):
    texts, spans = (
        first + second for first, second in zip((TEXTS, SPANS), documents(30, 2, is_nested=True), strict=True)
    )
    far = DaskTextCRF().fit(bag_of(["No names."] * 50 + texts, [[]] * 50 + spans, 4))
    assert_same_model(far, TextCRF().fit(["No names."] * 50 + texts, [[]] * 50 + spans), documents(20, 5, True)[0])


@pytest.mark.parametrize("min_count", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_vectors(client, min_count):
    words = sorted({word for text in TEXTS + NEW_TEXTS for word in text.replace(".", " ").split()})
    table = np.random.default_rng(0).normal(size=(len(words), 4)).astype(np.float32)
    settings = {
        "features": fastcrf.Templates.default(vectors={"v": fastcrf.Vectors(words, table)}),
        "min_count": min_count,
        "tol": 1e-5,
    }
    assert_same_model(DaskTextCRF(**settings).fit(bag_of(TEXTS, SPANS)), TextCRF(**settings).fit(TEXTS, SPANS))


@pytest.mark.slow
def test_a_sample_serves_for_the_rules_and_no_text_reaches_the_client(client, monkeypatch):
    monkeypatch.setattr(_texts, "SAMPLED_TOKENS", 1500)
    monkeypatch.setattr(recipe, "encode_examples", None)  # so this process can encode nothing
    monkeypatch.setattr("fastcrf._fitting.texts.alignment.spans_in_text", None)
    bag = (
        dask.bag.from_sequence(range(3), npartitions=3)
        .map(lambda seed: list(zip(*documents(60, seed + 10), strict=True)))
        .flatten()
    )
    far = DaskTextCRF().fit(bag)
    assert fastcrf.metrics.span_f1(NEW_SPANS, far.predict(NEW_TEXTS)) > 0.9


@pytest.mark.slow
def test_a_warm_start_and_widened_spans(client):
    crf = DaskTextCRF(tokenizer="whitespace", warm_start=True, plain=True).fit(
        bag_of(*marked("Ask [OLD Bo] now", "go"))
    )
    with pytest.warns(UserWarning, match=r"partition 1, 1 span\(s\) cut a token"):
        crf.fit(bag_of(*marked("Ask [PER Ana] now", "Call [PER Bo]."), 2))
    assert {"B-OLD", "B-PER"} <= set(crf.model_.labels)


@pytest.mark.parametrize(
    "items, error, message",
    [
        (
            [("Ana", []), ("Bo", []), ("Cy", []), ("Di", [(0, 9, "PER")])],
            InputError,
            "partition 1, text 1: .*passes the end",
        ),
        ([("Ana", []), "Bo"], InputError, r"partition 1, .*\(text, spans\)"),
        ([("", []), (" ", [])], ValueError, "nothing to train on"),
    ],
)
def test_bad_bags(client, items, error, message):
    with pytest.raises(error, match=message):
        DaskTextCRF().fit(dask.bag.from_sequence(items, npartitions=2))


def test_bad_arguments(client):
    with pytest.raises(ValueError, match=r"bag of \(text, spans\), not a list"):
        DaskTextCRF().fit([("Ana", [])])
    with pytest.raises(ValueError, match="algorithm must be"):
        DaskTextCRF(algorithm="sgd").fit(bag_of(TEXTS, SPANS))
