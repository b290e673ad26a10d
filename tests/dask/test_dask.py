"""Training on a cluster of worker processes on loopback, against one machine."""

import gzip
import os
import re
import signal
import subprocess
import sys
import warnings
from itertools import pairwise

import dask.bag
import numpy as np
import pytest
from distributed import Client, LocalCluster

import fastcrf
from fastcrf import CRF, Templates
from fastcrf._cli import main
from fastcrf.dask import DaskCRF, _bags, _cluster, _files, _tasks, local_cluster, predict, read_conll
from tests.support.column_files import CONLLU, NAMED_CONLLU, SHEET, SHEET_X, SHEET_Y
from tests.support.marks import slow
from tests.support.models import KINDS, MACROS, TEMPLATES, data
from tests.support.paths import EXAMPLES
from tests.support.progress import interrupt, objectives
from tests.support.synthetic import as_dicts, entities, tagged_words

TRIPS = EXAMPLES / "trips-train.conll"
EXACTLY = {"algorithm": "lbfgs", "tol": 1e-6, "c2": 1}


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster) as client:
        yield client


def bag_of(X, y, cuts):
    pairs = list(zip(X, y, strict=True))
    parts = [pairs[first:last] for first, last in pairwise([0, *cuts, len(pairs)])]
    return dask.bag.from_sequence(range(len(parts)), partition_size=1).map(lambda k: parts[k]).flatten()


def weights_of(model):
    return (
        model.state_weights() | model.edge_weights() | dict(np.ndenumerate(np.nan_to_num(model.transitions, neginf=9)))
    )


def assert_same_fit(ours, theirs):
    assert ours.converged_
    assert objectives(ours)[-1] == pytest.approx(objectives(theirs)[-1], rel=1e-4)
    assert ours.model_.labels == theirs.model_.labels
    assert weights_of(ours.model_) == pytest.approx(weights_of(theirs.model_), abs=0.01)


@pytest.mark.parametrize("kind", [KINDS[0], *slow(*KINDS[1:])])
def test_every_kind_of_input_gives_one_machine_s_model(kind, client, tmp_path):
    X, y = data(kind)
    features = {"templates": TEMPLATES, "macros": MACROS}.get(kind)
    settings = EXACTLY | {"features": features, "scheme": "BIO" if kind == "templates" else None}
    crf = DaskCRF(**settings).fit(bag_of(X, y, [0, 1, 1, 5]), client=client)
    assert_same_fit(crf, CRF(**settings).fit(X, y))
    crf.model_.save(tmp_path / "model.crf")
    assert fastcrf.load(tmp_path / "model.crf").predict(X) == crf.predict(X).tolist()


@pytest.mark.parametrize(
    "settings", [{"min_count": 3}, {"c1": 0.3}, {"all_states": True, "features": TEMPLATES, "min_count": 2}], ids=str
)
@pytest.mark.slow
def test_the_vocabulary_and_labels_are_global(settings, client, monkeypatch):
    monkeypatch.setattr(_tasks, "FAN_IN", 2)
    X, y = tagged_words(30, 4)
    X += [[], ["only", "here"], ["é|", ""], ["no", "labels"], ["lone"]]
    y += [[], ["rare", y[0][0]], [{"rare", y[0][0]}, None], [None, None], [y[0][0]]]
    crf = DaskCRF(**EXACTLY, **settings).fit(bag_of(X, y, [7, 30, 31, 32, 33, 34]))  # on the current client
    assert_same_fit(crf, CRF(**EXACTLY, **settings).fit(X, y))


@pytest.mark.slow
def test_large_values_and_late_blocks(client):
    X, y = entities(12)
    X = as_dicts(X)
    for x in X[6:]:
        for token in x:
            token |= {"size": 1000 * token["size"], "vector": np.array([token["size"], 1])}
    assert_same_fit(DaskCRF(**EXACTLY).fit(bag_of(X, y, [6, 9])), CRF(**EXACTLY).fit(X, y))


