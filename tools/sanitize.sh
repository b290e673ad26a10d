#!/usr/bin/env bash
# Runs the tests under AddressSanitizer and UndefinedBehaviorSanitizer, in a copy of the tree. It needs Linux, GCC, and
# the environment that tests/run.sh makes, or another that is active. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
[[ -d .venv && -z ${VIRTUAL_ENV:-} ]] && PATH=$PWD/.venv/bin:$PATH
[[ -d ${FASTCRF_DATA:-} ]] && FASTCRF_DATA=$(realpath "$FASTCRF_DATA")
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$copy"
cd "$copy"

# Python's own flags include -fwrapv, which would hide signed overflow.
flags="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer -fno-wrapv"
sed -i 's/"-O3", "-g0"/"-O1", "-g1"/' setup.py
grep -q '"-O1", "-g1"' setup.py  # fails if its flags are no longer spelled that way
CC=gcc CFLAGS=$flags LDFLAGS=$flags FASTCRF_REQUIRE_EXTENSION=1 python setup.py --quiet build_ext --inplace

# Python does not free everything at exit, so leaks are the benchmarks' job. malloc lets ASan see each Python object.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 PYTHONMALLOC=malloc
export PYTHONPATH=$copy OMP_NUM_THREADS=1
runtime="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
LD_PRELOAD=$runtime python -m pytest --all --compiled --capture sys --numprocesses auto --dist worksteal -p no:benchmark "$@"
