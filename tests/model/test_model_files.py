"""Saving and loading models."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal

import fastcrf
from fastcrf import CRF
from fastcrf._model.formats import container
from tests.support.fuzz import outcome
from tests.support.fuzz.files import use_model
from tests.support.marks import slow
from tests.support.models import KINDS, MACROS, TEMPLATES, VECTORS, corruptions, data
from tests.support.paths import SAMPLES


def fitted(kind):
    features = {"templates": TEMPLATES, "macros": MACROS, "vectors": VECTORS}.get(kind)
    return CRF(features, scheme="BIO" if kind == "templates" else None).fit(*data(kind))


def described(model, X):
    """All that a model holds and does, as JSON."""
    return {
        "labels": list(model.labels),
        "transitions": np.nan_to_num(model.transitions, neginf=-999).tolist(),
        "weights": [[*key, weight] for key, weight in sorted((model.state_weights() | model.edge_weights()).items())],
        "predictions": model.predict(X),
    }


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.crf"
    path.write_bytes((SAMPLES / "format-2-templates.crf").read_bytes())
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_is_the_same_model(kind, tmp_path):
    model, (X, _) = fitted(kind).model_, data(kind)
    model.save(tmp_path / "first.crf")
    loaded = fastcrf.load(str(tmp_path / "first.crf"))
    assert described(loaded, X) == described(model, X)
    assert_array_equal(np.concatenate(loaded.predict_marginals(X)), np.concatenate(model.predict_marginals(X)))
    loaded.save(tmp_path / "second.crf")
    assert (tmp_path / "first.crf").read_bytes() == (tmp_path / "second.crf").read_bytes()


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("format-*.crf")), ids=lambda path: path.stem)
@pytest.mark.both_sides
def test_every_released_format_opens_whole(path):
    """Each sample's JSON was written by the release that saved it. Neither is ever regenerated."""
    model, record = fastcrf.load(path), json.loads(path.with_suffix(".json").read_text())
    X = record["X"]
    if path.stem == "format-2-attributes":  # its JSON lacks a required array, which that release counted as zeros
        with pytest.raises(fastcrf.InputError, match="key 'vector': every training token"):
            model.predict(X)
        X = [[token | {"vector": np.zeros(2)} for token in x] for x in X]
    assert described(model, X) == record["described"]
    assert_allclose(model.log_prob(X, record["described"]["predictions"]), record["log_prob"], atol=1e-4)


@pytest.mark.both_sides
def test_the_sample_of_texts_finds_what_it_found(tmp_path):
    """It has a context, an inner layer, learnt cuts, an abbreviation and a threshold."""
    record = json.loads((SAMPLES / "format-3-texts.json").read_text())
    fastcrf.load(SAMPLES / "format-3-texts.crf").save(tmp_path / "again.crf")
    expected = [[(*each[:4], pytest.approx(each[4], abs=1e-4)) for each in row] for row in record["entities"]]
    for model in map(fastcrf.load, (SAMPLES / "format-3-texts.crf", tmp_path / "again.crf")):
        assert model.predict_entities(record["texts"]) == expected
        assert_allclose(model.predict_confidence(record["texts"]), record["confidence"], atol=1e-4)


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("format-[12]-*.crf")), ids=lambda path: path.stem)
def test_an_old_model_is_the_same_when_it_is_saved_again(path, tmp_path):
    model, X = fastcrf.load(path), json.loads(path.with_suffix(".json").read_text())["X"]
    if path.stem == "format-2-attributes":
        X = [[token | {"vector": np.zeros(2)} for token in x] for x in X]
    model.save(tmp_path / "again.crf")
    again = fastcrf.load(tmp_path / "again.crf")
    assert described(again, X) == described(model, X) and again.tokenizer == model.tokenizer
    assert_array_equal(np.concatenate(again.predict_marginals(X)), np.concatenate(model.predict_marginals(X)))


def test_the_current_format_has_samples():
    assert all((SAMPLES / f"format-{container.FORMAT_VERSION}-{kind}.crf").exists() for kind in KINDS)


