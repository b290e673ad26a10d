"""UAI files, and the competition's published answers."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcrf.graph import read_evidence, read_uai

MODEL = "BAYES\n2\n2 3\n3\n1 0\n2 0 1\n0\n\n2\n0.25 0.75\n\n6\n0.5 0.5 0\n0.1 0.2 0.7\n\n1\n2.0\n"
LOG10_Z = {
    "CSP_12": 16.453572,
    "Grids_11": 169.408361,
    "Grids_12": 303.085957,
    "Promedus_24": -5.861811,
    "Promedus_30": -22.100515,
    "Segmentation_11": -23.996092,
    "ObjectDetection_74": None,
}


@pytest.mark.parametrize("name", LOG10_Z)
@pytest.mark.slow
def test_the_published_marginals(name, corpora):
    path = corpora / "uai" / f"{name}.uai"
    result = read_uai(path).infer(read_evidence(f"{path}.evid"), method="exact")
    ours = np.concatenate([[len(marginal), *marginal] for marginal in result.marginals])
    assert_allclose(ours, np.array(path.with_suffix(".uai.MAR").read_text().split()[2:], float), rtol=0, atol=1e-5)
    assert LOG10_Z[name] in (None, pytest.approx(result.log_partition / np.log(10), abs=1e-6))


@pytest.mark.parametrize(
    "text",
    [
        MODEL,
        "\ufeff" + MODEL.replace("\n", "\r\n"),
        "\t".join(MODEL.split()),
        MODEL.replace("0.1", "1E-01"),
        "# 1\n" + MODEL.replace("2 0 1", "2 0 1  # a comment"),
    ],
)
def test_the_last_variable_changes_fastest(text, tmp_path):
    (path := tmp_path / "model.uai").write_bytes(text.encode())
    result = read_uai(path).infer({1: 0})
    assert_allclose(result.marginals[0], [0.125 / 0.2, 0.075 / 0.2])
    assert result.log_partition == pytest.approx(np.log(2 * 0.2))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (MODEL, "", "line 1: the file ends before MARKOV or BAYES"),
        ("BAYES", "MAR", "line 1: a UAI model is UTF-8 text that begins with MARKOV or BAYES, not 'MAR'"),
        ("2 3", "2 0", "line 3: variable 1's states must be an integer from 1"),
        ("2 3", "268435456 3", "line 3: the variables have more than"),
        ("2 0 1", "2 0 2", "line 6: a variable of factor 1 must be an integer from 0 to 1, not '2'"),
        ("2 0 1", "2 1 1", "line 6: factor 1 lists a variable twice"),
        ("\n6", "\n5", "line 12: the size of factor 1's table must be 6, not '5'"),
        ("\n6", "\n" + "9" * 5000, "line 12: the size of factor 1's table must be 6"),
        ("0.2 0.7", "0,2 0.7", "line 14: an entry of factor 1 must be a finite number"),
        ("0.2 0.7", "nan 0.7", "line 14: an entry of factor 1"),
        ("0.2 0.7", "-0.2 0.7", "(not a log), not '-0.2'"),
        ("2.0\n", "", "line 16: the file ends before an entry of factor 2"),
        ("2.0\n", "0", "line 17: factor 2 is the constant 0"),
        ("2.0\n", "2.0\n\n7", "line 19: '7' follows all"),
    ],
    ids=lambda text: text[:20],
)
def test_a_malformed_model_is_located(old, new, message, tmp_path):
    (path := tmp_path / "model.uai").write_text(MODEL.replace(old, new))
    with pytest.raises(ValueError, match=r"model\.uai.*" + re.escape(message)):
        read_uai(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"2 0 1\n0 0", "line 2: variable 0 is observed twice"),
        (b"2 0 1", "ends before a variable"),
        (b"1 0 1 3 1 0 0", "follows all"),
        (b"2\n1 0 1\n2 0 0 1 1", "has 2 samples"),
        ("1 0 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_malformed_evidence(data, message, tmp_path):
    (path := tmp_path / "model.evid").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        read_evidence(path)


@pytest.mark.parametrize("text", ["2 0 1 3 0", "1\n2 0 1 3 0\n", "2 # observed\n0 1\n3 0"])
def test_evidence_may_begin_with_a_count_of_samples(text, tmp_path):
    (path := tmp_path / "model.evid").write_text(text)
    assert read_evidence(path) == {0: 1, 3: 0}
