"""What `TextCRF` makes of whole documents, with its defaults."""

import pickle
import random
import re
import unicodedata
from functools import partial

import numpy as np
import pytest

from fastcrf import CRF, Templates, TextCRF, metrics
from fastcrf._model import pipeline_of
from tests.support.documents import document_model, documents, found, invented, lookalike, marked, places
from tests.support.marks import slow
from tests.support.progress import interrupt

nfd, nfc = (partial(unicodedata.normalize, form) for form in ("NFD", "NFC"))

alike = partial(documents, new_name=lookalike)


def learns(*texts, **settings):
    """Train on marked texts, and check that the model finds just their spans, in order."""
    texts, spans = marked(*texts)
    model = TextCRF(**settings).fit(texts * 3, spans * 3).model_
    assert places(model.predict_entities(texts)) == spans
    return model


def in_nfd(texts, rows):
    moved = [
        [(len(nfd(t[:a])), len(nfd(t[:b])), *rest) for a, b, *rest in row] for t, row in zip(texts, rows, strict=True)
    ]
    return list(map(nfd, texts)), moved


@pytest.mark.both_sides
def test_decomposed_text_has_the_same_entities_at_its_own_offsets():
    model, (texts, _) = document_model(is_nested=True), documents(4, 1, is_nested=True)
    decomposed, expected = in_nfd(texts, model.predict_entities(texts))
    assert decomposed != texts
    assert model.predict_entities(decomposed) == [
        [(a, b, kind, nfd(text), p) for a, b, kind, text, p in row] for row in expected
    ]


def test_decomposed_training_texts_give_the_same_model():
    data = documents(12, 0)
    one, other = (TextCRF(n_jobs=1).fit(*each).model_ for each in (data, in_nfd(*data)))
    assert one.state_weights() == other.state_weights()


@pytest.mark.parametrize("template", ['member(word[0], "t")', 'phrase(word[0], "t")', 'lookup(word[0], "t")'])
@pytest.mark.parametrize("of_lexicon", [nfc, nfd], ids=["NFC", "NFD"])
def test_a_lexicon_matches_in_either_form(template, of_lexicon):
    lexicon = dict.fromkeys(map(of_lexicon, ["Köln", "Orléans"]), "town")
    lexicon = list(lexicon) if template.startswith("member") else lexicon
    model = learns(
        "see [LOC Köln] now", "see Jörg now", features=Templates(["bias", template], lexicons={"t": lexicon})
    )
    for each in (model, pickle.loads(pickle.dumps(model))):
        for form in (nfc, nfd):
            assert found(each, form("René saw Orléans")) == [(form("Orléans"), "LOC")]


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\n \t\n", "\u2029"], ids=ascii)
@pytest.mark.parametrize("plain", [False, True])
def test_no_entity_crosses_a_blank_line(gap, plain):
    model = learns("Talks fail in [LOC Leeds Ministers] met on Monday.", "Talks fail in [LOC Leeds]", plain=plain)
    text = f"Talks fail in Leeds{gap}Ministers met on Monday."
    for threshold in (None, 0.0):
        entities = found(model, text, threshold=threshold)
        assert entities and not any(gap in covered for covered, _ in entities)
    assert found(model, text)[0] == ("Leeds", "LOC")


def test_an_entity_crosses_a_blank_line_if_training_spans_did():
    model = learns("Send to [TO Ana Li\n\nGraz] today", "Send to [TO Bo Cy\n\nLinz] now")
    assert found(model, "Send to Bo Li\n\nGraz now") == [("Bo Li\n\nGraz", "TO")]


def test_a_model_of_tokens_cuts_raw_text_as_its_corpus_was():
    X = [f"He flew to the {place} on Monday .".split() for place in ("U.S.", "coast", "U.S.", "Alps")]
    y = [["B-LOC" if word in ("U.S.", "Alps") else "O" for word in x] for x in X]
    model = pickle.loads(pickle.dumps(CRF().fit(X, y).model_))
    assert found(model, "He flew to the U.S. on Monday.") == [("U.S.", "LOC")]


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    ("training", "new"),
    [
        (["[N 250][UNIT ml] oat milk", "[N 30][UNIT g] brown sugar"], "[N 75][UNIT ml] brown milk"),
        (["pay USD[N 100] now", "pay EUR[N 25] today"], "pay USD[N 7] today"),
        (["read [A Game][B Informer] daily", "read it daily"], "read [A Game][B Informer] now"),
        (["from [LOC Graz]¹ came", "from [LOC Linz] came"], "from [LOC Linz]² came"),
        (["①[ORG Apple] rose", "[ORG Intel] fell"], "②[ORG Intel] rose"),
    ],
)
def test_glued_spans_are_learnt_as_marked(training, new, plain):
    model, (texts, spans) = pickle.loads(pickle.dumps(learns(*training, plain=plain))), marked(new)
    assert places(model.predict_entities(texts)) == spans


