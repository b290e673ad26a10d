"""An interrupted fit resumes, and a stream trains like a list."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import fastcrf
from fastcrf import CRF, Templates
from tests.support.paths import EXAMPLES
from tests.support.progress import interrupt, objectives
from tests.support.synthetic import as_dicts, entities, tagged_words


@pytest.mark.parametrize(
    ("settings", "slack"),
    [
        ({}, 3e-4),
        ({"algorithm": "lbfgs", "c1": 0.1, "min_count": 2}, 1e-4),
        ({"algorithm": "lbfgs", "features": Templates(["word[0]", "edge(suffix(word[0], 1))"])}, 1e-4),
        ({"algorithm": "sgd"}, 0.01),
        ({"algorithm": "adam"}, 0.01),
    ],
    ids=str,
)
def test_a_fit_resumes(settings, slack, tmp_path):
    (X, y), path = tagged_words(250, 6), tmp_path / "progress"
    whole, crf = CRF(c2=1, **settings).fit(X, y), CRF(c2=1, checkpoint=path, **settings)
    interrupt(crf, X, y, after=2)
    interrupt(crf, X, y, after=4)
    assert fastcrf.load(path).labels == whole.model_.labels
    crf.fit(X[::-1], y[::-1])
    assert objectives(crf)[:2] == objectives(whole)[:2]
    assert objectives(crf)[4] < objectives(whole)[1]
    assert objectives(crf)[-1] == pytest.approx(objectives(whole)[-1], rel=slack)
    assert [record["iteration"] for record in crf.history_] == list(range(1, len(crf.history_) + 1))
    assert not list(tmp_path.iterdir())


def test_max_iter_counts_the_earlier_iterations(tmp_path):
    (X, y), crf = entities(20), CRF(max_iter=5, checkpoint=tmp_path / "progress")
    interrupt(crf, as_dicts(X), y, after=3)
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        assert len(crf.fit(as_dicts(X), y).history_) == 5


def test_patience_keeps_the_best_weights_of_both_runs(tmp_path):
    (X, y), crf = tagged_words(60, 6), CRF(patience=4, checkpoint=tmp_path / "progress")
    validation = X, [row[::-1] for row in y]
    interrupt(crf, X, y, after=1, validation=validation)
    crf.fit(X, y, validation=validation)
    assert crf.score(*validation) == max(record["validation_token_accuracy"] for record in crf.history_)


def test_a_checkpoint_of_another_fit_is_refused_and_kept(tmp_path):
    (X, y), path = tagged_words(30, 5), tmp_path / "progress"
    interrupt(CRF(checkpoint=path), X, y, after=3)
    saved = path.read_bytes()
    for settings, data, message in [
        ({"c2": 1}, (X, y), "other features, penalties"),
        ({"features": Templates(["word[0]"])}, (X, y), "other features"),
        ({}, (X[1:], y[1:]), "other data"),
        ({}, ([*X, ["novel"]], [*y, y[0][:1]]), "other data"),
        ({}, (X, y, np.full(30, 2)), "other data"),
        ({"algorithm": "ap"}, (X, y), "checkpoint needs the algorithm"),
    ]:
        with pytest.raises(ValueError, match=message):
            CRF(checkpoint=path, **settings).fit(*data)
    assert path.read_bytes() == saved


def test_no_other_file_is_taken_for_a_checkpoint(tmp_path):
    X, y = entities(4)
    CRF().fit(X, y).model_.save(tmp_path / "model")
    (tmp_path / "notes").write_text("keep me")
    for name in ("model", "notes"):
        with pytest.raises(ValueError, match=f"cannot load the checkpoint .*{name}"):
            CRF(checkpoint=tmp_path / name).fit(X, y)
    with pytest.raises(FileNotFoundError):
        CRF(checkpoint=tmp_path / "missing" / "progress").fit(X, y)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_streamed_file_trains_the_same_model():
    path = EXAMPLES / "trips-train.conll"
    models = [CRF().fit(*read(path)).model_ for read in (fastcrf.read_conll, fastcrf.stream_conll)]
    assert models[0]._pipeline.to_bytes() == models[1]._pipeline.to_bytes()
    X, y = fastcrf.stream_conll(path, label=None)
    assert (list(X), y) == fastcrf.read_conll(path, label=None)


def test_a_fit_holds_few_sequences_at_once():
    class Sentence(list):
        alive = most = 0

        def __del__(self):
            Sentence.alive -= 1

    def stream():
        for _ in range(20_000):
            Sentence.alive += 1
            Sentence.most = max(Sentence.most, Sentence.alive)
            yield Sentence(["a", "b"])

    CRF(Templates(["word[0]"]), c2=100).fit(stream(), (["x", "y"] for _ in range(20_000)))
    assert Sentence.most < 10


def test_a_checkpoint_that_cannot_be_written_costs_only_a_warning(tmp_path):
    (folder := tmp_path / "gone").mkdir()

    def sequences():
        folder.rmdir()
        yield from X

    X, y = tagged_words()
    with pytest.warns(UserWarning, match="cannot write the checkpoint.*training goes on") as caught:
        crf = CRF(checkpoint=folder / "progress").fit(sequences(), y)
    assert len(caught) == 1
    assert objectives(crf) == objectives(CRF().fit(X, y))
