import numpy as np
import pytest
import torch

from tests.support.backends import backends, backends_of
from tests.support.layers import Case
from tests.support.torch_engines import use


def pytest_generate_tests(metafunc):
    if "engine" in metafunc.fixturenames:
        names = backends_of(metafunc) or backends(metafunc.config)[:1]
        cases = [("kernels", name) for name in names]
        cases += [("tensors", names[0]), pytest.param("triton", names[0], marks=pytest.mark.slow)]
        metafunc.parametrize(("engine", "backend"), cases, indirect=True)


@pytest.fixture
def engine(request, monkeypatch):
    use(request.param, monkeypatch)
    torch.manual_seed(0)
    with np.errstate(divide="ignore", invalid="ignore"):  # the interpreter computes in NumPy
        yield request.param


@pytest.fixture(params=[(dtype, each) for dtype in (torch.float32, torch.float64) for each in (False, True)], ids=str)
def case(request, engine):
    return Case(*request.param)