def test_validation_may_have_glued_spans_that_training_lacks():
    training, held_out = (
        marked("add [N 2] [UNIT g] salt"),
        marked("add [N 250][UNIT ml] salt", "add [N 2] [UNIT g] salt"),
    )
    crf = TextCRF().fit(*training, validation=held_out)
    assert crf.model_.tokenizer.offsets("250ml") == [(0, 5)] and crf.history_[-1]["validation_span_f1"] >= 2 / 3


def test_a_footnote_mark_is_a_token_with_no_training():
    text = "Graz¹ ①Apple"
    assert [text[a:b] for a, b in document_model().tokenizer.offsets(text)] == ["Graz", "¹", "①", "Apple"]


@pytest.mark.parametrize("gap", ["\n", "\n    ", "\n\n", "\t"], ids=ascii)
def test_white_space_alone_tells_texts_apart(gap):
    learns(f"total{gap}[X due] now", "total due now")


def test_indentation_alone_tells_texts_apart():
    learns("items\n    [X tea] now", "items\ntea now", "    [X milk] too", "milk too")


def test_a_span_keeps_its_full_stop_and_its_sentence():
    learns("We met [PER Prof. Ana Li] there. It rained.", "Ask [ORG Yahoo! Finance] now. It helps.")


@pytest.mark.parametrize("recase", [str.lower, str.upper])
def test_names_are_found_in_another_case(recase):
    texts, spans = documents(20, 1)
    recased = document_model().predict_entities(list(map(recase, texts)))
    assert metrics.span_f1(*([[(*span[:2], "X") for span in row] for row in rows] for rows in (spans, recased))) > 0.8


CARDS = ["4929173850264817", "4929 1738 5026 4817", "4929-1738-5026-4817", "4929\u20111738\u20115026\u20114817"]
CARDS += [
    "492 917",
    "(492) 917.5026/4817",
    *slow("4929 - 1738 - 5026 - 4817", "no4929173850264817x", "4929\n1738\n5026\n4817"),
]


def with_card(card):
    texts = [
        f"Charge [CARD {card}] today.",
        f"Was {card} stolen? Ask room 90210.",
        f"Ends [X {card[:-2]}]{card[-2:]} here.",
    ]
    return marked(*texts * 12)


def digits_in(model):
    """The runs of digits that a model's attributes spell."""
    return {
        run
        for name, _ in model.state_weights()
        if "length" not in name
        for run in re.findall(r"\d+", name.partition("=")[2])
    }


@pytest.mark.parametrize("card", CARDS, ids=ascii)
@pytest.mark.parametrize("plain", [False, True])
def test_a_card_number_is_stored_nowhere(card, plain, tmp_path):
    texts, spans = with_card(card)
    crf = TextCRF(plain=plain, checkpoint=tmp_path / "checkpoint")
    interrupt(crf, texts, spans, after=2)
    stored = [(tmp_path / "checkpoint").read_bytes()]
    crf.fit(texts, spans).model_.save(tmp_path / "model")
    stored += [(tmp_path / "model").read_bytes(), pickle.dumps(crf)]
    assert found(crf.model_, texts[0]) == [(card, "CARD")]
    assert all(run in "90210" for run in digits_in(crf.model_))
    for data in stored:
        assert b"90210" in data
        assert not re.search(rb"4929\D*1738|4929173|1738\D*5026|5026\D*48|492\D*917", data)


@pytest.mark.parametrize("tokenizer", ["whitespace", "characters"])
def test_a_card_number_is_not_stored_by_another_tokenizer_or_an_inner_layer(tokenizer):
    texts, spans = marked(*["Pay [ALL by [CARD 4929-1738 5026-4817] card] now"] * 3)
    crf = TextCRF(tokenizer=tokenizer).fit(texts, spans)
    assert places(crf.predict(texts)) == spans
    assert digits_in(crf.model_) == set()
    assert not re.search(rb"4929\D*1738|5026\D*4817", pickle.dumps(crf))


