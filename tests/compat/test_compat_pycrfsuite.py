"""fastcrf.compat.pycrfsuite, side by side with python-crfsuite."""

import math
import os
import pickle
from collections import Counter, OrderedDict
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import product
from types import MappingProxyType

import numpy as np
import pycrfsuite as theirs
import pytest

from fastcrf.compat import pycrfsuite as ours
from tests.support.crfsuite import EXACT, X, Y

ALGORITHMS = ["lbfgs", "l2sgd", "ap", "pa", "arow"]


@pytest.fixture
def train(tmp_path):
    """Returns a trainer and a tagger. The groups are 0, 1 and 2 in turn."""

    def trained(module, algorithm=None, params=None, holdout=-1, X=X, y=Y, trainer=None):
        trainer = trainer or module.Trainer(algorithm, params, verbose=False)
        for number, pair in enumerate(zip(X, y, strict=True)):
            trainer.append(*pair, number % 3)
        trainer.train(path := str(tmp_path / f"{module.__name__}.crfsuite"), holdout)
        return trainer, opened(module, path)

    return trained


def opened(module, path):
    tagger = module.Tagger()
    tagger.open(str(path))
    return tagger


@pytest.fixture
def taggers(train, tmp_path):
    """Ours and theirs, on a model that they trained."""
    their_tagger = train(theirs, params={"c1": 0.1, "c2": 0.1})[1]
    return opened(ours, tmp_path / "pycrfsuite.crfsuite"), their_tagger


def assert_same_weights(one, other, tolerance):
    for part in ("state_features", "transitions"):
        first, second = getattr(one.info(), part), getattr(other.info(), part)
        assert first or second
        for key in first | second:
            assert first.get(key, 0) == pytest.approx(second.get(key, 0), abs=tolerance), key


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"c1": 0.3, "c2": 0.2},
        {"feature.possible_states": True, "feature.possible_transitions": True},
        {"feature.minfreq": 3, "feature.possible_states": True, "feature.possible_transitions": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("holdout", [-1, 1])
def test_lbfgs_finds_crfsuites_model(params, holdout, train):
    (trainer, tagger), (peer, peer_tagger) = (train(each, None, params | EXACT, holdout) for each in (ours, theirs))
    assert tagger.labels() == peer_tagger.labels()
    assert_same_weights(tagger, peer_tagger, 5e-3)
    assert trainer.logparser.featgen_num_features == peer.logparser.featgen_num_features
    last, peers_last = trainer.logparser.last_iteration, peer.logparser.last_iteration
    assert last.keys() == peers_last.keys()
    for key in last.keys() - {"num", "time", "error_norm", "linesearch_trials", "linesearch_step", "scores"}:
        assert last[key] == pytest.approx(peers_last[key], rel=1e-3), key
    assert last["scores"] == peers_last["scores"]


def test_sgd_nears_the_optimum(train):
    best, reached = train(theirs, None, EXACT)[1], train(ours, "l2sgd", {"max_iterations": 60})[1]
    assert_same_weights(reached, best, 0.05)


@pytest.mark.parametrize(
    ("algorithm", "params"),
    [("ap", {}), ("arow", {}), ("arow", {"variance": 0.3, "gamma": 2})]
    + [
        ("pa", {"type": kind, "c": 0.05, "error_sensitive": sensitive, "averaging": averaging})
        for kind, sensitive, averaging in product(range(3), (True, False), (True, False))
    ],
    ids=str,
)
@pytest.mark.both_sides
def test_margin_steps_are_crfsuites(algorithm, params, train):
    """With one sequence, the order of visits plays no part. Irregular values keep paths from tying."""
    random, labels = np.random.default_rng(0), [label for row in Y[:6] for label in row]
    items = [{name: float(random.integers(8, 99)) / 64 for name in "abcde"} for _ in labels]
    settings = params | {"max_iterations": 4, "feature.possible_transitions": True}
    (trainer, tagger), (peer, peer_tagger) = (
        train(each, algorithm, settings, X=[items], y=[labels]) for each in (ours, theirs)
    )
    assert_same_weights(tagger, peer_tagger, 1e-4)
    losses = ([record["loss"] for record in each.logparser.iterations] for each in (trainer, peer))
    assert next(losses) == pytest.approx(next(losses), rel=1e-4)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_repeats_logs_and_exports(algorithm, train, tmp_path):
    path, params = tmp_path / f"{ours.__name__}.crfsuite", {"max_iterations": 3}
    trainer, tagger = train(ours, algorithm, params, 2)
    first = path.read_bytes()
    trainer.train(path, 2)
    assert path.read_bytes() == first
    assert list(map(opened(theirs, path).tag, X)) == list(map(tagger.tag, X))
    log, peers = trainer.logparser, train(theirs, algorithm, params, 2)[0].logparser
    assert [record.keys() for record in log.iterations] == [record.keys() for record in peers.iterations]
    assert None not in (log.featgen_seconds, log.training_seconds, log.storing_seconds)


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "Averaged-Perceptron", "passive-aggressive"])
def test_parameters_and_defaults(algorithm):
    trainer, peer = ours.Trainer(algorithm), theirs.Trainer(algorithm)
    for each in (trainer, peer):
        each.set_params({"max_iterations": 7.9, "feature.minfreq": "0.5", "feature.possible_states": 1})
    assert list(trainer.get_params().items()) == list(peer.get_params().items())
    assert all(map(trainer.help, peer.params()))
    trainer.select("ap")
    assert trainer.get("max_iterations") == 100


