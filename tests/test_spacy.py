import pickle

import pytest
import spacy
from spacy.tokens import Doc, Span

import fastcrf
from fastcrf._model import pipeline_of, replace
from tests.support.paths import EXAMPLES
from tests.support.texts import NESTED, trips, trips_model

TEXT = "A train from  New  York to Turin on Friday."


@pytest.fixture
def pipeline(tmp_path):
    """The component is found by its entry point alone."""

    def with_model(model, *earlier, **config):
        model.save(tmp_path / "first.crf")
        nlp = spacy.blank("en")
        if earlier:
            nlp.add_pipe("entity_ruler").add_patterns(earlier)
        nlp.add_pipe("fastcrf", config={"path": str(tmp_path / "first.crf"), **config})
        return nlp

    return with_model


def ents_of(doc):
    return [(span.start_char, span.end_char, span.label_, span.text) for span in doc.ents]


def token_model():
    return fastcrf.CRF().fit(*fastcrf.read_conll(EXAMPLES / "trips-train.conll")).model_


@pytest.mark.parametrize("make", [trips_model, token_model])
def test_ents_are_the_models_entities(make, pipeline):
    model = make()
    nlp, texts = pipeline(model), [TEXT, "", " ", *trips("test")[0][:4]]
    expected = [[entity[:4] for entity in entities] for entities in model.predict_entities(texts)]
    assert [each[3] for each in expected[0]] == ["New  York", "Turin", "Friday"]
    assert list(map(ents_of, nlp.pipe(texts, batch_size=3))) == [ents_of(nlp(text)) for text in texts] == expected
    assert set(nlp.pipe_labels["fastcrf"]) == {"DATE", "FROM", "TIME", "TO"}
    assert not pipeline(model, min_probability=1.0)(TEXT).ents


def test_labels_that_form_no_spans_are_tags(pipeline):
    model = fastcrf.CRF().fit([["Ana", "sings"], ["call", "Bo"]], [["NAME", "VERB"], ["VERB", "NAME"]]).model_
    doc = pipeline(model)("call\nAna")
    assert ([token.tag_ for token in doc], doc.ents) == (["VERB", "", "NAME"], ())


def test_earlier_entities_stay(pipeline):
    doc = pipeline(trips_model(), {"label": "MINE", "pattern": "York"})(TEXT)
    assert [(span.text, span.label_) for span in doc.ents] == [("York", "MINE"), ("Turin", "TO"), ("Friday", "DATE")]


def glued_model():
    return fastcrf.TextCRF().fit(["see a_b now"], [[(4, 5, "X"), (6, 7, "Y")]]).model_


def test_a_token_that_an_entity_cuts_is_split(pipeline):
    doc = pipeline(glued_model())("see a_b now")
    assert ents_of(doc) == [(4, 5, "X", "a"), (6, 7, "Y", "b")]
    assert [token.text_with_ws for token in doc] == ["see ", "a", "_", "b ", "now"]
    assert not doc.has_annotation("DEP")


@pytest.mark.parametrize("is_parsed", [False, True])
def test_a_split_keeps_earlier_annotations(is_parsed, pipeline):
    nlp = pipeline(glued_model())
    parse = {"heads": [1, 1, 1, 4, 4, 4], "deps": ["aux", "ROOT", "advmod"] * 2}
    words, tags = ["see", "a_b", "now"] * 2, ["V", "N", "A"] * 2
    given = parse if is_parsed else {"sent_starts": [True, False, False] * 2}
    doc = Doc(nlp.vocab, words, tags=tags, lemmas=words, ents=["O", "B-MINE", "O", "O", "O", "B-DAY"], **given)
    doc.spans["mine"] = [Span(doc, 1, 3, "one", kb_id="Q1"), Span(doc, 5, 6, "two")]
    doc = nlp(doc)
    assert [token.tag_ for token in doc] == ["V", "N", "N", "N", "A"] * 2
    assert [token.lemma_ for token in doc] == ["see", "a", "_", "b", "now"] * 2
    assert [each[2:] for each in ents_of(doc)] == [("MINE", "a_b"), ("X", "a"), ("Y", "b"), ("DAY", "now")]
    assert [(span.text, span.kb_id_) for span in doc.spans["mine"]] == [("a_b now", "Q1"), ("now", "")]
    assert [span.text for span in doc.spans["fastcrf"]] == ["a", "b"] * 2
    assert [sentence.text for sentence in doc.sents] == ["see a_b now"] * 2
    if is_parsed:
        assert [token.head.i for token in doc] == [1] * 5 + [6] * 5
        assert [token.dep_ for token in doc] == ["aux", "ROOT", "dep", "dep", "advmod"] * 2


