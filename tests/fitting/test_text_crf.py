import inspect
import pickle
import unicodedata

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict

import fastcrf
from fastcrf import CRF, Templates, TextCRF, Tokenizer, metrics
from fastcrf._data import texts as text_input
from tests.support.texts import SENTENCE, trips


def found(crf, text):
    return [(entity.text, entity.label) for entity in crf.predict([text])[0]]


@pytest.mark.both_sides
@pytest.mark.parametrize("scheme", ["BIO", "BIOES", "BILOU", "BMES"])
def test_a_plain_fit_is_a_crf_on_the_tokens(scheme):
    texts, spans = ["Ana Li-Wu met Bo Cy.", "", "No one"], [[(14, 16, "A"), (0, 9, "A"), (17, 19, "B-")], [], []]
    X = [["Ana", "Li", "-", "Wu", "met", "Bo", "Cy", "."], [], ["No", "one"]]
    y = fastcrf.convert_labels([["B-A", "I-A", "I-A", "I-A", "O", "B-A", "B-B-", "O"], [], ["O", "O"]], scheme)
    features = Templates(["bias", "word[0]", "shape(word[-1])", "suffix(word[1], 2)"])
    settings = {"features": features, "scheme": scheme, "c2": 0.02, "n_jobs": 1}
    crf = TextCRF(plain=True, **settings).fit(iter(texts), iter(spans), [2, 1, 3])
    assert crf.model_.state_weights() == CRF(**settings).fit(X, y, [2, 1, 3]).model_.state_weights()
    assert [[entity[:3] for entity in row] for row in crf.predict(texts)] == list(map(sorted, spans))
    assert crf.converged_ and crf.history_ and crf.score(texts, spans) == 1


def test_it_takes_every_setting_of_crf():
    ours, theirs = (dict(inspect.signature(each).parameters) for each in (TextCRF, CRF))
    assert ours.keys() - theirs.keys() == {"tokenizer", "plain"}
    assert [name for name in theirs if ours[name].default != theirs[name].default] == ["scheme", "verbose"]


def test_a_grid_search():
    grid = {"c2": [0.1, 1e4], "tokenizer": ["words", Tokenizer(pattern=r"[\w:]+|\S")]}
    search = GridSearchCV(TextCRF(), grid, cv=2).fit(*trips())
    assert search.best_params_["c2"] == 0.1
    texts, spans = trips("test")
    assert search.score(texts, spans) == metrics.span_f1(spans, search.predict(texts)) > 0.85


@pytest.mark.parametrize(
    ("texts", "names"),
    [
        (["我住在北京。", "他去了上海市工作。", "今天下雨。"], ["北京", "上海市"]),
        (["私は東京に住む。", "明日ロンドンへ行く。", "雨が降る。"], ["東京", "ロンドン"]),
    ],
)
def test_chinese_and_japanese_need_no_options(texts, names):
    spans = [
        [(text.index(name), text.index(name) + len(name), "LOC") for name in names if name in text] for text in texts
    ]
    crf = TextCRF().fit(texts, spans)
    assert found(crf, texts[2] + texts[0].replace(*names)) == [(names[1], "LOC")]


@pytest.mark.both_sides
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_offsets_are_pythons(form):
    text = unicodedata.normalize(form, SENTENCE)
    names = [unicodedata.normalize(form, name) for name in ("Zoë", "Dr. O'Neil 👩\u200d⚕\ufe0f", "東京")]
    spans = [(text.index(name), text.index(name) + len(name), "X") for name in names]
    entities = TextCRF().fit([text], [spans]).model_.extract(text)
    assert [entity[:4] for entity in entities] == [(*span, name) for span, name in zip(spans, names, strict=True)]


def test_white_space_at_an_edge_is_trimmed_and_a_repeat_is_one_span():
    texts, spans = ["to Ana\u00a0Bo now"], [[(2, 7, "A"), (6, 10, "B"), (3, 6, "A")]]
    crf = TextCRF().fit(texts, spans)
    assert found(crf, texts[0]) == [("Ana", "A"), ("Bo", "B")]
    assert crf.score(texts, spans) == 1


