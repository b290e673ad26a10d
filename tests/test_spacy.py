import pickle

import pytest
import spacy

import fastcrf
from tests.support.paths import EXAMPLES
from tests.support.texts import trips, trips_model

TEXT = "A train from  New\nYork to Turin on Friday."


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
    assert [each[3] for each in expected[0]] == ["New\nYork", "Turin", "Friday"]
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


def test_an_entity_that_cuts_a_token_is_widened_with_a_warning(pipeline):
    nlp = pipeline(fastcrf.TextCRF().fit(["see a_b now"], [[(4, 5, "X"), (6, 7, "Y")]]).model_)
    with pytest.warns(UserWarning, match="cuts one of spaCy's tokens"):
        assert ents_of(nlp("see a_b now")) == [(4, 7, "X", "a_b")]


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