def test_inner_spans_are_only_in_the_group(pipeline):
    model = fastcrf.TextCRF().fit(*NESTED).model_
    nlp = pipeline(model)
    doc = nlp(NESTED[0][0])
    assert ents_of(doc) == [(3, 21, "school", "Velm College, Graz")]
    assert [(span.text, span.label_) for span in doc.spans["fastcrf"]] == [
        (doc.ents[0].text, "school"),
        ("Graz", "city"),
    ]
    assert nlp.pipe_labels["fastcrf"] == ["school", "city"]
    doc = pipeline(model, labels=["city"])(NESTED[0][0])
    assert (doc.ents, [span.text for span in doc.spans["fastcrf"]]) == ((), ["Graz"])


@pytest.mark.parametrize("has_tokenizer", [True, False])
def test_labels_and_threshold(has_tokenizer, pipeline):
    model, text = token_model(), "Maybe Zib from Graz to Linz on Friday"
    if not has_tokenizer:  # as in format 2
        model = fastcrf.Model(replace(pipeline_of(model), tokenizer=None, segmenting=None))
    assert ents_of(pipeline(model, labels=["TO"])(text)) == [(23, 27, "TO", "Linz")]
    low = ents_of(pipeline(model, labels=["TO"], threshold=1e-4)(text))
    assert low == [each[:4] for each in model.extract(text, labels=["TO"], threshold=1e-4)] != [(23, 27, "TO", "Linz")]
    with pytest.raises(ValueError, match="no entities of the label 'PER'"):
        pipeline(model, labels=["PER"])(text)


def test_a_pipeline_that_was_saved_without_the_newer_settings_loads(pipeline, tmp_path):
    (nlp := pipeline(trips_model())).to_disk(tmp_path / "saved")
    config = tmp_path / "saved" / "config.cfg"
    lines = config.read_text().splitlines(keepends=True)
    kept = [line for line in lines if not line.startswith(("labels =", "threshold ="))]
    assert len(kept) == len(lines) - 2
    config.write_text("".join(kept))
    assert ents_of(spacy.load(tmp_path / "saved")(TEXT)) == ents_of(nlp(TEXT))


def test_a_saved_pipeline_needs_no_other_file(pipeline, tmp_path):
    nlp = pipeline(trips_model())
    nlp.to_disk(tmp_path / "saved")
    (tmp_path / "first.crf").unlink()
    from_bytes = spacy.blank("en").from_config(nlp.config).from_bytes(nlp.to_bytes())
    for copy in (spacy.load(tmp_path / "saved"), from_bytes, pickle.loads(pickle.dumps(nlp))):
        assert ents_of(copy(TEXT)) == ents_of(nlp(TEXT)) != []


def test_a_model_that_cannot_serve_is_named(pipeline):
    with pytest.raises(ValueError, match="reads 2 column"):
        pipeline(fastcrf.CRF().fit([[("a", "b")]], [["A"]]).model_)(TEXT)
    nlp = spacy.blank("en")
    nlp.add_pipe("fastcrf", config={"path": "missing.crf"})
    with pytest.raises(ValueError, match=r"no model.*missing\.crf"):
        nlp(TEXT)


def test_evaluate_gives_span_f1(pipeline):
    model, (texts, spans) = trips_model(c2=5), trips("test")
    nlp = pipeline(model)
    pairs = zip(texts, spans, strict=True)
    examples = [spacy.training.Example.from_dict(nlp.make_doc(text), {"entities": row}) for text, row in pairs]
    assert nlp.evaluate(examples)["ents_f"] == pytest.approx(
        fastcrf.metrics.span_f1(spans, model.predict_entities(texts))
    )


def test_a_pipeline_may_be_loaded_with_another_model(pipeline, tmp_path):
    pipeline(trips_model()).to_disk(tmp_path / "saved")
    fastcrf.TextCRF().fit(["to Graz"], [[(3, 7, "OTHER")]]).model_.save(other := tmp_path / "other.crf")
    nlp = spacy.load(tmp_path / "saved", config={"components.fastcrf.path": str(other)})
    assert [entity.label_ for entity in nlp("to Graz").ents] == ["OTHER"]
    with pytest.raises(FileNotFoundError):
        spacy.load(tmp_path / "saved", config={"components.fastcrf.path": "absent.crf"})
