"""Each release's pickles load, and give the numbers that they gave in that release."""

import io
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcrf
from fastcrf._model.formats import container
from fastcrf._stored.names import MOVED, UNLISTED
from tests.support.paths import RELEASES, ROOT
from tools.record_release import LABELS, MODULES, WORDS, make_samples, observe

pytestmark = pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.0.0", reason="they hold arrays of NumPy 2")
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def load(release):
    return pickle.loads((release / "samples.pickle").read_bytes())


def observe_all(samples):
    return {name: observe(name, sample) for name, sample in samples.items()}


def assert_as_recorded(found, release):
    recorded = json.loads((release / "samples.json").read_text(encoding="utf-8"))
    assert found.keys() == recorded.keys()
    for name, numbers in recorded.items():
        assert len(found[name]) == len(numbers), name
        assert_allclose(found[name], numbers, rtol=0, atol=1e-5, err_msg=name)


@pytest.mark.both_sides
@each_release
def test_they_load(release):
    assert_as_recorded(observe_all(load(release)), release)


@each_release
def test_they_can_be_pickled_again(release):
    assert_as_recorded(observe_all(pickle.loads(pickle.dumps(load(release)))), release)


@each_release
def test_they_load_before_anything_has_imported_fastcrf(release):
    program = """
import json, pathlib, pickle, sys
assert "fastcrf" not in sys.modules
samples = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
from tools.record_release import observe
print(json.dumps({name: observe(name, sample) for name, sample in samples.items()}))
"""
    command = [sys.executable, "-c", program, release / "samples.pickle"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert_as_recorded(json.loads(done.stdout), release)


def test_the_stand_ins_and_results_of_a_release_load(tmp_path):
    samples = pickle.loads((ROOT / "tests/samples/releases/455e211/others.pickle").read_bytes())
    assert samples["tagger"].marginal("NAME", 0) == pytest.approx(samples["marginal"], abs=1e-6)
    assert samples["inference"].log_partition == pytest.approx(np.log(4))
    samples["trainer"].append([{"w": "hello"}], ["GREETING"])
    samples["trainer"].train(tmp_path / "model")
    model = fastcrf.load(tmp_path / "model")
    assert model.labels == ("NAME", "VERB", "GREETING")
    assert {name for name, _ in model.state_weights()} == {"w:Ana", "n", "w:sings", "w:hello"}


@pytest.mark.parametrize("name", ["455e211", "0.2.0"])
def test_a_fit_resumes_from_the_checkpoint_of_a_release(name, tmp_path):
    checkpoint = shutil.copy(ROOT / "tests/samples/releases" / name / "checkpoint.crf", tmp_path)
    vectors = fastcrf.Vectors(["Ana", "Bo", "met"], [[2, 0], [2, 0.5], [0, 2]])
    features = fastcrf.Templates(["word[0]", 'vector(word[0], "v")'], vectors={"v": vectors})
    saved = container.unpack(Path(checkpoint).read_bytes()).fields["checkpoint"]["history"]
    resumed, cold = (fastcrf.CRF(features, checkpoint=path).fit(WORDS, LABELS) for path in (checkpoint, None))
    assert saved and resumed.history_[: len(saved)] == saved
    assert resumed.history_[-1]["objective"] == pytest.approx(cold.history_[-1]["objective"], rel=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_new_pickle_names_no_module_that_may_move():
    named = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    samples = make_samples()
    del samples["named, stand-in"]  # which has its original's modules
    graph = samples["factor graph"]
    with pytest.raises(fastcrf.InputError) as raised:
        fastcrf.CRF(scheme="BIO").fit([["Ana"]], [["S-PER"]])
    Watcher(io.BytesIO(pickle.dumps([samples, graph.infer(), graph.decode(), raised.value]))).load()
    assert {module for module in named if module.startswith("fastcrf")} - set(MODULES) == {"fastcrf._stored"}


def test_every_name_that_pickles_may_have_is_found():
    for module, names in (MOVED | {"_stored": UNLISTED}).items():
        assert all(callable(pickle.loads(f"cfastcrf.{module}\n{name}\n.".encode())) for name in names)
    assert {getattr(fastcrf._stored, name).__module__ for name in UNLISTED} == {"fastcrf._stored"}


@pytest.mark.parametrize(
    "sample",
    [fastcrf.CRF(), fastcrf.Tokenizer(), fastcrf.Templates(["word[0]"])],
    ids=["CRF", "Tokenizer", "Templates"],
)
def test_a_state_from_a_newer_release_is_refused(sample, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(type(sample), "_STATE_VERSION", 1000)
        newer = pickle.dumps(sample)
    with pytest.raises(ValueError, match="pickled by a newer fastcrf: upgrade"):
        pickle.loads(newer)


class TaggingCRF(fastcrf.CRF):
    def __getstate__(self):
        return {name: value for name, value in super().__getstate__().items() if name != "connection"}


def test_a_subclass_pickles_as_itself_and_may_change_the_state():
    crf = TaggingCRF().partial_fit([["Ana", "sings"]], [["NAME", "VERB"]], n_sequences=2)
    crf.connection = sys.stdout
    loaded = pickle.loads(pickle.dumps(crf))
    assert type(loaded) is TaggingCRF
    assert loaded.model_.state_weights() == crf.model_.state_weights()
