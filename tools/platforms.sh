#!/usr/bin/env bash
# Compiles the C with warnings as errors, and runs the kernels on emulated processors. It needs x86-64 Debian with:
#   dpkg --add-architecture arm64 && apt-get update
#   apt-get install clang gcc-aarch64-linux-gnu mingw-w64 qemu-user libpython3-dev:arm64 libstdc++6:arm64
# and the environment that tests/run.sh makes, or another that is active. Name steps to run only those.
set -euo pipefail
cd "$(dirname "$0")/.."
[[ -d .venv && -z ${VIRTUAL_ENV:-} ]] && PATH=$PWD/.venv/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mapfile -t sources < <(find "$PWD/csrc" -name '*.c')

warnings() {
    local flags=(-std=c11 -O3 -Wall -Wextra -Wpedantic -Wshadow -Wvla -Werror)
    for compiler in gcc clang x86_64-w64-mingw32-gcc aarch64-linux-gnu-gcc; do
        echo "$compiler"
        (cd "$work" && "$compiler" "${flags[@]}" -c "${sources[@]}")
    done
}

dispatch() {
    local program="import fastcrf
X, y = fastcrf.read_conll('examples/trips-train.conll')
assert fastcrf.CRF().fit(X, y).score(X, y) > 0.99
print(fastcrf.backend())"
    local -x OPENBLAS_CORETYPE=Nehalem  # or NumPy may take kernels that the emulated processor lacks
    for pair in Nehalem:portable SandyBridge:portable Haswell,-xsave:portable Haswell:avx2; do
        found=$(qemu-x86_64 -cpu "${pair%:*}" "$(command -v python)" -c "$program" 2> >(grep -v "TCG doesn't" >&2))
        echo "${pair%:*}: $found"
        [[ $found == "${pair#*:}" ]]
    done
}

neon() {
    local library version
    library=$(ls /usr/lib/aarch64-linux-gnu/libpython3.*.so)
    version=$(basename "$library" .so | cut -c10-)
    local cross=aarch64-linux-gnu headers=("-I/usr/include/python$version" -idirafter /usr/include)
    git ls-files -z | xargs -0 cp --parents -t "$work"
    # setup.py builds every module as it would here, but with the other compiler and the other Python's headers.
    (cd "$work" && CC=$cross-gcc LDSHARED="$cross-gcc -shared" AR=$cross-ar CFLAGS="${headers[*]}" \
        SETUPTOOLS_EXT_SUFFIX=.so FASTCRF_REQUIRE_EXTENSION=1 python setup.py --quiet build_ext --inplace)
    printf '#include <Python.h>\nint main(int n, char **words) { return Py_BytesMain(n, words); }\n' |
        "$cross-gcc" "${headers[@]}" -x c - -x none "$library" -o "$work/python"
    pip install --quiet --no-compile --target "$work/packages" --python-version "$version" --only-binary :all: \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 numpy pytest regex safetensors scikit-learn tqdm
    (cd "$work" && PYTHONHOME=/usr PYTHONPATH=packages FASTCRF_BACKEND=neon qemu-aarch64 -cpu cortex-a72 ./python \
        -m pytest -q --all tests/kernels/test_{anchors,image_kernels,likelihood,tokens,vector_kernels}.py tests/chain \
        tests/graph/test_factor_graph.py tests/model/test_{compiled_tagger,one_call}.py)
}

[[ $# -gt 0 ]] || set -- warnings dispatch neon
for step in "$@"; do "$step"; done
