#!/usr/bin/env bash
# Builds a Windows wheel through setup.py, and tests it under Wine. Arguments go to pytest, in the place of the usual tests.
# It needs x86-64 Debian with micromamba, the environment that tests/run.sh makes, and:
#   apt-get install --no-install-recommends wine64 wine gcc-mingw-w64-x86-64-win32 clang-19 lld-19 llvm-19
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/cross.sh
home=$work/windows
python_home=$home/python

fetch_python win-64 "$python_home"
rm -rf "${python_home:?}/lib"  # Windows would take it for Lib
rm -f "$python_home/DLLs/_wmi.pyd"  # Wine 8 crashes in it
fetch_packages "$python_home/Lib/site-packages" win_amd64

# MSVC is not free to use, so Clang stands in for it. MinGW's headers are read first, and all code after them takes the
# branches that MSVC would.
[[ -f $home/as_msvc.h ]] || cat > "$home/as_msvc.h" <<'C'
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <float.h>
#include <immintrin.h>
#include <intrin.h>
#include <stdatomic.h>
#define __INTRIN_H /* or Clang would now declare its own too */
#undef __forceinline
#define _MSC_VER 1930
C
compiler="clang-19 --target=x86_64-w64-mingw32"
CC=$compiler AR=llvm-ar-19 \
    CFLAGS="-D_UCRT -D__MSVCRT_VERSION__=0xE00 -DMS_WIN64 -DNDEBUG -I$python_home/include -fms-extensions -mxsave -include $home/as_msvc.h" \
    LDSHARED="$compiler -fuse-ld=lld -shared -s -static-libgcc -L$(dirname "$(x86_64-w64-mingw32-gcc -print-libgcc-file-name)") $python_home/libs/python${version/./}.lib -lucrt" \
    build_wheel "$home" win_amd64 ".cp${version/./}-win_amd64.pyd"

export WINEPREFIX=$home/wine WINEARCH=win64 WINEDEBUG=-all LC_ALL=C.UTF-8
export WINEPATH="Z:$python_home;Z:$python_home/Library/bin"
export WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=;ucrtbase=n,b'  # no installers, no debugger, and Python's own C library
mkdir -p "$WINEPREFIX"
# Wine's services outlive the command that starts them, and would keep its pipes open.
unheard() { "$@" < /dev/null &> /dev/null; }
unheard wineserver --persistent
trap 'wineserver --kill; [[ -n ${WORK:-} ]] || rm -rf "$work"' EXIT
unheard wine wineboot --init
unheard wine winecfg -v win10
# safetensors asks Windows 10 for random bytes, through a library that Wine 8 lacks.
x86_64-w64-mingw32-gcc -shared -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" -x c - -lbcrypt <<'C'
#include <windows.h>
#include <bcrypt.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T count) {
    return !BCryptGenRandom(NULL, bytes, (ULONG)count, BCRYPT_USE_SYSTEM_PREFERRED_RNG);
}
C

# Under Wine, Python cannot take a file of the host's for its standard streams.
windows_python() { wine "$python_home/python.exe" "$@" < /dev/null 2>&1 | cat; }
enter_tests "$home"
windows_python -m pip install --quiet --no-index --no-deps --no-compile --force-reinstall "$home"/dist/*.whl
windows_python -m fastcrf --version
run_tests() { windows_python -m pytest -q --compiled --numprocesses 2 --dist worksteal -p no:cacheprovider "$@"; }
if [[ $# -gt 0 ]]; then run_tests "$@"; else run_tests --core; fi