def test_a_warm_start_keeps_the_earlier_labels(client):
    (X, y), settings = tagged_words(20, 4), EXACTLY | {"warm_start": True, "features": TEMPLATES}
    ours, theirs = DaskCRF(**settings).fit(bag_of([["Old", "one"]], [["gone", "gone"]], [])), CRF(**settings)
    theirs.fit([["Old", "one"]], [["gone", "gone"]]).fit(X, y)
    assert objectives(ours.fit(bag_of(X, y, [5])))[-1] == pytest.approx(objectives(theirs)[-1], rel=1e-4)
    assert "gone" in ours.model_.labels


def test_checkpoints_move_between_a_cluster_and_one_machine(client, tmp_path):
    (X, y), settings = tagged_words(40, 5), EXACTLY | {"checkpoint": tmp_path / "progress", "min_count": 2}
    expected = CRF(**settings).fit(X, y)
    interrupt(DaskCRF(**settings), bag_of(X, y, [9]), after=2)
    interrupt(CRF(**settings), X, y, after=4)
    crf = DaskCRF(**settings).fit(bag_of(X, y, [20, 30]), validation=(X, y))
    assert_same_fit(crf, expected)
    assert ["validation_token_accuracy" in record for record in crf.history_[3:5]] == [False, True]


def test_each_partition_is_read_once_and_on_a_worker(client, tmp_path):
    def note(pairs):
        with (tmp_path / "readers").open("a") as file:
            print(os.getpid(), file=file)
        return pairs

    DaskCRF(tol=0.1).fit(read_conll(TRIPS, blocksize=3000).map_partitions(note))
    readers = list(map(int, (tmp_path / "readers").read_text().split()))
    assert len(readers) == -(-TRIPS.stat().st_size // 3000)
    assert os.getpid() not in readers


@pytest.mark.slow
def test_a_killed_worker_and_a_new_one_change_no_bit(client, monkeypatch):
    bag, crf = read_conll(TRIPS, blocksize=1500), DaskCRF(c2=1, tol=1e-3)
    expected, reduce, calls = crf.fit(bag).model_._pipeline.to_bytes(), _cluster.reduce_in_order, []

    def eventful(*arguments):
        calls.append(set(client.nthreads()))
        if len(calls) in (4, 12):  # the weights are out, and the tasks are under way
            pids = list(client.run(os.getpid).values())
            for pid in pids[: 1 if len(calls) == 4 else None]:
                os.kill(pid, signal.SIGKILL)
        if len(calls) == 7:
            client.cluster.scale(3)
            client.wait_for_workers(3)
        return reduce(*arguments)

    monkeypatch.setattr(_cluster, "reduce_in_order", eventful)
    assert crf.fit(bag).model_._pipeline.to_bytes() == expected
    assert len(set.union(*calls)) >= 5


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16"])
def test_files_split_at_sentence_breaks(newline, encoding, tmp_path):
    text = "\n# a = b\né\tX\nNew York\tY\n \t\n\n\n#\tX\n\n-DOCSTART-\tO\nb\tY\n\nlong\tX\nlong\tX\nlong\tX\n\nend\tY"
    (path := tmp_path / "data[1].txt").write_bytes(text.replace("\n", newline).encode(encoding))
    expected = list(zip(*fastcrf.read_conll(path, encoding=encoding), strict=True))
    for blocksize in (1, 2, 3, 7, 20, 1000):
        assert read_conll(path, encoding=encoding, blocksize=blocksize).compute(scheduler="sync") == expected


def test_each_worker_gets_an_equal_share_of_a_file(client, monkeypatch):
    monkeypatch.setattr(_files, "SMALLEST", 1)
    partitions = _bags.BagPartitions(client, read_conll(TRIPS))
    problem = _cluster.ClusterObjective(client, partitions, DaskCRF()._feature_settings(), None)
    assert sorted(holders[0] for holders in client.who_has(problem.shards).values()) == sorted(client.nthreads())


def test_globs_gzip_and_empty_files(tmp_path):
    (tmp_path / "a.txt").write_text("a A\n\nb B\n")
    (tmp_path / "b.txt").write_text("")
    (tmp_path / "c.txt.gz").write_bytes(gzip.compress(b"c C\n\nd D\n"))
    bag = read_conll(tmp_path / "*.txt*", label=None, columns=iter([0]), blocksize=3)
    assert bag.compute(scheduler="sync") == [[(word,)] for word in "abcd"]
    with pytest.raises(FileNotFoundError, match="no file matches"):
        read_conll(tmp_path / "*.conll")
    (tmp_path / "a.txt").write_text("a A\n")
    with pytest.raises(ValueError, match=r"a\.txt has changed"):
        bag.compute(scheduler="sync")


@pytest.mark.parametrize(
    ("row", "message"),
    [(b"short", "the first row has 2 columns"), (b"\xe9 O", "not utf-8"), (b"stray I-X", "'I-X' cannot follow 'O'")],
)
@pytest.mark.parametrize("name", ["bad.txt", "sequence 1.txt"])
def test_a_bad_row_names_its_file_and_line(name, row, message, client, tmp_path):
    good = b"a B-X\r\nb O\r\n\r\n" * 50
    (path := tmp_path / name).write_bytes(good + b"c O\n" + row + b"\n\n" + good)
    with pytest.raises(ValueError, match=f"^{re.escape(str(path))}, line 152: {message}"):
        DaskCRF(scheme="BIO").fit(read_conll(path, blocksize=400))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([["a"], ["b"], ["c", "d"]], [["A"]] * 3, "partition 1, sequence 1 has 2 tokens in X but 1"),
        ([["a"], [("b", "c")]], [["A"]] * 2, "partition 1: its tokens are text in 2 columns, but those of partition 0"),
        ([["a"], ["b"]], [["A"], [1]], "partition 1: labels must be all str or all int"),
        ([[{"v": np.ones(2)}], [{"v": np.ones(3)}]], [["A"]] * 2, "partition 1: 'v' has arrays of 3"),
        ([[], []], [[], []], "X has no tokens"),
        ([["a"], ["b"]], [[None]] * 2, "every label is None"),
    ],
)
def test_bad_bags(X, y, message, client):
    with pytest.raises(ValueError, match=message):
        DaskCRF().fit(bag_of(X, y, [1]))


