"""The one compiled call from texts to entities gives just what the separate steps do."""

import copy
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import fastcrf
from fastcrf import Entity, TextCRF, Tokenizer
from fastcrf._model import Pipeline, pipeline_of
from tests.support.paths import EXAMPLES

pytestmark = pytest.mark.compiled

PIECES = [
    "Graz",
    "San Marino",
    "to",
    "from",
    "Friday",
    "é",
    "e\u0301",
    "東京",
    "😀",
    "\ud800",
    ".",
    ". ",
    "\n",
    "\n\n",
    "  ",
]


@pytest.fixture(scope="module", params=["a new model", "a plain one", "one with no sentences"])
def model(request):
    data = fastcrf.read_annotations(EXAMPLES / "trips-train.jsonl")
    model = TextCRF(plain=request.param != "a new model").fit(*data).model_
    return fastcrf.Model(Pipeline(pipeline_of(model).scorer)) if request.param == "one with no sentences" else model


@pytest.fixture(scope="module")
def texts():
    draw = random.Random(0)
    pieces = [*PIECES, "x" * 50, *fastcrf.read_annotations(EXAMPLES / "trips-test.jsonl")[0]]
    return [draw.choice(["", " "]).join(draw.choices(pieces, k=draw.choice([0, 1, 5, 40, 700]))) for _ in range(60)]


def by_steps(model, texts, tokenizer=None, min_probability=0.0, labels=None):
    extractor = pipeline_of(model).extractor(tokenizer, min_probability, labels)
    assert extractor.finder is not None
    return extractor._replace(finder=None).list_entities(0, texts)


def test_it_gives_the_same_entities_alone_and_in_a_batch(model, texts):
    expected = by_steps(model, texts)
    assert sum(map(len, expected)) > 100
    assert model.predict_entities(texts) == model.predict_entities(iter(texts)) == expected
    assert list(map(model.extract, texts)) == expected
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(model.extract, texts)) == expected


def test_its_settings(model, texts):
    model.extract("")
    kind = pipeline_of(model).layers.kinds[0]
    for settings in ({"min_probability": 0.7}, {"labels": [kind]}, {"tokenizer": Tokenizer("whitespace")}):
        expected = by_steps(model, texts, **settings)
        assert expected != by_steps(model, texts)
        assert [model.extract(text, **settings) for text in texts] == expected
    with pytest.raises(ValueError, match="min_probability must be"):
        model.extract("Graz", min_probability=1.5)
    with pytest.raises(ValueError, match="is None, not a str"):
        model.extract(None)
    with pytest.raises(ValueError, match="text 1.*not a str"):
        model.predict_entities(["Graz", b"Graz"])


def test_an_entity_is_an_ordinary_named_tuple(model, texts):
    entity = next(entity for text in texts for entity in model.extract(text))
    made = Entity(*entity)
    assert entity == made == pickle.loads(pickle.dumps(entity)) == copy.deepcopy(entity)
    assert hash(entity) == hash(made) and entity._replace(start=-1).start == -1


def test_a_subclass_of_str_is_read_as_its_text(model, texts):
    class Text(str):
        pass

    assert [model.extract(Text(text)) for text in texts[:10]] == by_steps(model, texts[:10])
