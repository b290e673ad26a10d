import subprocess
import sys

import pytest

import fastcrf
from fastcrf import CRF, Tokenizer
from fastcrf._data import texts as text_input
from fastcrf._model import Model, pipeline_of, replace
from tests.support.paths import EXAMPLES
from tests.support.synthetic import fitted_on_the_fastest, on_reference
from tests.support.texts import random_texts, trips_model

EXTRAS = ("dask", "matplotlib", "pandas", "polars", "pyarrow", "scipy", "sklearn", "spacy", "torch")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    trips_model().save(path := tmp_path_factory.mktemp("models") / "trips.crf")
    return path


@pytest.mark.every_backend
@pytest.mark.parametrize("tokenizer", [None, "whitespace", Tokenizer(pattern=r"\w+")])
def test_entities_are_the_spans_of_the_tokens(tokenizer, monkeypatch):
    """So it is with no cuts between sentences, and no templates of white space."""
    monkeypatch.setattr(text_input, "BATCH_CHARACTERS", 300)
    model = fitted_on_the_fastest(lambda: CRF().fit(*fastcrf.read_conll(EXAMPLES / "trips-train.conll")).model_)
    model = Model(replace(pipeline_of(model), tokenizer=Tokenizer(), segmenting=None))
    texts = random_texts(150, seed=3)
    found = model.predict_entities(iter(texts), tokenizer=tokenizer, n_jobs=2)
    assert sum(map(len, found)) > 20
    cut = tokenizer if isinstance(tokenizer, Tokenizer) else Tokenizer(tokenizer or "words")
    for text, entities in zip(texts, found, strict=True):
        offsets = cut.offsets(text)
        (spans,) = model.predict_spans([[text[start:end] for start, end in offsets]])
        places = [(offsets[span.start][0], offsets[span.end - 1][1], span) for span in spans]
        assert entities == [(start, end, span.label, text[start:end], span.probability) for start, end, span in places]
        assert all(type(entity) is fastcrf.Entity for entity in entities)
        assert model.extract(text, tokenizer=tokenizer) == entities


def test_the_reference_agrees(saved):
    texts = random_texts(100, seed=4)
    ours = fastcrf.load(saved).predict_entities(texts)
    theirs = on_reference(lambda: fastcrf.load(saved).predict_entities(texts))
    assert ours == [[(*each[:4], pytest.approx(each.probability, abs=1e-4)) for each in row] for row in theirs]


@pytest.mark.both_sides
def test_min_probability_keeps_those_that_reach_it(saved):
    model, texts = fastcrf.load(saved), random_texts(100, seed=5)
    found = model.predict_entities(texts)
    least = sorted(entity.probability for row in found for entity in row)[10]
    expected = [[entity for entity in row if entity.probability >= least] for row in found]
    assert model.predict_entities(texts, min_probability=least) == expected != found


@pytest.mark.both_sides
def test_no_text_has_no_entities(saved):
    model = fastcrf.load(saved)
    assert (model.predict_entities([]), model.predict_entities(["", " \n"]), model.extract("")) == ([], [[], []], [])


@pytest.mark.compiled
def test_a_long_text_and_a_long_token(saved):
    model, sentence = fastcrf.load(saved), "I need a train from Lyon to Turin. "
    text = sentence * 30_000 + "é" * 10**6 + ". " + sentence
    entities = model.extract(text)
    assert [entity.text for entity in entities] == ["Lyon", "Turin"] * 30_001
    assert entities[-1][:2] == (len(text) - 7, len(text) - 2)


@pytest.mark.parametrize("tokenizer", ["characters", Tokenizer(pattern=r"[\w:]+")])
def test_the_tokenizer_is_saved(tokenizer, tmp_path):
    model, text = trips_model(tokenizer=tokenizer), "Two seats on the 9:50 to Bruges."
    model.save(tmp_path / "model.crf")
    assert fastcrf.load(tmp_path / "model.crf").extract(text) == model.extract(text, tokenizer=tokenizer)
    assert model.extract(text) != model.extract(text, tokenizer="words")


def test_any_model_of_one_raw_column(write):
    X, y = fastcrf.read_conll(EXAMPLES / "trips-train.conll")
    for features in (None, fastcrf.Templates.from_file(write("U0:%x[0,0]\nU1:%x[-1,0]\nB\n"))):
        entities = CRF(features).fit(X, y).model_.extract("A train from Lyon to Turin.")
        assert [(entity.text, entity.label) for entity in entities] == [("Lyon", "FROM"), ("Turin", "TO")]


@pytest.mark.parametrize(("token", "message"), [(("a", "b"), "reads 2 column"), ({"a": 1}, "trained on attributes")])
def test_other_models_are_refused(token, message):
    with pytest.raises(ValueError, match=message):
        CRF().fit([[token]], [["A"]]).model_.extract("a")


def test_bad_arguments(saved):
    model = fastcrf.load(saved)
    for call, message in [
        (lambda: model.extract(["a"]), "predict_entities"),
        (lambda: model.extract(b"a"), "Decode"),
        (lambda: model.extract("a", min_probability=50), "from 0 to 1"),
        (lambda: model.extract("a", min_probability=float("nan")), "from 0 to 1"),
        (lambda: model.predict_entities("a b"), "one str"),
        (lambda: model.predict_entities({"text": ["a"]}), "is a dict"),
        (lambda: model.predict_entities(["a", float("nan")]), "text 1 is nan.*frames"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_no_extra_is_imported(saved):
    code = f"""import sys, fastcrf
text = "to Graz"
print(len(str(fastcrf.plot.entities(text, fastcrf.load({str(saved)!r}).extract(text))).split("<mark")))
print(*(name for name in {EXTRAS} if name in sys.modules))"""
    assert run_python(code).split() == ["2"]


def test_a_missing_extra_is_named():
    code = f"""import sys
sys.modules.update(dict.fromkeys({(*EXTRAS, "distributed")}))
import fastcrf
imports = [f"import fastcrf.{{name}}" for name in ("spacy", "frames", "dask", "torch")]
for statement in [*imports, "fastcrf.plot.confusion_matrix([[1]], [[1]])"]:
    try:
        exec(statement)
    except ImportError as error:
        print(str(error).partition("[")[2].partition("]: pip install")[0])"""
    assert run_python(code).split() == ["spacy", "frames", "dask", "torch", "plot"]
