"""The examples run as written, and show what they claim."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pyarrow.parquet
import pytest

from tests.support.marks import slow
from tests.support.paths import EXAMPLES
from tests.support.texts import trips, trips_model


@pytest.fixture
def run(monkeypatch, capsys):
    def output_of(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return output_of


def numbers(text):
    return [float(found) for found in re.findall(r"[-+]?\d+\.\d+", text)]


def test_entities(run):
    output = run("entities.py")
    f1, *probabilities = numbers(output)
    assert f1 > 0.85
    assert re.search(r"FROM +Munich", output)
    assert all(0 < probability <= 1 for probability in probabilities)


def test_all_three_feature_functions_earn_a_positive_weight(run):
    assert [weight > 1 for weight in numbers(run("feature_functions.py"))] == [True] * 3


def test_handwriting_gains_from_the_chain(run):
    alone, chained = numbers(run("handwriting.py"))
    assert 0.85 < alone < chained


@pytest.mark.parametrize("flags", [[], *slow(["--no-crf"])])
def test_the_bilstm_learns_and_reloads(flags, run, tmp_path):
    assert numbers(run("bilstm.py", "--folder", tmp_path, *flags))[0] > 0.7


@pytest.mark.filterwarnings("ignore:'pin_memory' argument")
def test_the_transformer_trains_and_reloads(run, tmp_path, monkeypatch):
    # Not at the top: transformers imports Triton, which must wait until tests/torch has chosen its interpreter.
    from tests.support.encoders import save_tiny_encoder

    monkeypatch.chdir(tmp_path)
    words = (EXAMPLES / "trips-train.conll").read_text(encoding="utf-8").split()
    run("subwords.py", save_tiny_encoder(tmp_path / "encoder", words))
    assert "B-FROM" in (tmp_path / "tagger" / "config.json").read_text(encoding="utf-8")


def test_segmentation_gains_from_edges(run, tmp_path):
    alone, *ious = numbers(run("segmentation.py", "--output", tmp_path / "result.png"))[-7::2]
    assert [iou > alone + 0.2 for iou in ious] == [True] * 3
    assert (tmp_path / "result.png").read_bytes().startswith(b"\x89PNG")


def test_the_skip_chain_finds_entities(run):
    assert [f1 > 0.8 for f1 in numbers(run("skip_chain.py"))] == [True] * 2


def test_parquet_gains_a_column(run, tmp_path):
    model, (texts, _) = trips_model(), trips("test")
    model.save(tmp_path / "model.crf")
    pyarrow.parquet.write_table(
        pyarrow.table({"id": range(13), "body": [*texts, None]}), tmp_path / "in", row_group_size=5
    )
    run("parquet.py", tmp_path / "model.crf", tmp_path / "in", tmp_path / "out", "body")
    table = pyarrow.parquet.read_table(tmp_path / "out").to_pydict()
    assert list(table) == ["id", "body", "entities"]
    assert table["entities"] == [*([each._asdict() for each in row] for row in model.predict_entities(texts)), None]


@pytest.mark.slow
def test_spark_gains_a_column(tmp_path):
    if not (find_spec("pyspark") and shutil.which("java")):
        pytest.skip("needs pyspark and Java")
    model, texts = trips_model(), [*trips("test")[0], "", "😀 To Graz."]
    model.save(tmp_path / "model.crf")
    table = pyarrow.table({"id": range(len(texts) + 1), "body": [*texts, None]})
    pyarrow.parquet.write_table(table, tmp_path / "in.parquet", row_group_size=5)
    options = "--master local[2] --conf spark.ui.enabled=false --conf spark.sql.execution.arrow.maxRecordsPerBatch=4"
    settings = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_SUBMIT_ARGS": f"{options} pyspark-shell",
    }
    command = [sys.executable, EXAMPLES / "spark.py", "model.crf", "in.parquet", "out", "body"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | settings, check=True)
    found = pyarrow.parquet.read_table(tmp_path / "out").sort_by("id").to_pydict()
    assert found["body"] == [*texts, None]
    assert found["entities"] == [*([each._asdict() for each in row] for row in model.predict_entities(texts)), None]
