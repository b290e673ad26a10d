name: wheels

on:
  release:
    types: [published]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - name: The release's tag is the package's version
        if: github.event_name == 'release'
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist/*.tar.gz

  wheels:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, build: "*-manylinux_x86_64" }
          - { os: ubuntu-latest, build: "*-musllinux_x86_64" }
          - { os: ubuntu-24.04-arm, build: "*-manylinux_aarch64" }
          - { os: ubuntu-24.04-arm, build: "*-musllinux_aarch64" }
          - { os: macos-15-intel, build: "*-macosx_x86_64" }
          - { os: macos-latest, build: "*-macosx_arm64" }
          - { os: windows-latest, build: "*-win_amd64" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 240
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: sdist
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "cibuildwheel==4.4.0"
      - run: cibuildwheel --output-dir wheelhouse fastcrf-*.tar.gz
        shell: bash
        env:
          CIBW_BUILD: ${{ matrix.build }}
      - uses: actions/upload-artifact@v7
        with:
          name: wheels-${{ strategy.job-index }}
          path: wheelhouse/*.whl

  publish:
    if: github.event_name == 'release'
    needs: [sdist, wheels]
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write # for trusted publishing, which needs no stored secret
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