def test_a_name_that_is_clear_in_one_sentence_helps_in_another():
    training, test = alike(40, 0), alike(30, 1)
    crf, plain = (TextCRF(plain=each).fit(*training) for each in (False, True))
    assert crf.score(*test) > 0.97 and plain.score(*test) < 0.85
    vague = "They like Zovuka greatly."
    for clear, kind in [("Then doctor Zovuka spoke.", "PER"), ("We drove to Zovuka today.", "LOC")]:
        for text in (f"{clear} {vague}", f"{vague}\n\n{clear}"):
            assert found(crf.model_, text) == [("Zovuka", kind)] * 2
        assert crf.predict([clear, vague, clear])[1] == crf.model_.extract(vague)


def test_nested_spans_are_learnt_for_new_names():
    crf, (texts, spans) = TextCRF().fit(*alike(40, 0, is_nested=True)), alike(20, 1, is_nested=True)
    assert crf.score(texts, spans) > 0.97
    expected = [("Velm College, Graz", "ORG"), ("Graz", "LOC")]
    assert found(crf.model_, "She joined Velm College, Graz early.") == expected
    assert found(crf.model_, "She joined Velm College, Graz early.", labels=["LOC"]) == expected[1:]
    assert crf.model_.tag(["He", "left", "Graz", "Academy", "later", "."]) == ["O", "O", "B-ORG", "I-ORG", "O", "O"]


@pytest.mark.parametrize("scheme", ["BIO", "BIOES"])
@pytest.mark.parametrize("plain", [False, True])
def test_entities_are_ordered_by_start_and_then_the_longer_first(scheme, plain):
    learns(
        "at [A [B [C one] two] three [C four]] and [C five] [A six [A seven]]", "at none", scheme=scheme, plain=plain
    )


@pytest.mark.parametrize(
    "spans",
    [[(0, 6, "A"), (4, 12, "B")], [(0, 6, "A"), (0, 6, "B")], [(0, 6, "A"), (4, 12, "A"), (7, 16, "A")]],
    ids=["crossing", "one extent", "a chain"],
)
def test_spans_that_cross_or_have_one_extent(spans):
    texts = ["Ana Li sings now and then", "no one"] * 3
    for given in (spans, spans[::-1]):
        crf = TextCRF().fit(texts, [given, []] * 3)
        assert places(crf.predict(texts[:2])) == [spans, []]


def test_there_are_layers_only_where_spans_overlap():
    assert (len(pipeline_of(document_model()).inner), len(pipeline_of(document_model(is_nested=True)).inner)) == (0, 1)


def test_the_limit_of_layers():
    text = "a b c d e f g h i j"
    spans = [(0, 19 - 2 * depth, f"L{depth}") for depth in range(9)]
    model = TextCRF(plain=True).fit([text] * 3, [spans[:8]] * 3).model_
    assert places([pickle.loads(pickle.dumps(model)).extract(text)]) == [spans[:8]]
    with pytest.raises(ValueError, match=r"^text 1: the span .*'a b'.* over 8 layers"):
        TextCRF().fit(["a", text], [[], spans])


def test_an_unknown_stretch_teaches_neither_way():
    known = ["see [PER Ana] now", "see it now"]
    unknown, unmarked = (
        TextCRF().fit(*marked(*known, *[each] * 8)).model_ for each in ("see [? Ana] now", "see Ana now")
    )
    assert (found(unknown, "see Ana now"), found(unmarked, "see Ana now")) == ([("Ana", "PER")], [])
    assert unknown.labels == ("B-PER", "O")


def test_a_span_inside_an_unknown_stretch_is_known():
    crf = TextCRF().fit(*marked("[? so [PER Ana] sings]", "so it sings"))
    assert found(crf.model_, "so Ana sings") == [("Ana", "PER")]


def test_unknown_stretches_do_not_count_in_a_score():
    crf = TextCRF().fit(*marked("[PER Ana] met [PER Bo]"))
    assert crf.score(*marked("[PER Ana] met [? Bo]")) == 1
    assert crf.score(*marked("[PER Ana] met Bo")) == pytest.approx(2 / 3)


@pytest.mark.parametrize("is_nested", [False, True])
def test_documents_with_a_third_of_their_spans_unknown(is_nested):
    (texts, spans), draw = alike(60, 0, is_nested), random.Random(0)
    partial_spans = [[(a, b, None if draw.random() < 0.3 else label) for a, b, label in row] for row in spans]
    crf = TextCRF().fit(texts, partial_spans, validation=(texts[:5], partial_spans[:5]))
    assert crf.score(*alike(20, 1, is_nested)) > 0.9