@pytest.mark.parametrize("value", [-1, "abc", None, math.nan, [1]], ids=repr)
def test_a_bad_parameter_is_refused_at_once(value):
    with pytest.raises(ValueError, match="c2 must be a number"):
        ours.Trainer(params={"c2": value})


def test_hooks_run_in_the_same_order(train, capsys):
    def heard(module):
        events = []
        names = [name for name in dir(theirs.Trainer) if name.startswith("on_")]
        hooks = {name: lambda _, *given, name=name: events.append((name, *map(type, given))) for name in names}
        train(module, trainer=type("Listener", (module.Trainer,), hooks)(params={"max_iterations": 2}))
        return [event for event, before in zip(events, [None, *events], strict=False) if event != before]

    assert heard(ours) == heard(theirs)
    assert not capsys.readouterr().out
    for kind in (ours.Trainer, ours.BaseTrainer):
        train(ours, trainer=kind(params={"max_iterations": 2}))
        assert "***** Iteration #2 *****\nLoss: " in capsys.readouterr().out


def test_crfsuites_parser_reads_our_log(train):
    ours_parsed, parser = train(ours, None, {"max_iterations": 3}, 1)[0].logparser, theirs._logparser.TrainLogParser()
    for line in ours_parsed.log:
        parser.feed(line)
    assert parser.iterations == ours_parsed.iterations


@pytest.mark.both_sides
def test_queries_agree(taggers):
    tagger, peer = taggers
    for x, y in zip([*X, [{}], [{"unknown": 3}] * 3], [*Y, Y[0][:1], [Y[0][0]] * 3], strict=True):
        assert tagger.tag(x) == peer.tag(x) == tagger.tag()
        assert tagger.probability(y) == pytest.approx(peer.probability(y), rel=1e-4)
        for label, position in product(peer.labels(), range(len(x))):
            assert tagger.marginal(label, position) == pytest.approx(peer.marginal(label, position), abs=1e-5)
    tagger.set(X[3])
    assert tagger.tag() == peer.tag(X[3])
    assert tagger.tag([]) == tagger.tag() == []


@pytest.mark.every_backend
def test_exact_ties_go_crfsuites_way(train, tmp_path):
    labels = [["Z"], ["A"], ["M"]]
    peer = train(theirs, X=[[["z"]], [["a"]], [["m"]]], y=labels)[1]
    tagger = opened(ours, tmp_path / "pycrfsuite.crfsuite")
    for x in product([[], ["a"], ["m", "a"], ["m", "z"]], repeat=3):
        assert tagger.tag(x) == peer.tag(x)


def test_info_and_dump(taggers, tmp_path, capsys):
    tagger, peer = taggers
    for part in ("header", "labels", "attributes", "transitions", "state_features"):
        assert getattr(tagger.info(), part) == getattr(peer.info(), part)
    tagger.dump(tmp_path / "ours")
    peer.dump(str(tmp_path / "theirs"))
    tagger.dump()
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes() == capsys.readouterr().out.encode()