def test_bad_arguments(client):
    with pytest.raises(ValueError, match="takes a Dask bag"):
        DaskCRF().fit([])
    with pytest.raises(ValueError, match="algorithm must be 'auto', 'lbfgs'"):
        DaskCRF(algorithm="sgd").fit(read_conll(TRIPS))
    with pytest.raises(ValueError, match=r"must hold \(sequence, labels\)"):
        DaskCRF().fit(dask.bag.from_sequence(["text"]))


def test_predict_keeps_the_order(client):
    X, y = fastcrf.read_conll(TRIPS)
    model = CRF(Templates(["word[0]"])).fit(X, y).model_
    labels = predict(model, read_conll(TRIPS, blocksize=700).pluck(0))
    assert labels.compute() == model.predict(X)
    assert sum(str(key).startswith("from_bytes") for key in client.who_has()) == 1  # not one for each partition


def test_predict_waits_for_a_worker_and_outlives_it():
    X, y = entities()
    model = CRF().fit(X, y).model_
    with (
        LocalCluster(n_workers=0, processes=False, dashboard_address=None, host="127.0.0.1", protocol="tcp") as cluster,
        Client(cluster) as own,
    ):
        labels = predict(model, dask.bag.from_sequence(X, npartitions=3))
        for _ in range(2):
            cluster.scale(1)
            assert labels.compute() == model.predict(X)
            cluster.scale(0)
            cluster.sync(cluster._correct_state)
            assert not own.nthreads()


def test_a_sheet_and_a_key_of_misc(write):
    sheet = read_conll(write(SHEET), sep=",", header=True, group=0, blocksize=20)
    assert sheet.compute(scheduler="synchronous") == list(zip(SHEET_X, SHEET_Y, strict=True))
    path = write(CONLLU * 3 + NAMED_CONLLU)
    pairs = read_conll(path, label="misc.name", blocksize=200).compute(scheduler="synchronous")
    assert pairs == list(zip(*fastcrf.read_conll(path, label="misc.name"), strict=True))


