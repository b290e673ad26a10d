"""A process that only tags imports only what that needs."""

import subprocess
import sys
from pathlib import Path

import pytest

import fastcrf

SAMPLES = Path(__file__).parent / "samples"
# Each stands for its submodules too.
HEAVY = """
    concurrent csv dataclasses decimal gzip hashlib joblib logging matplotlib numpy.random numpy.typing regex
    scipy secrets shutil sklearn string torch
""".split()  # noqa: SIM905
OUR_HEAVY = """
    _core.files _core.pool _data.annotations _data.columns.conllu _data.columns.table_layout _data.text_file _data.words
    _features.encoders.attributes _features.encoders.macros _features.encoders.matrices _features.templates.macro_syntax
    _fitting.data _kernels.contract.graph _kernels.contract.image _kernels.contract.learning _kernels.native.graph
    _kernels.native.image _kernels.native.learning _kernels.reference _labels.conversion _labels.scoring
    _model.formats.crfsuite _model.formats.foreign _model.hmm chain._queries graph metrics training
""".split()  # noqa: SIM905


def printed_by(program, *arguments):
    return subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).split()


@pytest.mark.compiled
def test_the_first_entity_needs_no_heavy_module():
    program = """
import sys, numpy
before = set(sys.modules)
import fastcrf
model = fastcrf.load(sys.argv[1])
model.extract("Ana didn\u2019t see New York.")
model.predict_entities(["Ana met Bo."])
print(*set(sys.modules) - before)
"""
    imported = printed_by(program, SAMPLES / "format-3-texts.crf")
    heavy = tuple(f"{name}." for name in HEAVY + [f"fastcrf.{name}" for name in OUR_HEAVY])
    assert "fastcrf._model.model" in imported
    assert not [name for name in imported if f"{name}.".startswith(heavy)]


@pytest.mark.parametrize("package", ["fastcrf", "fastcrf.chain"])
def test_names_that_wait_are_listed_and_found(package):
    program = f"""
import {package} as package
print(*set(package.__all__) - set(dir(package)))
from {package} import *
"""
    assert printed_by(program) == []


def test_a_name_that_is_not_there():
    assert not hasattr(fastcrf, "missing") and not hasattr(fastcrf.chain, "missing")
