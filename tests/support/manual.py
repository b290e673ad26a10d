"""python -m tests.support.manual [--all] PAGE: runs a page's code blocks in order, beside the files that they name.

With --all, it also runs those that are marked as needing a network, a GPU or a corpus.
"""

import gzip
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stdout, suppress
from pathlib import Path
from unittest import SkipTest

from sybil import Sybil
from sybil.evaluators.python import PythonEvaluator
from sybil.parsers.markdown import CodeBlockParser, SkipParser

import fastcrf
from tests.support.fuzz.files import CRFPP, samples
from tests.support.paths import ROOT

NUMBER = re.compile(r"[-+]?\d+\.(\d+)")


def write_files(folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    X, y = fastcrf.read_conll(ROOT / "examples" / "trips-test.conll")

    def text(row):
        sentences = (enumerate(zip(*pair, strict=True), 1) for pair in zip(X, y, strict=True))
        return "".join(
            "".join(row.format(k, w, label) for k, ((w,), label) in each) + "\n" for each in sentences
        ).encode()

    conllu = text("{0}\t{1}\t{1}\t{2}\t{2}\t_\t0\troot\t_\t_\n")
    for names, data in {
        "train.txt dev.txt test.txt data.txt": text("{1} {2}\n"),
        "letters/first.txt": b"Dear all,\nI fly to Graz.\n",
        "unlabelled.txt": text("{1}\n"),
        "train.conllu ewt/en_ewt-ud-train.conllu ewt/en_ewt-ud-test.conllu": conllu,
        "train.conllu.gz": gzip.compress(conllu),
        "features.txt": b'word[0]\nmember(word[0], "towns")\n',
        "towns.txt": X[0][-2][0].encode(),
        "template": b"U00:%x[0,0]\nB\n",
        "model.txt": CRFPP,
        "model.crfsuite": samples()["crfsuite"],
        "model.uai": b"MARKOV 2 2 2 1 2 0 1 4 3 1 1 3",
        "model.uai.evid": b"1 0 1",
    }.items():
        for name in names.split():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(data)


def run_python(example):
    with redirect_stdout(io.StringIO()) as printed:
        PythonEvaluator()(example)
    example.namespace["__printed__"] = printed.getvalue()


def run_shell(example):
    """`fastcrf` is this interpreter's."""
    command = f'fastcrf() {{ "{sys.executable}" -m fastcrf "$@"; }}\n{example.parsed}'
    subprocess.run(["bash", "-eo", "pipefail", "-c", command], check=True)


def is_alike(shown, printed):
    """A number may be off by two in its last digit, or by 0.01, since backends round differently."""
    pairs = zip(NUMBER.finditer(shown), NUMBER.finditer(printed), strict=True)
    return NUMBER.sub("#", shown).split() == NUMBER.sub("#", printed).split() and all(
        abs(float(one[0]) - float(other[0])) <= max(2.01 * 10 ** -len(one[1]), 0.01) for one, other in pairs
    )


def check_output(example):
    printed = example.namespace["__printed__"]
    return None if is_alike(example.parsed, printed) else f"the block before it printed:\n{printed}"


def run(page, skips):
    evaluators = {"python": run_python, "sh": run_shell, "output": check_output}
    parsers = [CodeBlockParser(language, evaluate) for language, evaluate in evaluators.items()]
    document = Sybil(parsers + [SkipParser()] * skips).parse(page)
    document.namespace["__name__"] = "__main__"
    os.environ["MPLBACKEND"] = "agg"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_files(Path(folder))
        for example in document.examples():
            with suppress(SkipTest):
                example.evaluate()


if __name__ == "__main__":
    run(Path(sys.argv[-1]).resolve(), skips="--all" not in sys.argv)
