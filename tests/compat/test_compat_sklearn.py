"""fastcrf.compat.sklearn_crfsuite and install(), side by side with the originals."""

import gc
import importlib
import inspect
import json
import os
import pickle
import subprocess
import sys
import tempfile

import pycrfsuite
import pytest
import sklearn_crfsuite as theirs
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn_crfsuite import metrics as their_metrics

from fastcrf.compat import sklearn_crfsuite as ours
from tests.support.crfsuite import EXACT, X, Y
from tests.support.paths import ROOT

SETTINGS = {"c1": 0.1, "c2": 0.5, "all_possible_transitions": True, **EXACT}


def test_the_same_parameters():
    signatures = (inspect.signature(each.CRF).parameters.values() for each in (ours, theirs))
    first, second = ([(parameter.name, parameter.default) for parameter in each] for each in signatures)
    assert first == second
    assert clone(ours.CRF("pa", pa_type=2)).get_params() == theirs.CRF("pa", pa_type=2).get_params()


@pytest.mark.parametrize(
    "settings",
    [SETTINGS, {"algorithm": "l2sgd", "calibration_max_trials": 3, "min_freq": 2}, {"algorithm": "pa", "pa_type": 2}],
)
def test_parameters_reach_the_trainer(settings):
    assert ours.CRF(**settings)._get_trainer().get_params() == pytest.approx(
        theirs.CRF(**settings)._get_trainer().get_params(), abs=1e-6
    )


def test_the_same_fit():
    crf, peer = (each.CRF(**SETTINGS).fit(X[:18], Y[:18], X[18:], Y[18:]) for each in (ours, theirs))
    assert list(crf.predict(iter(X))) == list(peer.predict(X)) == list(map(crf.predict_single, X))
    assert crf.score(X, Y) == peer.score(X, Y)
    assert (crf.classes_, crf.num_attributes_, crf.size_) == (peer.classes_, peer.num_attributes_, peer.size_)
    assert sorted(crf.attributes_) == sorted(peer.attributes_)
    assert crf.state_features_ == pytest.approx(peer.state_features_, abs=5e-3)
    assert crf.transition_features_ == pytest.approx(peer.transition_features_, abs=5e-3)
    assert crf.training_log_.last_iteration["scores"] == peer.training_log_.last_iteration["scores"]
    for x, row in zip(X, crf.predict_marginals(X), strict=True):
        assert row == list(map(pytest.approx, crf.predict_marginals_single(x)))
        assert row == [pytest.approx(token, abs=2e-3) for token in peer.predict_marginals_single(x)]
    assert crf.tagger_.tag() == crf.predict_single(X[-1])


def test_before_a_fit():
    crf = ours.CRF()
    for name in ("classes_", "attributes_", "state_features_", "tagger_", "size_", "training_log_"):
        assert getattr(crf, name) is None
    with pytest.raises(NotFittedError):
        crf.predict(X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:4], Y[:1]), "sequence 1 is in X but not in y"),
        ((X, Y, X[:1], Y[:2]), "sequence 1 is in y_dev"),
        ((X, Y, X), "both or neither"),
        ((X, Y, [], []), "is empty"),
        (([{"w": "a"}, {"w": "b"}], ["N", "V"]), "a list of sequences"),
    ],
)
def test_bad_data(arguments, message):
    with pytest.raises(ValueError, match=message):
        ours.CRF().fit(*arguments)


def test_generators_with_progress(capsys):
    ours.CRF(verbose=True, max_iterations=2).fit(iter(X), iter(Y), iter(X), iter(Y))
    output = capsys.readouterr().out
    assert "Iter 2 " in output
    assert "Support\nL000" in output


def test_model_selection_on_sequences_of_one_length():
    short_X, short_y = [x[:1] for x in X], [row[:1] for row in Y]
    predicted = cross_val_predict(ours.CRF(), short_X, short_y, cv=2)
    assert predicted.shape == (len(X),)
    assert isinstance(predicted[0], list)
    search = GridSearchCV(ours.CRF(), {"c1": [1000, 0]}, scoring=ours.scorers.flat_accuracy, cv=2).fit(X, Y)
    assert search.best_params_ == {"c1": 0}
    assert ours.scorers.sequence_accuracy(search, X, Y) == their_metrics.sequence_accuracy_score(Y, search.predict(X))


def test_metrics():
    guessed = [sorted(row) for row in Y]
    for name in ours.metrics.__all__:
        options = {} if "accuracy" in name else {"labels": ["L002", "L001"]}
        options |= {"average": "weighted"} if options and "score" in name else {}
        options |= {"beta": 2} if "fbeta" in name else {}
        assert getattr(ours.metrics, name)(Y, guessed, **options) == getattr(their_metrics, name)(Y, guessed, **options)
    assert ours.metrics.sequence_accuracy_score([["A", "B"]], [("A", "B")]) == 1
    with pytest.raises(ValueError, match="sequence 0 has 1 labels"):
        ours.metrics.flat_accuracy_score([["A"], ["B", "C"]], [["A", "B"], ["C"]])