def test_no_cut_and_no_changed_byte_goes_unnoticed(saved):
    whole, X = saved.read_bytes(), data("templates")[0]
    expected = described(fastcrf.load(saved), X)
    for size in range(0, len(whole), 7):
        saved.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"model\.crf.*cut short"):
            fastcrf.load(saved)
    for at in range(len(whole)):
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        with suppress(ValueError):
            assert described(fastcrf.load(saved), X) == expected  # as when the header's padding changes


@pytest.mark.parametrize(
    "foreign",
    [b"word\tlabel\n", pickle.dumps({}), safetensors.numpy.save({"w": np.ones(3)}), b"\xff" * 64],
    ids=["text", "pickle", "safetensors", "huge header"],
)
def test_a_file_of_another_kind(foreign, saved):
    saved.write_bytes(foreign)
    with pytest.raises(ValueError, match="not a fastcrf model"):
        fastcrf.load(saved)


@pytest.mark.parametrize(
    "entry",
    [
        {"shape": [1 << 40], "data_offsets": [0, 4 << 40]},
        {"shape": [-1]},
        {"shape": [1.0]},
        {"shape": [1] * 100},
        {"shape": [2]},
        {"shape": [0], "data_offsets": [0, 0]},
        {"shape": [0], "data_offsets": [4, 4]},
        {"data_offsets": [0, 4, 4]},
        {"data_offsets": None},
        {"dtype": "O"},
        {"dtype": []},
    ],
    ids=str,
)
def test_a_header_that_does_not_fit_its_file(entry, saved):
    header = json.dumps({"fastcrf_format": {"dtype": "U32", "shape": [1], "data_offsets": [0, 4]} | entry}).encode()
    saved.write_bytes(len(header).to_bytes(8, "little") + header + b"\3\0\0\0")
    with pytest.raises(ValueError, match="not a fastcrf model"):
        fastcrf.load(saved)


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdin")
def test_a_model_from_a_pipe(saved):
    program = "import fastcrf; fastcrf.load('/dev/stdin').tag(['Ana'])"
    subprocess.run([sys.executable, "-c", program], input=saved.read_bytes(), check=True)


@pytest.mark.parametrize("kind", [KINDS[0], *slow(*KINDS[1:])])
@pytest.mark.both_sides
def test_wrong_contents_are_refused_or_harmless(kind, saved):
    contents, (X, _) = container.unpack((SAMPLES / f"format-2-{kind}.crf").read_bytes()), data(kind)
    n_refused = 0
    for corrupt in corruptions(contents, np.random.default_rng(0)):
        saved.write_bytes(container.pack(container.Contents(*corrupt)))
        try:
            model = fastcrf.load(saved)
            tables = model.predict_marginals(X[:2])
            described(model, X[:2])
        except ValueError:
            n_refused += 1
        else:
            assert_allclose(np.concatenate(tables).sum(axis=1), 1, atol=1e-4)
    assert n_refused > 100


@pytest.mark.parametrize("part", ["segmenting", "tokenizer", *slow("model", "inner")])
def test_wrong_contents_of_a_model_of_texts_are_refused_or_harmless(part, saved):
    fields, arrays = container.unpack((SAMPLES / "format-3-texts.crf").read_bytes())
    random = np.random.default_rng(0)
    if part == "model":
        new = {name: each for name, each in arrays.items() if name == "cue_scores" or name.startswith("inner")}
        others = {name: each for name, each in arrays.items() if name not in new}
        spoilt = [(own, others | changed) for own, changed in corruptions((fields, new), random)]
        spoilt += [(fields | {"inner": fields["inner"] * count}, arrays) for count in (2, 1000)]
    else:
        listed = part == "inner"
        changes = corruptions((fields[part][0] if listed else fields[part], {}), random)
        spoilt = [(fields | {part: [own] if listed else own}, arrays) for own, _ in changes]
    outcomes = Counter()
    for contents in spoilt:
        saved.write_bytes(container.pack(container.Contents(*contents)))
        outcomes[outcome(use_model, [saved], contents[0])] += 1
    assert outcomes["refused"] > len(spoilt) / 2


