#!/usr/bin/env bash
# Installs fastcrf into .venv, trains on the example corpus, and finds the entities in a new text.
set -euo pipefail
cd "$(dirname "$0")/.."
python3 -m venv .venv
source .venv/bin/activate
echo "Building fastcrf, which takes a few minutes" >&2
pip install --quiet --editable .

set -x
fastcrf train examples/trips-train.jsonl -o trips.crf
fastcrf eval trips.crf examples/trips-test.jsonl --errors 3
echo "Find a train from Graz to San Marino on Friday." | fastcrf tag trips.crf --raw