ITEMS = [
    {"k": "v", b"b": b"w", "n": np.str_("x"), "e": "", "f": "1.5"},
    {"t": True, "f": False, "i": 2, "x": np.float32(0.5)},
    {"k": {"a": "b", "c": 2, "d": {"e": True}}, "l": ["x", "y"], "s": {"x", "y"}, "none": [], "no": {}},
    *([kind(["a:2", "é"]) for kind in (list, tuple, set, frozenset, np.array, Counter)]),
    {"a": 1}.keys(),
    OrderedDict(a="b"),
    {},
    "a",
]


@pytest.mark.both_sides
def test_items_become_the_same_attributes(train):
    assert ours.ItemSequence(iter(ITEMS)).items() == theirs.ItemSequence(ITEMS).items()
    assert len(ours.ItemSequence(ITEMS)) == len(ITEMS)
    y = [("AB" * len(ITEMS))[: len(ITEMS)]]
    tagger, peer = (train(each, X=[each.ItemSequence(ITEMS)], y=y)[1] for each in (ours, theirs))
    assert_same_weights(tagger, peer, 2e-3)
    assert tagger.tag(ours.ItemSequence(ITEMS)) == tagger.tag(iter(ITEMS)) == peer.tag(ITEMS)


@pytest.mark.both_sides
def test_items_lose_nothing():
    items = [MappingProxyType({"k": "v", "n": 3}), ["a", "a"]]
    assert ours.ItemSequence(items).items() == [{"k:v": 1, "n": 3}, {"a": 2}]
    with pytest.warns(UserWarning, match="each of its characters"):
        assert ours.ItemSequence(["ab"]).items() == theirs.ItemSequence(["ab"]).items()


@pytest.mark.parametrize("item", [{"k": None}, {"k": math.nan}, {"k": np.ones(2)}, {"k": [0.5]}, {1: 1}, 3], ids=repr)
@pytest.mark.both_sides
def test_a_bad_item_is_located_and_leaves_no_trace(item, taggers, train):
    trainer, tagger = ours.Trainer(verbose=False), taggers[0]
    for call in (ours.ItemSequence, tagger.tag, tagger.set, lambda x: trainer.append(x, ["new", "new"])):
        with pytest.raises(TypeError, match="sequence 0, token 1") as caught:
            call([{"fine": 1}, item])
        assert isinstance(caught.value, ValueError)
    assert tagger.tag() == []
    fresh = ours.Trainer(verbose=False)
    for each in (trainer, fresh):
        each.set("max_iterations", 2)
    assert vars(train(ours, trainer=trainer)[1].info()) == vars(train(ours, trainer=fresh)[1].info())


@pytest.mark.parametrize(
    "call",
    [
        lambda module, _: module.Tagger().open("no such file"),
        lambda module, _: module.Tagger().open(__file__),
        lambda module, _: module.Tagger().open_inmemory(b"x" * 100),
        lambda module, _: module.Tagger().tag([["a"]]),
        lambda module, _: module.Tagger().labels(),
        lambda module, _: module.Tagger().info(),
        lambda module, _: module.Tagger().dump(os.devnull),
        lambda module, _: module.Trainer("newton"),
        lambda module, _: module.Trainer("ap", {"c2": 1}),
        lambda module, _: module.Trainer().help("c3"),
        lambda module, _: module.Trainer().append([["a"]], ["A", "B"]),
        lambda module, _: module.Trainer().append([["a"]], [1]),
        lambda _, tagger: tagger.marginal("L000", 1),
        lambda _, tagger: tagger.marginal("L000", -1),
        lambda _, tagger: tagger.marginal("nothing", 0),
        lambda _, tagger: tagger.probability(["nothing"]),
        lambda _, tagger: tagger.probability([]),
    ],
)
def test_errors_have_the_same_types(call, taggers):
    for tagger in taggers:
        tagger.set([["a"]])
    with pytest.raises((OSError, ValueError, TypeError, RuntimeError)) as expected:
        call(theirs, taggers[1])
    with pytest.raises(expected.type):
        call(ours, taggers[0])