def test_a_newer_format_asks_for_an_upgrade(saved):
    arrays = safetensors.numpy.load_file(saved)
    safetensors.numpy.save_file(arrays | {"fastcrf_format": arrays["fastcrf_format"] + 1000}, saved)
    with pytest.raises(ValueError, match="upgrade fastcrf"):
        fastcrf.load(saved)


def test_saving_where_no_file_can_be(saved):
    model = fastcrf.load(saved)
    with pytest.raises(FileNotFoundError, match="missing"):
        model.save(saved.parent / "missing" / "model.crf")
    with pytest.raises(OSError, match="Not a regular file"):
        model.save(saved.parent)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links and modes")
def test_saving_keeps_a_link_and_permissions(saved):
    (link := saved.with_name("link.crf")).symlink_to(saved)
    saved.chmod(0o640)
    fastcrf.load(SAMPLES / "format-1-numeric.crf").save(link)
    assert link.is_symlink()
    assert saved.stat().st_mode & 0o777 == 0o640
    assert "numeric" in repr(fastcrf.load(saved))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits")
@pytest.mark.parametrize("reaction", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "kill"])
def test_a_failed_save_leaves_the_old_file(saved, reaction):
    """Past the limit on file size, a write fails or the process is killed."""
    before = saved.read_bytes()
    program = f"""
import resource, signal, sys, fastcrf
model = fastcrf.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.{reaction})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
model.save(sys.argv[1])
"""
    done = subprocess.run([sys.executable, "-B", "-c", program, saved], capture_output=True, text=True)
    assert saved.read_bytes() == before
    if reaction == "SIG_DFL":
        assert done.returncode < 0
    else:
        assert "OSError" in done.stderr
        assert list(saved.parent.iterdir()) == [saved]


def test_a_pickled_estimator_needs_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    monkeypatch.chdir(tmp_path)
    crf, (X, _) = fitted("templates"), data("templates")
    assert pickle.loads(pickle.dumps(crf)).predict(X).tolist() == crf.predict(X).tolist()
    assert not list(tmp_path.iterdir())


def test_a_model_outlives_its_file(saved):
    model, (X, _) = fastcrf.load(saved), data("templates")
    saved.write_bytes(b"")
    assert described(model, X) == described(fastcrf.load(SAMPLES / "format-2-templates.crf"), X)


def test_loading_and_tagging_import_nothing_heavy(saved):
    program = """
import sys, fastcrf
assert len(fastcrf.load(sys.argv[1]).predict([["Ana", "met"]] * 5000)) == 5000
assert not {"sklearn", "scipy", "torch", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, saved], check=True)


@pytest.mark.both_sides
@pytest.mark.parametrize("odd", ["\ud800", "a\udc80", "\ud83d\ude00"], ids=ascii)
def test_lone_surrogates_survive(odd, tmp_path):
    labels = [odd, "😀"]
    in_lexicon = fastcrf.Templates(['member(word[0], "odd")'], lexicons={"odd": [odd]})
    for features, x in ((None, labels), (in_lexicon, labels), (None, [{odd: 1}, {"😀": 1}])):
        model = CRF(features).fit([x, x[::-1]], [labels, labels[::-1]]).model_
        model.save(tmp_path / "model")
        loaded = fastcrf.load(tmp_path / "model")
        assert (loaded.tag(x), loaded.state_weights()) == (labels, model.state_weights())


@pytest.mark.compiled
@pytest.mark.skipif(sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""), reason="limits its memory")
def test_running_out_of_memory_while_loading_is_a_memory_error(tmp_path):
    objective = CRF().objective([["a"]] * 1200, [[label] for label in range(1200)])
    objective.to_model(np.ones(objective.size)).save(tmp_path / "model")
    program = """
import resource, sys, fastcrf
for megabytes in range(2, 200, 3):
    in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (megabytes << 20), -1))
    try:
        print(len(fastcrf.load(sys.argv[1]).labels))
        break
    except MemoryError:
        print("MemoryError")
"""
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "model"], capture_output=True, text=True, timeout=60
    )
    *failures, n_labels = done.stdout.split()
    assert (set(failures), n_labels, done.stderr) == ({"MemoryError"}, "1200", "")
