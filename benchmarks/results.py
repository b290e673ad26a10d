"""results.json: the rows of each measurement, with the machine and the commit that they came from."""

import json
import os
import platform
import re
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import fastcrf

PATH = Path(__file__).with_name("results.json")
PRODUCT = ("fastcrf", "csrc")
PACKAGES = "numpy python-crfsuite sklearn-crfsuite spacy torch pytorch-crf transformers pydensecrf2 PyMaxflow"


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=PATH.parents[1], capture_output=True, text=True, check=True).stdout


def _processor() -> str:
    with suppress(OSError):
        text = Path("/proc/cpuinfo").read_text()
        fields = [re.search(rf"^{name}\s*: (.*)", text, re.MULTILINE) for name in ("model name", "cpu family", "model")]
        if all(fields):
            return "{} (family {}, model {})".format(*(field[1] for field in fields))
    return platform.processor() or platform.machine()


def _machine() -> dict[str, Any]:
    packages = {}
    for name in PACKAGES.split():
        with suppress(PackageNotFoundError):
            packages[name] = version(name)
    return {
        "processor": _processor(),
        "cores": os.cpu_count(),
        "backend": fastcrf.backend(),
        "system": platform.system(),
        "python": platform.python_version(),
        "packages": packages,
    }


def read() -> dict[str, Any]:
    return json.loads(PATH.read_text(encoding="utf-8"))


def write(results: dict[str, Any]) -> None:
    PATH.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def commit() -> str:
    """The last that changed the library."""
    if _git("status", "--porcelain", *PRODUCT):
        raise SystemExit("commit your changes to the library first, so that the results can name their code")
    return _git("log", "-1", "--format=%h", *PRODUCT).strip()


def resume() -> dict[str, Any]:
    """The file's results, if they are of this machine. Otherwise it begins afresh."""
    commit()
    if PATH.exists() and read()["machine"] == _machine():
        return read()
    return {"machine": _machine(), "commits": {}, "measurements": {}}
