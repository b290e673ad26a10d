#!/usr/bin/env bash
# bash tools/installs.sh [--quick] PYTHON ...: builds the last commit as a release would, and installs it in every way that we
# describe, into empty environments outside the checkout. --quick tries only the wheel. It needs Linux, the model hub, and:
#   pip install auditwheel build patchelf uv
set -euo pipefail
is_quick=false
if [[ $1 == --quick ]]; then is_quick=true && shift; fi
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone --quiet "$root" clone
python -m build --quiet --sdist --outdir . clone
tar -xf fastcrf-*.tar.gz --strip-components 1 --wildcards '*/tests' '*/docs' '*/examples' '*/pyproject.toml'
sdist=$(ls fastcrf-*.tar.gz)
sed -n '/^dependencies/,/^]/s/ *"\(.*\)",/\1/p' pyproject.toml > dependencies.txt

fresh() {
    uv venv --quiet --clear --seed --python "$1" env
    if "$1" -VV | grep -q free-threading; then env/bin/pip install --quiet --pre --prefer-binary safetensors; fi
}
install() { uv pip install --quiet --python env "$@"; }
train_and_tag() {
    env/bin/fastcrf --version
    env/bin/fastcrf train examples/trips-train.jsonl -o trips.crf --quiet --tol 0.01
    echo "Find a train from Graz to Rome" | env/bin/fastcrf tag trips.crf --raw | grep '"FROM"'
}
# The first so many Python blocks of a page.
run_page() {
    awk -v last="$2" '/^```/ { inside = $0 == "```python" && ++count <= last; next } inside' "docs/$1" > page.py
    MPLBACKEND=agg env/bin/python page.py > /dev/null
}
extras() {
    for case in plot:tutorial.md:99 frames:tables.md:1 spacy:text.md:99 dask:scaling.md:2 torch:torch.md:1 \
        transformers:transformers.md:3 vectors:vectors.md:1; do
        IFS=: read -r extra page n_blocks <<< "$case"
        echo "== only the extra $extra"
        fresh "$1"
        install "$(ls repaired/*.whl)[$extra]"
        run_page "$page" "$n_blocks"
    done
    env/bin/fastcrf train examples/trips-train.conll -o trips.crf --quiet --vectors FacebookAI/roberta-base
}
core_tests() { env/bin/python -m pytest -q --compiled --core --numprocesses auto --dist worksteal | tail -n 30; }

for python in "$@"; do
    echo "== $("$python" -VV): a wheel"
    fresh "$python"
    rm -rf built repaired
    FASTCRF_REQUIRE_EXTENSION=1 env/bin/pip wheel --quiet --no-deps --no-cache-dir --wheel-dir built "$sdist"
    auditwheel repair --wheel-dir repaired built/*.whl 2>&1 | tail -n 1
    install repaired/*.whl pytest pytest-xdist
    FASTCRF_BACKEND=portable train_and_tag
    uv pip freeze --quiet --python env | paste -s
    core_tests
    echo "== for serving"
    full=$(du -smL env/lib | cut -f1)
    fresh "$python"
    install numpy safetensors
    install --no-deps repaired/*.whl
    env/bin/python -c 'import fastcrf; print(fastcrf.load("trips.crf").predict_entities(["to Rome"] * 10**5)[-1])' | grep Rome
    echo "$(du -smL env/lib | cut -f1) MB in place of $full"
    $is_quick && continue
    if [[ $python == "$1" ]]; then
        echo "== the lowest dependencies"
        fresh "$python"
        install --resolution lowest-direct --only-binary :all: --requirement dependencies.txt
        install repaired/*.whl pytest pytest-xdist
        uv pip freeze --quiet --python env | paste -s
        core_tests
        extras "$python"
    fi
    echo "== a git URL"
    fresh "$python"
    install --requirement dependencies.txt
    env/bin/pip install --quiet "git+file://$work/clone"
    FASTCRF_BACKEND=portable train_and_tag
done

$is_quick && exit
echo "== no compiler"
fresh "$1"
install --requirement dependencies.txt
if CC=missing FASTCRF_REQUIRE_EXTENSION=1 env/bin/pip wheel --quiet --no-deps --no-cache-dir "$sdist" 2> /dev/null; then
    echo "a release build fell back to Python" >&2
    exit 1
fi
CC=missing env/bin/pip install --quiet --no-cache-dir "$sdist"
train_and_tag 2> warnings.txt
grep -m 1 "extension is missing" warnings.txt
