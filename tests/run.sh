#!/usr/bin/env bash
# Installs fastcrf into .venv, lints it, builds the manual, and tests every backend that this machine can run.
# Arguments go to pytest: --all adds the slow tests.
set -euo pipefail
cd "$(dirname "$0")/.."
python3 -m venv .venv
source .venv/bin/activate
unset PYTHONDONTWRITEBYTECODE  # bytecode is compiled on first import, which skips most of torch

# The kernels compile while the other packages install.
python -c 'import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
print(*project["dependencies"], *project["optional-dependencies"]["dev"], sep="\n")' > .venv/requirements.txt
pip install --quiet --no-deps --editable . &
build=$!
pip install --quiet --no-compile --requirement .venv/requirements.txt
if [[ " $* " == *" --all "* ]]; then
    pip install --quiet --no-compile pyspark  # half a gigabyte, for one slow test
fi
wait "$build"

ruff check .
ruff format --check .

# These use one core each, so they run beside the tests.
report=$(mktemp)
trap 'rm -f "$report"' EXIT
{ mypy && lint-imports --no-cache && NO_MKDOCS_2_WARNING=1 mkdocs build --strict; } > "$report" 2>&1 &
checks=$!

status=0
OMP_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist worksteal -p no:benchmark "$@" || status=$?
wait "$checks" || status=$?
cat "$report"
exit "$status"
