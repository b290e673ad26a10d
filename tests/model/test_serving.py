"""An install with only NumPy and safetensors tags as a full one does. docs/serving.md says which models need more."""

import pickle
import subprocess
import sys

import pytest

import fastcrf
from tests.support.documents import documents

TEXTS, SPANS = documents(60, 0, is_nested=True)
QUERIES = """
model = fastcrf.load(path)
model.save(copy)
answers = [
    model.extract(texts[0], threshold=0.2),
    model.predict_entities(texts * 100),
    model.predict_entities(texts * 100, n_jobs=None),
    model.predict_confidence(texts).tolist(),
    model.predict_spans([text.split() for text in texts]),
    model.predict_top_k([texts[0].split()], 2),
    [each.tolist() for each in model.predict_marginals([texts[0].split()])],
    [each.attributes for each in model.explain(texts[0].split())],
]
"""
ALONE = f"""
import pickle, sys

class OnlyServing:
    def find_spec(self, name, *_):
        top = name.partition(".")[0]
        if top not in (*sys.stdlib_module_names, "fastcrf", "numpy", "safetensors") and not top.startswith("_"):
            raise ModuleNotFoundError(f"No module named {{top!r}}", name=top)

sys.meta_path.insert(0, OnlyServing())
import fastcrf
path, copy, texts = pickle.load(sys.stdin.buffer)
{QUERIES}
pickle.dump(answers, sys.stdout.buffer)
"""


def served(path, copy):
    return subprocess.run([sys.executable, "-c", ALONE], input=pickle.dumps((path, copy, TEXTS)), capture_output=True)


@pytest.mark.compiled
@pytest.mark.parametrize("kind", ["texts", "vectors and lexicons"])
def test_the_answers_are_the_same(tmp_path, kind):
    vectors = {"v": fastcrf.Vectors(["in", "spoke"], [[1, 0], [0, 1]])}
    features = None if kind == "texts" else fastcrf.Templates.default(lexicons={"l": ["in"]}, vectors=vectors)
    fastcrf.TextCRF(features).fit(TEXTS, SPANS).model_.save(path := tmp_path / "model.crf")
    done = served(path, tmp_path / "copy.crf")
    assert not done.stderr.decode()
    full = {"fastcrf": fastcrf, "path": path, "copy": tmp_path / "other.crf", "texts": TEXTS}
    exec(QUERIES, full)
    assert pickle.loads(done.stdout) == full["answers"] and any(full["answers"][1])


@pytest.mark.compiled
def test_a_pattern_needs_regex(tmp_path):
    crf = fastcrf.TextCRF(tokenizer=fastcrf.Tokenizer(pattern=r"\w+|\S"), plain=True)
    crf.fit(TEXTS, SPANS).model_.save(tmp_path / "model.crf")
    assert b"No module named 'regex'" in served(tmp_path / "model.crf", tmp_path / "copy.crf").stderr
