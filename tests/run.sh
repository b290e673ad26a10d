#!/usr/bin/env bash
# Installs fastcrf into .venv, lints it, and tests every backend that this machine can run. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
python3 -m venv .venv
source .venv/bin/activate
pip install --quiet --editable ".[dev]"

ruff check .
ruff format --check .
mypy
lint-imports --no-cache
pytest "$@"