def test_files_are_made_only_on_request(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    crf = ours.CRF().fit(X, Y)
    expected, crf = list(crf.predict(X)), pickle.loads(pickle.dumps(crf))
    assert list(crf.predict(X)) == expected
    assert not list(tmp_path.iterdir())
    assert list(theirs.CRF(model_filename=crf.modelfile.name).predict(X)) == expected
    del crf
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_named_model_file(tmp_path):
    expected = list(ours.CRF(model_filename=(path := tmp_path / "named")).fit(X, Y).predict(X))
    pickled = pickle.dumps(ours.CRF(model_filename=str(path)))
    path.unlink()
    assert list(pickle.loads(pickled).predict(X)) == expected
    assert not path.exists()


def test_a_trainer_class_of_the_original_is_refused():
    with pytest.raises(TypeError, match=r"must derive from fastcrf\.compat"):
        ours.CRF(trainer_cls=pycrfsuite.Trainer).fit(X, Y)


def run(program, *arguments):
    subprocess.run([sys.executable, "-W", "error", "-c", program, *arguments], check=True)


@pytest.mark.parametrize("is_old", [False, True])
def test_pickles_of_the_original_load_after_install(is_old, tmp_path):
    peer = theirs.CRF().fit(X, Y, X, Y)
    if is_old:
        del peer.model_filename, peer.keep_tempfiles
    (path := tmp_path / "pickle").write_bytes(pickle.dumps((peer, X, Y, list(peer.predict(X)))))
    run(
        """
import pathlib, pickle, sys, fastcrf.compat
fastcrf.compat.install()
crf, X, y, expected = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
assert type(crf).__module__.startswith("fastcrf")
assert list(crf.predict(X)) == expected
assert crf.training_log_.last_iteration["scores"]["L000"].ref > 0 and crf.training_log_.last_log
assert list(pickle.loads(pickle.dumps(crf)).fit(X, y).predict(X)) == expected
assert not [module for module in sys.modules.values() if "_pycrfsuite" in str(getattr(module, "__file__", ""))]
""",
        path,
    )


def test_install_answers_every_form_of_import():
    run("""
import importlib.util, sys, fastcrf
fastcrf.compat.install()
fastcrf.compat.install()
import pycrfsuite
from pycrfsuite._pycrfsuite import Tagger
from pycrfsuite._dumpparser import ParsedDump
assert pycrfsuite is fastcrf.compat.pycrfsuite and Tagger is pycrfsuite.Tagger and "sklearn" not in sys.modules
import sklearn_crfsuite.metrics
from sklearn_crfsuite.utils import flatten
assert sklearn_crfsuite.metrics is fastcrf.compat.sklearn_crfsuite.metrics
assert importlib.util.find_spec("sklearn_crfsuite") and not importlib.util.find_spec("pycrfsuite.nothing")
""")


def test_a_late_install_warns():
    run("""
import pycrfsuite, pytest, fastcrf.compat
with pytest.warns(UserWarning, match="imported before"):
    fastcrf.compat.install()
import pycrfsuite
assert pycrfsuite.__name__.startswith("fastcrf")
""")


@pytest.mark.slow
def test_usaddress_parses_alike_after_install():
    def parses(first_line):
        program = f"""{first_line}
import usaddress
from tests.support.addresses import addresses
print(type(usaddress.TAGGER).__module__)
for address in addresses(5000):
    print(ascii(usaddress.parse(address)))
"""
        return subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).splitlines()

    (engine, *found), (original, *expected) = parses("import fastcrf; fastcrf.compat.install()"), parses("")
    assert (engine[:7], original[:10]) == (b"fastcrf", b"pycrfsuite")
    assert len(set(expected)) > 4900
    assert found == expected


@pytest.mark.parametrize("module", [ours, theirs], ids=["ours", "theirs"])
def test_one_sequence_answers_as_a_row_of_a_table(module):
    x, y = [{"a": 1}, {"b": 1}], ["A", "B"]
    crf = module.CRF(max_iterations=None).fit([x] * 5, [y] * 5)
    assert (crf.predict([x]) == [y]).all()
    assert (crf.predict([x]) == [["A", "A"]]).tolist() == [[True, False]]
    assert json.dumps([crf.predict([x])[0].tolist(), crf.predict([x]).tolist()]) == json.dumps([y, [y]])
    assert crf.predict_marginals([x])[0].tolist()[0]["A"] > 0.5


def test_one_sequence_still_compares_as_a_list():
    (predicted,) = ours.CRF().fit([[["a"], ["b"]]] * 5, [["A", "B"]] * 5).predict([[["a"], ["b"]]])
    assert predicted == ["A", "B"]
    assert predicted != ["A", "A"]


def test_sequences_of_other_lengths_are_wrong_sequences():
    assert ours.metrics.sequence_accuracy_score([["A", "B"]], [["A"]]) == 0


@pytest.mark.parametrize("module", [ours, theirs], ids=["ours", "theirs"])
def test_the_model_file_comes_and_goes(module):
    modelfile = module.CRF(max_iterations=1).fit(X, Y).modelfile
    first = modelfile.name
    assert os.path.getsize(first)
    modelfile.cleanup()
    assert modelfile.name is None
    assert not os.path.exists(first)
    modelfile.ensure_name()
    assert os.path.exists(modelfile.name)


def test_the_compat_module():
    assert importlib.import_module(f"{ours.__name__}.compat").BaseEstimator in ours.CRF.__mro__
