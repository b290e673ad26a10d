# shellcheck shell=bash
# What the scripts for other platforms share. They source it, from the checkout's root.
[[ -d .venv && -z ${VIRTUAL_ENV:-} ]] && PATH=$PWD/.venv/bin:$PATH
root=$PWD
work=${WORK:-$(mktemp -d)}  # name a folder in WORK to keep the builds between runs
[[ -n ${WORK:-} ]] || trap 'rm -rf "$work"' EXIT
version=3.12  # of the other platforms' Python
mapfile -t dependencies < <(sed -n '/^dependencies/,/^]/s/ *"\(.*\)",/\1/p' pyproject.toml)

# fetch_python PLATFORM FOLDER: conda-forge's Python for that platform.
fetch_python() {
    [[ -d $2 ]] || micromamba create -q -y -p "$2" --platform "$1" -c conda-forge --override-channels "python=$version"
}

# fetch_packages FOLDER TAG ...: the dependencies and pytest, as wheels with one of those platform tags.
fetch_packages() {
    local tags=("${@:2}")
    [[ -d $1/numpy ]] || pip install --quiet --no-compile --target "$1" --python-version "$version" --only-binary :all: \
        "${tags[@]/#/--platform=}" "${dependencies[@]}" colorama pip pytest pytest-xdist
}

# build_wheel FOLDER TAG SUFFIX: FOLDER/dist gets a wheel, which setup.py builds with the tools that CC, CFLAGS, LDSHARED
# and AR name. SUFFIX ends the name of each module.
build_wheel() {
    mkdir -p "$1/source"
    (cd "$root" && git ls-files -z | xargs -0 cp --parents --preserve=timestamps -t "$1/source")
    rm -rf "$1/dist"
    SETUPTOOLS_EXT_SUFFIX=$3 FASTCRF_REQUIRE_EXTENSION=1 \
        pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$1/dist" "$1/source"
    local python=cp${version/./}
    python -m wheel tags --remove --python-tag "$python" --abi-tag "$python" --platform-tag "$2" "$1"/dist/*.whl
}

# enter_tests FOLDER: goes to a copy of the tests, which has no fastcrf of its own.
enter_tests() {
    rm -rf "$1/run" && mkdir -p "$1/run"
    cp -r "$root"/{examples,pyproject.toml,tests,tools} "$1/run"
    cd "$1/run" || exit
    unset PYTHONPATH PYTHONDONTWRITEBYTECODE
}