def test_texts_that_are_all_unknown():
    with pytest.raises(ValueError, match="label"):
        TextCRF().fit(*marked("[? Ana sings]"))


def test_probabilities_mean_what_they_say():
    """The word before a name gives its label in 7 of 10 cases. The rare words let a fit learn the noise by heart."""

    def noisy(count, seed):
        draw = random.Random(seed)
        rows = [draw.sample([("mister", "PER"), ("near", "LOC")], 2) for _ in range(count)]
        labelled = [(cue, kind if draw.random() < 0.7 else other) for (cue, kind), (_, other) in rows]
        return marked(
            *(
                f"{invented(draw).lower()} {cue} [{kind} {invented(draw)}] {invented(draw).lower()}"
                for cue, kind in labelled
            )
        )

    def overconfidence(plain):
        texts, spans = noisy(1500, 1)
        rows = TextCRF(plain=plain).fit(*noisy(600, 0)).predict(texts)
        judged = [(each.probability, each[:3] in true) for row, true in zip(rows, spans, strict=True) for each in row]
        assert len(judged) > 1400
        return np.subtract(*np.mean(judged, axis=0))

    assert abs(overconfidence(plain=False)) < 0.05 and overconfidence(plain=True) > 0.1


def test_a_text_of_weight_0_and_a_blank_one_change_nothing():
    texts, spans = documents(12, 0)
    more, more_spans = marked("[A [B 25][C ml] Quorzib\n\nx]", "", " \n\n\t")
    without = TextCRF(n_jobs=1).fit(texts, spans)
    for at in (0, 5, 12):
        weights = [*[1] * at, 0, 1, 1, *[1] * (12 - at)]
        crf = TextCRF(n_jobs=1).fit(texts[:at] + more + texts[at:], spans[:at] + more_spans + spans[at:], weights)
        assert pickle.dumps(crf.model_) == pickle.dumps(without.model_)


def test_weights_decide_between_texts_that_disagree():
    texts, spans = marked("see [A Ana] now", "see [B Ana] now")
    for weights, label in (([3, 1], "A"), ([1, 3], "B")):
        assert found(TextCRF().fit(texts, spans, weights).model_, texts[0]) == [("Ana", label)]


@pytest.mark.parametrize(("texts", "weights"), [([], None), (["", " \n"], None), (["Ana", "Bo"], [0, 0])])
def test_nothing_to_train_on(texts, weights):
    with pytest.raises(ValueError, match="nothing to train on"):
        TextCRF().fit(texts, [[]] * len(texts), weights)


def test_one_long_text_is_enough():
    texts, spans = alike(40, 0)
    starts = np.cumsum([0] + [len(text) + 2 for text in texts]).tolist()
    joined = [(a + at, b + at, label) for at, row in zip(starts, spans, strict=False) for a, b, label in row]
    assert TextCRF().fit(["\n\n".join(texts)], [joined]).score(*alike(20, 1)) > 0.9


def test_a_label_that_only_one_fold_has():
    texts, spans = documents(20, 0)
    (rare,), (rare_spans,) = marked("Pay [SUM nine gold coins] now. Pay [SUM two coins] now.")
    for data in (([rare, *texts], [rare_spans, *spans]), ([*texts, rare], [*spans, rare_spans])):
        assert places(TextCRF(scheme="BIOES").fit(*data).predict([rare])) == [rare_spans]


def test_a_model_whose_spans_cover_every_token_can_still_label_any_text():
    model = TextCRF(scheme="BIOES").fit(["Ana Li", "Bo Mok"], [[(0, 6, "PER")], [(0, 6, "PER")]]).model_
    assert [entity.text for entity in model.extract("Ana Mok")] == ["Ana Mok"]
    assert model.extract("Ana") == []


@pytest.mark.parametrize("min_count", [2, 3])
def test_min_count_takes_a_token_and_its_copies_for_one(min_count):
    names = [f"Zq{first}{second}x" for first in "abcdefgh" for second in "ijklmn"]
    texts = [f"Call {name} now." for name in names] + [f"Ask Mokku {word}." for word in ("soon", "today", "again")]
    spans = [[(5, 10, "PER")]] * len(names) + [[(4, 9, "PER")]] * 3
    attributes = " ".join(name for name, _ in TextCRF(min_count=min_count).fit(texts, spans).model_.state_weights())
    assert [name for name in names if name.lower() in attributes.lower()] == []
    assert "lower(word[0])=mokku" in attributes and "lower(word[0])=<unknown>" in attributes
