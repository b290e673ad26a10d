#!/usr/bin/env bash
# Installs fastcrf into .venv, trains on the example corpus, and tags a new sentence.
set -euo pipefail
cd "$(dirname "$0")/.."
python3 -m venv .venv
source .venv/bin/activate
echo "Building fastcrf, which takes a minute or two" >&2
pip install --quiet --editable .

set -x
fastcrf train examples/trips-train.conll -o trips.crf --scheme BIO
fastcrf eval trips.crf examples/trips-test.conll
echo "Find a train from Graz to San Marino on Friday" | fastcrf tag trips.crf --text --confidence
