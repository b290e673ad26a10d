"""Model files of graphs."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcrf
from fastcrf._loading import from_bytes
from fastcrf._model.formats import container
from fastcrf.graph import Factors, Graph, GraphCRF
from tests.support.graphs import labelled_graphs
from tests.support.models import corruptions
from tests.support.paths import SAMPLES

SAMPLE = SAMPLES / "graph-format-1.crf"
GRAPH = Graph(
    [[1, 0, 2], [0, 1, -1], [0.5, 0.5, 0]],
    {
        "pair": Factors([[0, 1]], [[1, -2]]),
        "triple": Factors([[2, 0, 1]]),
        "like": Factors([[1, 2]], [[3]], potts=True),
    },
)


def described(model):
    weights = {name: each.tolist() for name, each in model.factor_weights.items()}
    return [list(model.labels), model.node_weights.tolist(), weights, model._method, list(model._schedule)]


def test_a_saved_model_is_the_same_model(tmp_path):
    model = GraphCRF(c2=1, loss="pseudo-likelihood", inference="bp", bp_damping=0.1).fit(*labelled_graphs(0)).model_
    model.save(tmp_path / "model.crf")
    assert described(fastcrf.load(tmp_path / "model.crf")) == described(model)


@pytest.mark.both_sides
def test_the_released_format_opens_whole():
    """The sample and its JSON are never regenerated."""
    model, record = fastcrf.load(SAMPLE), json.loads(SAMPLE.with_suffix(".json").read_text())
    assert described(model) == record["described"]
    assert_allclose(model.predict_marginals([GRAPH])[0], record["marginals"], atol=1e-4)


def test_wrong_contents_are_refused_or_harmless():
    (fields, arrays), random = container.unpack(SAMPLE.read_bytes()), np.random.default_rng(0)
    corrupt = list(corruptions((fields, arrays), random))
    corrupt += [(fields | {"bp": bp}, arrays) for bp, _ in corruptions((fields["bp"], {}), random)]
    for name, kind in fields["factors"].items():
        kinds = (fields["factors"] | {name: each} for each, _ in corruptions((kind, {}), random))
        corrupt += [(fields | {"factors": each}, arrays) for each in kinds]
    n_refused = 0
    for contents in corrupt:
        try:
            best = from_bytes(container.pack(container.Contents(*contents)), "it").factor_graph(GRAPH).decode()
        except ValueError:
            n_refused += 1
        else:
            assert np.isfinite(best.score)
    assert n_refused > 200


def test_loading_imports_nothing_heavy():
    program = """
import sys, fastcrf
assert fastcrf.load(sys.argv[1]).predict([fastcrf.graph.Graph([[1, 2, 3]])])[0].shape == (1,)
assert not {"sklearn", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, SAMPLE], check=True)


def test_the_command_line_says_that_it_is_no_tagger():
    done = subprocess.run([sys.executable, "-m", "fastcrf", "inspect", SAMPLE], capture_output=True, text=True)
    assert done.returncode and "a model of graphs" in done.stderr and "Traceback" not in done.stderr
