#!/usr/bin/env bash
# Compiles the C with warnings as errors, runs it on emulated processors, and links it for macOS. Name steps to run only
# those. It needs x86-64 Debian with micromamba, the environment that tests/run.sh makes, and:
#   apt-get install clang llvm-19 gcc-aarch64-linux-gnu libstdc++6-arm64-cross gcc-mingw-w64-x86-64-win32 qemu-user
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/cross.sh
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

arm64() {
    local home=$work/arm64 cross=aarch64-linux-gnu
    CONDA_OVERRIDE_GLIBC=2.28 fetch_python linux-aarch64 "$home/python"
    local packages=$home/python/lib/python$version/site-packages
    fetch_packages "$packages" manylinux_2_28_aarch64 manylinux2014_aarch64
    CC=$cross-gcc LDSHARED="$cross-gcc -shared" AR=$cross-ar CFLAGS="-DNDEBUG -I$home/python/include/python$version" \
        build_wheel "$home" linux_aarch64 ".cpython-${version/./}-$cross.so"
    # Python takes this script for itself, so its child processes are emulated too. With any C library but the loader's
    # own, new threads hang.
    local python=$home/python/bin/emulated
    printf '#!/bin/sh\nexec qemu-aarch64 -cpu cortex-a72 -L %s -E LD_LIBRARY_PATH=%s -0 "$0" "%s" "$@"\n' \
        "/usr/$cross" "/usr/$cross/lib" "$home/python/bin/python$version" > "$python"
    chmod +x "$python"
    (
        enter_tests "$home"
        "$python" -m pip install --quiet --no-index --no-deps --no-compile --force-reinstall "$home"/dist/*.whl
        # qemu ignores a limit on memory, and itself fails when a forked child starts a thread.
        FASTCRF_BACKEND=neon "$python" -m pytest -q --compiled --core --numprocesses 2 --dist worksteal \
            -k "not test_running_out_of_memory_while_loading and not test_a_forked_child"
    )
}

macos() {
    local home=$work/macos
    CONDA_OVERRIDE_OSX=11 fetch_python osx-arm64 "$home/python"
    [[ -d $home/zig ]] || pip install --quiet --target "$home/zig" ziglang
    local zig=$home/zig/ziglang/zig
    local compiler="$zig cc -target aarch64-macos.11.0"
    CC=$compiler LDSHARED="$compiler -shared -undefined dynamic_lookup" AR="$zig ar" \
        CFLAGS="-DNDEBUG -I$home/python/include/python$version" \
        build_wheel "$home" macosx_11_0_arm64 ".cpython-${version/./}-darwin.so"
    # Any symbol may be left for Python to give, so the linker would not miss one of ours.
    find "$home/source/build" -name '*-darwin.so' -exec llvm-nm-19 --undefined-only {} + > "$home/undefined"
    grep -q _PyErr_Occurred "$home/undefined"
    if grep _fcrf_ "$home/undefined"; then return 1; fi
}

[[ $# -gt 0 ]] || set -- warnings dispatch arm64 macos
for step in "$@"; do "$step"; done