@pytest.mark.slow
def test_an_outlier_is_finished_in_float64_on_the_workers(client):
    y = np.random.default_rng(0).integers(2, size=(20, 4))
    X = np.dstack([y + np.random.default_rng(1).normal(size=y.shape), np.ones(y.shape)])
    X[0, 0, 0] = 9000
    crf = DaskCRF(c2=1).fit(bag_of(X, y, [7]))
    assert crf.converged_
    assert objectives(crf)[-1] == pytest.approx(objectives(CRF(c2=1).fit(X, y))[-1], rel=1e-3)


@pytest.fixture
def configured_keys(client):
    keys = client.security
    tls = {"ca-file": keys.tls_ca_file, "client.key": keys.tls_client_key, "client.cert": keys.tls_client_cert}
    with dask.config.set({f"distributed.comm.tls.{name}": value for name, value in tls.items()}):
        yield


@pytest.mark.usefixtures("configured_keys")
def test_the_command_trains_on_a_scheduler(client, tmp_path, capsys):
    options = [str(TRIPS), "--scheme", "BILOU", "--convert-labels", "--algorithm", "lbfgs", "--tol", "1e-6", "-q"]
    main(["train", *options, "-o", str(tmp_path / "far"), "--scheduler", client.scheduler.address])
    main(["train", *options, "-o", str(tmp_path / "near"), "--plain", "--checkpoint", str(tmp_path / "progress")])
    far, near = (fastcrf.load(tmp_path / name) for name in ("far", "near"))
    assert far._pipeline.trained_on == near._pipeline.trained_on
    assert weights_of(far) == pytest.approx(weights_of(near), abs=0.02)
    (tmp_path / "bad.txt").write_text("a O\n\nb O\nc I-X\n")
    with pytest.raises(SystemExit):
        main(
            [
                "train",
                str(tmp_path / "bad.txt"),
                "-o",
                str(tmp_path / "far"),
                "--scheme",
                "BIO",
                "--scheduler",
                client.scheduler.address,
            ]
        )
    assert "bad.txt, line 4: 'I-X' cannot follow" in capsys.readouterr().err


@pytest.mark.usefixtures("configured_keys")
def test_the_command_trains_on_annotations(client, tmp_path, capsys):
    path = tmp_path / "texts.jsonl"
    path.write_bytes((EXAMPLES / "trips-train.jsonl").read_bytes() + b'{"text": "a", "label": [[0, 9, "X"]]}\n')
    command = ["train", str(path), "-q", "-o", str(tmp_path / "far"), "--scheduler", client.scheduler.address]
    with pytest.raises(SystemExit):
        main(command)
    assert re.search(r"texts\.jsonl, line \d+: .*--skip-bad", capsys.readouterr().err)
    with warnings.catch_warnings(action="always"):
        main([*command, "--skip-bad"])
    assert "skipped 1 bad record" in capsys.readouterr().err
    texts, spans = fastcrf.read_annotations(EXAMPLES / "trips-test.jsonl")
    assert fastcrf.metrics.span_f1(spans, fastcrf.load(tmp_path / "far").predict_entities(texts)) > 0.85


@pytest.mark.slow
def test_without_a_client_a_cluster_starts_on_loopback():
    program = """
import sys, distributed
from fastcrf.dask import DaskCRF, read_conll

def check(pair):
    worker = distributed.get_worker()
    assert worker.address.startswith("tls://127.0.0.1:") and worker.scheduler.address.startswith("tls://127.0.0.1:")
    return pair

print(len(DaskCRF(tol=0.1, n_jobs=1).fit(read_conll(sys.argv[1]).map(check)).classes_))
"""
    done = subprocess.run([sys.executable, "-c", program, TRIPS], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{len(set().union(*fastcrf.read_conll(TRIPS)[1]))}\n", "")