def test_what_crfsuite_passes_over_in_silence(train, tmp_path):
    with pytest.raises(ValueError, match="all items are held out"):
        train(ours, X=X[:1], y=Y[:1], holdout=0)
    with pytest.raises(ValueError, match="lone surrogate"):
        train(ours, X=[[["a"]]], y=[["\ud800"]])
    with pytest.raises(ValueError, match="group 7 is empty"):
        train(ours, holdout=7)
    with pytest.raises(ValueError, match="NUL"):
        train(ours, X=[[["a\0x"], ["a\0y"]]], y=["AB"])
    with pytest.raises(FileNotFoundError):
        train(ours)[0].train(tmp_path / "missing" / "model")
    tagger = train(ours, X=[[{}], [{"f": -1.0}], []] * 3, y=["Z", "N", ""] * 3)[1]
    assert tagger.tag([{"f": -1.0}]) == ["N"]
    tagger.set([{"f": 1e4}])
    assert tagger.marginal("Z", 0) + tagger.marginal("N", 0) == pytest.approx(1)
    odd = ["", "a\nb", " a --> b: 1"]
    assert set(train(ours, X=[[[name] for name in odd]], y=["ABC"])[1].info().attributes) == set(odd)


def test_a_model_outlives_its_bytes(taggers, tmp_path):
    data = bytearray((tmp_path / "pycrfsuite.crfsuite").read_bytes())
    with ours.Tagger().open_inmemory(data) as tagger:
        data[:] = bytes(len(data))
        assert tagger.tag(X[0]) == taggers[1].tag(X[0])
        assert tagger.info().transitions == taggers[1].info().transitions
    with pytest.raises(ValueError, match="not opened"):
        tagger.tag(X[0])


def test_a_trainer_can_go_on_and_be_cleared(train):
    trainer = train(ours, X=X[:9], y=Y[:9])[0]
    assert_same_weights(train(ours, X=X[9:], y=Y[9:], trainer=trainer)[1], train(ours)[1], 0)
    trainer.clear()
    assert train(ours, X=[[["a"]]], y=[[b"only"]], trainer=trainer)[1].labels() == ["only"]


@pytest.mark.compiled
def test_threads_may_share_a_tagger(taggers):
    long = [x * 400 for x in X]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(taggers[0].tag, long)) == list(map(taggers[0].tag, long))


@pytest.mark.both_sides
def test_items_keep_their_values_exactly():
    items = [{"a": 0.1, "b": {"c": 1e-60}, "d": Decimal("0.3")}]
    assert (
        ours.ItemSequence(items).items() == theirs.ItemSequence(items).items() == [{"a": 0.1, "b:c": 1e-60, "d": 0.3}]
    )


def test_no_data_gives_crfsuites_empty_model_and_a_warning(tmp_path):
    theirs.Trainer(verbose=False).train(str(tmp_path / "theirs"))
    with pytest.warns(UserWarning, match="no items were appended"):
        ours.Trainer(verbose=False).train(str(tmp_path / "ours"))
    assert opened(theirs, tmp_path / "ours").labels() == opened(theirs, tmp_path / "theirs").labels() == []


def test_no_limit_on_iterations_may_be_none():
    first, second = (each.Trainer(params={"max_iterations": None}).get("max_iterations") for each in (ours, theirs))
    assert first == second


def test_an_unknown_line_search_gets_a_warning():
    with pytest.warns(UserWarning, match="linesearch is one of"):
        assert ours.Trainer(params={"linesearch": "nope"}).get("linesearch") == "nope"


@pytest.mark.both_sides
def test_a_trainer_and_a_tagger_pickle(train, tmp_path):
    trainer, tagger = train(ours, params={"c2": 0.5, "max_iterations": 5})
    tagger.set(X[1])
    trainer_copy, tagger_copy = pickle.loads(pickle.dumps((trainer, tagger)))
    assert (tagger_copy.tag(), tagger_copy.marginal(Y[1][0], 0)) == (tagger.tag(), tagger.marginal(Y[1][0], 0))
    for each, name in ((trainer, "first"), (trainer_copy, "second")):
        each.append([{"new": 2}], ["NEW"])
        each.train(str(tmp_path / name))
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert isinstance(pickle.loads(pickle.dumps(ours.Tagger())), ours.Tagger)