def test_cut_tokens_are_widened_with_one_warning(monkeypatch):
    monkeypatch.setattr(text_input, "BATCH_CHARACTERS", 8)
    texts, spans = ["no one here", "see Anas hat", "the xBo"], [[], [(4, 7, "A")], [(5, 7, "A")]]
    with pytest.warns(UserWarning, match=r"2 span\(s\) cut a token.*'Ana' in text 1, now .*'Anas'") as caught:
        crf = TextCRF(tokenizer="words").fit(texts, spans)
    assert len(caught) == 1
    assert [found(crf, text) for text in texts] == [[], [("Anas", "A")], [("xBo", "A")]]
    assert crf.score(texts, spans) == 0


def test_spans_in_any_usual_form():
    rows = [[[0, 3, "A"]], [{"start": 0, "end": 3, "label": "A"}], {(np.int32(0), 3, np.str_("A"))}]
    rows += [[fastcrf.Entity(0, 3, "A", "Ana", 0.5)], np.array([[0, 3, "A"]], object)]
    assert TextCRF().fit(np.array(["Ana sings"] * 5), rows).score(["Ana sings"] * 5, rows) == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([(7, 99, "A")], "passes the end"),
        ([(3, 2, "A")], "start < end"),
        ([(-5, -1, "A")], "start < end"),
        ([(3, 4, "A")], "only white space"),
        ([(12, 13, "A")], "no token in it"),
        ([(0, 1, "A"), (1, 3, "B")], "'na' shares a token with the span before"),
        ([(0, 3, 1)], "must be a str"),
        ([(0, 3, "")], "must be a str that is not empty"),
        ([(0.0, 3.0, "A")], "is not a span"),
        ((0, 3, "A"), "each text has a list"),
        (["B-A", "O", "O"], "is not a span"),
        ({"entities": [(0, 3, "A")]}, "not a list"),
        (None, "not a list"),
    ],
)
def test_bad_spans_are_located(row, message):
    with pytest.raises(ValueError, match=f"^text 1: .*{message}"):
        TextCRF(tokenizer="words").fit(["Bo", "Ana Li sings\u200e"], [[(0, 2, "A")], row])


@pytest.mark.parametrize(
    ("texts", "spans", "message"),
    [
        ("Ana", [[]], "one str"),
        ([["Ana"]], [[]], "text 0 is .* use CRF"),
        (["Ana", None], [[], []], "text 1 is None"),
        (["Ana", "Bo"], [[]], "1 is in texts but not in spans"),
        (["Ana"], [[], []], "1 is in spans but not in texts"),
        ([" "], [[]], "nothing to train on"),
    ],
)
def test_bad_texts(texts, spans, message):
    with pytest.raises(ValueError, match=message):
        TextCRF().fit(texts, spans)


@pytest.mark.parametrize(
    "settings",
    [{"features": "attributes"}, {"features": Templates(["b[0]"], ["a", "b"])}, {"scheme": None}, {"tokenizer": "x"}],
)
def test_bad_settings(settings):
    with pytest.raises(ValueError, match=r"features|columns|scheme|tokenizer"):
        TextCRF(**settings).fit(["Ana"], [[(0, 3, "A")]])


def test_no_spans_at_all_get_a_warning():
    with pytest.warns(UserWarning, match="no text has a span"):
        assert TextCRF().fit(["Ana"], [[]]).predict(["Ana"]) == [[]]


def test_validation_and_weighted_scores():
    texts, spans = trips("test")
    crf = TextCRF().fit(*trips(), validation=(iter(texts), iter(spans)))
    assert crf.history_[-1]["validation_span_f1"] == pytest.approx(crf.score(texts, spans))
    wrong = [*spans[:-1], [(0, 2, "X")]]
    assert crf.score(texts, wrong, [1] * 11 + [3]) == pytest.approx(
        crf.score(texts + texts[-1:] * 2, wrong + wrong[-1:] * 2)
    )
    with pytest.raises(ValueError, match="in the validation set, text 0: "):
        crf.fit(*trips(), validation=(["a"], [[(0, 5, "X")]]))


