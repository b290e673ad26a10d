"""The layer on CUDA, against float64 on the CPU. Without a GPU the CPU stands in, so that these checks still run."""

import copy
from contextlib import contextmanager

import pytest
import torch
from torch.testing import assert_close

from fastcrf.torch import CRF, _engines
from tests.support.layers import gradients

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_cuda = pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")


@pytest.fixture(params=[True, False][: 1 + (DEVICE == "cuda")], ids=lambda is_fused: "fused" if is_fused else "plain")
def is_fused(request, monkeypatch):
    monkeypatch.setattr(_engines, "USE_TRITON", request.param)
    torch.manual_seed(0)
    return request.param


def problem(n_kinds, n_rows, n_tokens, scale=1.0, **options):
    """A constrained layer and a masked batch, on the device."""
    labels = ["O", *(f"{prefix}-{kind}" for kind in range(n_kinds) for prefix in "BI")]
    layer, mask = CRF.from_labels(labels, **options), torch.rand(n_rows, n_tokens) < 0.8
    tags = layer.sample(torch.zeros(n_rows, n_tokens, len(labels)), mask)[0]
    emissions = scale * torch.randn(n_rows, n_tokens, len(labels))
    return layer.to(DEVICE), emissions.to(DEVICE).requires_grad_(), tags.to(DEVICE), mask.to(DEVICE)


def results(layer, emissions, tags, mask):
    value = layer(emissions, tags, mask, "token_mean")
    with torch.no_grad():
        best = layer(emissions, layer.viterbi(emissions, mask), mask, "token_mean")
        return value, gradients(value, emissions, layer), layer.marginals(emissions, mask), best


@pytest.mark.parametrize("precision", [None, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("shape", [(4, 5, 30, 1), (18, 3, 40, 300), (63, 2, 9, 1), (255, 2, 5, 1), (1, 1, 100_000, 1)])
def test_against_float64(shape, precision, is_fused):
    layer, emissions, tags, mask = problem(*shape)
    emissions = emissions.detach().to(precision).requires_grad_()
    with torch.autocast(DEVICE, precision, enabled=precision is not None):
        found = results(layer, emissions, tags, mask)
    wide = emissions.detach().cpu().double().requires_grad_()
    expected = results(copy.deepcopy(layer).cpu().double(), wide, tags.cpu(), mask.cpu())
    assert_close(found, expected, check_device=False, check_dtype=False, rtol=1e-2 if precision else 1e-4, atol=1e-4)


@contextmanager
def never_waiting():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@needs_cuda
@pytest.mark.filterwarnings("ignore")  # torch's compiler and its debug mode warn of themselves
def test_a_step_never_waits_and_can_be_compiled_and_captured(is_fused):
    layer, emissions, tags, mask = problem(4, 5, 12, validate=False)

    def step(forward=layer):
        return gradients(forward(emissions, tags, mask, "token_mean"), emissions, layer)

    with torch.cuda.stream(torch.cuda.Stream()):  # a capture needs its warm-up on another stream
        expected = step()
    torch.cuda.synchronize()
    with never_waiting():
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    graph.replay()
    assert_close(captured, expected)
    assert_close(step(torch.compile(layer, fullgraph=True)), expected)
