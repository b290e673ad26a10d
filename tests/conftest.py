"""A test runs once, on the fastest backend, unless a marker in pyproject.toml asks for more.

FASTCRF_BACKEND leaves only the backend that it names. Tests that are marked `slow` run with --all.
"""

import os
from pathlib import Path

import pytest

from fastcrf import _kernels
from tests.support.backends import FORCED, backends, backends_of

pytest.register_assert_rewrite("tests.support.chains")

# These and the commands' tests are quick, and need no package but pytest.
CORE = """anchors backends chain column_files compiled_tagger estimator extraction
factor_graph fuzz graph_files image_kernels large_corpora likelihood limits model_files objective one_call prefixes
serving sharing sheets table_layout templates tokenizer tokens uai vector_kernels"""


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that are marked slow")
    parser.addoption("--compiled", action="store_true", help="leave out the reference backend")
    parser.addoption("--core", action="store_true", help="run only the files that test an installed wheel, whole")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("core") and collection_path.name == "torch":  # whose conftest.py imports torch
        return True
    if config.getoption("core") and collection_path.name.startswith("test_") and collection_path.parent.name != "cli":
        return collection_path.stem.removeprefix("test_") not in CORE.split()
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("all") or config.getoption("core"):
        return
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
    items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("compiled") and FORCED == "reference":
        pytest.skip("needs a compiled backend")


def pytest_configure(config):
    names = backends(config)
    if not names or (names == ["reference"] and not FORCED):
        raise pytest.UsageError("the compiled extension is missing: run `pip install -e .`")


def pytest_report_header(config):
    return f"fastcrf backends: {', '.join(backends(config))}"


def pytest_generate_tests(metafunc):
    # tests/torch/conftest.py pairs the backends with its engines.
    if "engine" not in metafunc.fixturenames and (names := backends_of(metafunc)):
        metafunc.parametrize("backend", names, indirect=True)


@pytest.fixture(autouse=True)
def backend(request, monkeypatch):
    name = getattr(request, "param", None) or backends(request.config)[0]
    monkeypatch.setenv("FASTCRF_BACKEND", name)  # for child processes
    with _kernels.use(name):
        yield name


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("FASTCRF_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FASTCRF_DATA names no folder")
    return Path(folder).resolve()


@pytest.fixture
def write(tmp_path):
    """Saves text or bytes exactly as given, and returns the path."""

    def path_of(text, name="data.txt"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return path_of
