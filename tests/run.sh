#!/usr/bin/env bash
# Installs fastcrf into .venv, lints it, builds the manual, and tests every backend that this machine can run.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
python3 -m venv .venv
source .venv/bin/activate
unset PYTHONDONTWRITEBYTECODE  # bytecode is compiled on first import, which skips most of torch
pip install --quiet --no-compile --editable ".[dev]"

ruff check .
ruff format --check .
mypy
lint-imports --no-cache
mkdocs build --strict
OMP_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist worksteal -p no:benchmark "$@"