def test_a_warm_start_keeps_labels_and_refuses_another_tokenizer():
    crf = TextCRF(warm_start=True).fit(["Ana sings"], [[(0, 3, "A")]]).fit(["in Graz"], [[(3, 7, "B")]])
    assert crf.classes_.tolist() == ["B-A", "B-B", "O"]
    with pytest.raises(ValueError, match="tokenizer has changed"):
        crf.set_params(tokenizer="whitespace").fit(["Ana"], [[]])


def test_pickles_and_clones():
    crf = TextCRF(tokenizer=Tokenizer("whitespace")).fit(["A-b sings."], [[(0, 3, "A")]])
    assert pickle.loads(pickle.dumps(crf)).predict(["A-b, sings."]) == crf.predict(["A-b, sings."])
    with pytest.raises(NotFittedError):
        clone(crf).predict(["a"])


def test_patience_waits_for_the_first_span():
    crf = TextCRF(patience=1).fit(*trips(), validation=trips("test"))
    assert crf.history_[1]["validation_span_f1"] == 0
    assert crf.score(*trips("test")) > 0.5


def test_a_method_of_the_model_is_pointed_to():
    for crf in (TextCRF().fit(["Ana sings"], [[(0, 3, "PER")]]), CRF().fit([["Ana"]], [["PER"]])):
        with pytest.raises(AttributeError, match=r"use \.model_\.save"):
            crf.save("model.crf")
        with pytest.raises(AttributeError, match=r"no attribute 'other'$"):
            crf.other()


@pytest.mark.parametrize("n_texts", [4, 12], ids=["one entity each", "any number"])
def test_cross_val_predict_gives_lists_of_entities(n_texts):
    texts, spans = (["to Graz"] * 4, [[(3, 7, "TO")]] * 4) if n_texts == 4 else (each[:12] for each in trips("train"))
    found = cross_val_predict(TextCRF(), texts, spans, cv=2)
    half = n_texts // 2
    assert list(found[half:]) == TextCRF().fit(texts[:half], spans[:half]).predict(texts[half:])
    assert {type(entity) for row in found for entity in row} == {fastcrf.Entity}


@pytest.mark.both_sides
def test_a_text_of_several_sequences_is_its_sentences_to_fit_and_to_predict():
    settings = {"features": Templates(Templates.default()._templates[::-1]), "plain": True, "n_jobs": 1}
    sentences, spans = (each[:12] for each in trips("train"))
    weights = [2, 0, 1, 0.5]
    alone = TextCRF(**settings).fit(sentences, spans, np.repeat(weights, 3), validation=(sentences, spans))

    def joined(rows, first):
        starts = np.cumsum([0] + [len(each) + 2 for each in sentences[first : first + 2]]).tolist()
        return [(a + at, b + at, *rest) for at, row in zip(starts, rows[first:], strict=False) for a, b, *rest in row]

    firsts = range(0, 12, 3)
    texts = ["\n\n".join(sentences[first : first + 3]) for first in firsts]
    whole_spans = [joined(spans, first) for first in firsts]
    expected = [joined(alone.predict(sentences), first) for first in firsts]
    whole = TextCRF(**settings).fit(texts, whole_spans, weights, validation=(texts, whole_spans))
    assert whole.model_.state_weights() == alone.model_.state_weights()
    assert whole.history_[-1]["validation_span_f1"] == alone.history_[-1]["validation_span_f1"]
    assert whole.predict(texts) == expected
    assert sum(map(len, expected)) > 12


@pytest.mark.parametrize("X", [[[("Ana", "N")]], [[{"word": "Ana"}]]], ids=["two columns", "attributes"])
def test_texts_cannot_go_on_from_a_model_of_other_tokens(X):
    crf = TextCRF(warm_start=True)
    crf.model_ = CRF().fit(X, [["B-PER"]]).model_
    with pytest.raises(ValueError, match=r"a text gives words alone, but this model"):
        crf.fit(["Ana"], [[(0, 3, "PER")]])
