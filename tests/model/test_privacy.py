"""A model file quotes no training word that has no weight."""

import pytest

from fastcrf import CRF, Templates, TextCRF
from fastcrf._features.templates.templates import MacroTemplates

X = [["Graz"], ["soon"]] * 10 + [["Quorzib"]]
Y = [["TOWN"], ["O"]] * 10 + [["O"]]
FEATURES = {
    "lower": Templates(["lower(word[0])"]),
    "own": Templates(["bias", "word[0]"]),
    "macros": MacroTemplates._from_texts(["U:%x[0,0]", "B"], "crf++"),
}


def saved(estimator, tmp_path):
    estimator.model_.save(tmp_path / "model")
    return (tmp_path / "model").read_bytes().lower()


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("way", ["fit", "sgd", "adam"])
def test_a_word_whose_weights_c1_has_taken(features, way, tmp_path):
    def trained(c1):
        if way == "fit":
            return CRF(FEATURES[features], c1=c1).fit(X, Y)
        return CRF(FEATURES[features], c1=c1, algorithm=way).partial_fit(X, Y, n_sequences=21)

    assert b"quorzib" in saved(trained(0), tmp_path)
    sparse = saved(trained(2), tmp_path)
    assert b"graz" in sparse and b"quorzib" not in sparse


def test_a_text_too(tmp_path):
    crf = TextCRF(c1=2).fit(list(map(" ".join, X)), [[(0, 4, "TOWN")], []] * 10 + [[]])
    assert b"quorzib" not in saved(crf, tmp_path)


@pytest.mark.parametrize("features", FEATURES)
def test_the_words_of_a_refused_batch_and_of_too_few(features, tmp_path):
    crf = CRF(FEATURES[features], min_count=2).partial_fit(X, Y, n_sequences=50)
    with pytest.raises(ValueError, match="n_sequences"):
        crf.partial_fit([["Mokflurn"]] * 60, [["O"]] * 60)
    data = saved(crf.partial_fit(X[:1], Y[:1]), tmp_path)
    assert b"graz" in data and b"mokflurn" not in data and b"quorzib" not in data
