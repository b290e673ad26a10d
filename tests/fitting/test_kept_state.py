"""What an estimator keeps, and what it lets go, across pickles, refusals and folds."""

import pickle

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from fastcrf import CRF, TextCRF, tune

X = [["Ana", "sings"], ["call", "Bo"]] * 3
Y = [["B-PER", "O"], ["O", "B-PER"]] * 3


def test_a_pickled_stream_keeps_the_tokenizer_of_a_model_that_it_was_given():
    crf = CRF().partial_fit(X, Y, n_sequences=10)
    crf.model_ = TextCRF(tokenizer="whitespace").fit(["Ana's sings."], [[(0, 5, "PER")]]).model_
    assert [entity.text for entity in pickle.loads(pickle.dumps(crf)).model_.extract("Ana's sings.")] == ["Ana's"]


def test_a_refused_batch_leaves_no_word_in_the_pickle():
    crf = CRF().partial_fit(X, Y, n_sequences=6)
    with pytest.raises(ValueError, match="this batch has 7 sequences"):
        crf.partial_fit([["Secretword"]] * 7, [["O"]] * 7)
    assert b"sings" in pickle.dumps(crf)
    assert b"Secretword" not in pickle.dumps(crf)


def test_tune_takes_a_dense_block_that_only_one_fold_has():
    dicts = [[{"word": word} for word in words] for words in X * 150]
    dicts[-1][0]["late"] = np.ones(3)
    assert ("late:2", "O") in tune(CRF(), dicts, Y * 150, verbose=False).model_.state_weights()


@pytest.mark.parametrize(
    ("estimator", "data"), [(CRF(max_iter=1), (X, Y)), (TextCRF(max_iter=1), (["Ana sings."], [[(0, 3, "PER")]]))]
)
def test_a_fit_that_stops_short_warns_at_the_users_line(estimator, data):
    with pytest.warns(ConvergenceWarning) as caught:
        estimator.fit(*data)
    assert [each.filename for each in caught] == [__file__]
