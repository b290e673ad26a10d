"""The layer under torch.compile, in ONNX, and compiled for a GPU."""

import os
import subprocess
import sys

import pytest
import torch
from torch._inductor import config as inductor_config
from torch.testing import assert_close

import fastcrf
from fastcrf.torch import CRF, _operators
from tests.support.torch_engines import use

# torch's compilers and its exporter warn of their own internals.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def new_layer(batch_first=True):
    torch.manual_seed(0)
    return CRF(5, batch_first, constraints=fastcrf.allowed_transitions(["B-X", "I-X", "E-X", "S-X", "O"], "BIOES"))


def batch(*shape):
    return torch.randn(*shape, 5), torch.rand(shape) < 0.7


@pytest.mark.parametrize(("name", "compiler"), [("kernels", "inductor"), ("tensors", "aot_eager")])
@pytest.mark.slow
@inductor_config.patch({"cpp.vec_isa_ok": False})  # skips its slow probes of the processor
def test_one_graph(name, compiler, monkeypatch):
    use(name, monkeypatch)
    layer = new_layer()

    def step(emissions, tags, mask):
        with torch.no_grad():
            queries = [query(emissions, mask) for query in (layer.viterbi, layer.marginals, layer.entropy)]
        return layer(2 * emissions, tags, mask, "token_mean"), queries

    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, backend=compiler, dynamic=name == "kernels")
    for shape in [(3, 4), (2, 9)][: 1 + (name == "kernels")]:
        emissions, mask = batch(*shape)
        inputs = emissions.requires_grad_(), layer.sample(emissions, mask)[0], mask
        results = [each(*inputs) for each in (compiled, step)]
        assert_close(*results)
        assert_close(*(torch.autograd.grad(value, [emissions, *layer.parameters()]) for value, _ in results))
    with pytest.raises(RuntimeError, match="a tag is from 0 to 4"):
        compiled(emissions, torch.full_like(inputs[1], 5), mask)


def test_top_k_and_sample_in_one_graph():
    layer, inputs = new_layer(), batch(3, 4)
    compiled = torch.compile(
        lambda *given: (layer.top_k(*given, k=3), layer.sample(*given)), fullgraph=True, backend="aot_eager"
    )
    best, drawn = compiled(*inputs)
    assert_close(best, layer.top_k(*inputs, k=3))
    assert layer(inputs[0], drawn[0], inputs[1]).isfinite()


def test_the_operators_describe_their_results():
    (emissions, mask), layer = batch(4, 3), new_layer(False)
    chains = [each.detach() for each in layer._chains(emissions, mask)]
    tags = _operators.viterbi(*chains)
    for name, more in {
        "log_likelihood": [tags],
        "gradients": [tags, torch.ones(3)],
        "viterbi": [],
        "marginals": [],
        "entropy": [],
        "top_k": [2],
        "sample": [torch.rand(3, 4, 2, dtype=torch.float64)],
    }.items():
        report = torch.library.opcheck(
            getattr(_operators, name), (*chains, *more), test_utils=["test_schema", "test_faketensor"]
        )
        assert set(report.values()) == {"SUCCESS"}


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.slow
def test_viterbi_in_onnxruntime(batch_first, tmp_path):
    import onnxruntime

    class Decoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.crf = new_layer(batch_first)

        def forward(self, emissions, mask):
            return self.crf.viterbi(emissions, mask)

    decoder, axes = Decoder().eval(), {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    torch.onnx.export(
        decoder, batch(3, 4), tmp_path / "crf.onnx", dynamo=True, dynamic_shapes=(axes, axes), verbose=False
    )
    session = onnxruntime.InferenceSession(tmp_path / "crf.onnx")
    for shape in [(3, 4), (1, 1), (7, 1), (1, 60), (9, 33)]:
        emissions, mask = batch(*shape)
        (found,) = session.run(None, {"emissions": emissions.numpy(), "mask": mask.numpy()})
        assert found.tolist() == decoder(emissions, mask).tolist()


@pytest.mark.slow
def test_the_triton_kernels_compile_for_a_gpu(tmp_path):
    """The interpreter accepts code that the compiler refuses. Compiling needs no GPU."""
    pytest.importorskip("triton")
    program = """
import triton
from triton.backends.compiler import GPUTarget
from fastcrf.torch import _triton

types = {"mask": "*i1", "tags": "*i64", "paths": "*i64", "T": "i32", "L": "i32"}
for kernel, flags in [
    (_triton._forward, {"BEST": False, "HAS_TAGS": True}),
    (_triton._forward, {"BEST": True, "HAS_TAGS": False}),
    (_triton._backward, {"HAS_TAGS": True}),
    (_triton._trace_back, {}),
]:
    signature = {name: types.get(name, "constexpr" if name.isupper() else "*fp32") for name in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, flags | {"BLOCK": 16})
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]
"""
    variables = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=variables, check=True)


def test_the_first_call_does_not_import_the_compiler():
    program = """
import sys, torch, fastcrf.torch
layer = fastcrf.torch.CRF(3)
layer(torch.zeros(2, 1, 3), torch.zeros(2, 1).long()).backward()
layer.decode(torch.zeros(2, 1, 3))
assert "torch._dynamo" not in sys.modules and "transformers" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # which the compiler reads where a graph breaks
def test_partial_labels_in_one_graph_and_decoding_outside_it():
    layer, (emissions, mask) = new_layer(), batch(3, 4)
    allowed = (emissions > 0) | (torch.arange(5) == 4)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    assert_close(*(each(emissions, None, mask, allowed=allowed) for each in (compiled, layer)))
    assert torch.compile(layer.decode, backend="aot_eager")(emissions, mask) == layer.decode(emissions, mask)


def test_only_compiling_needs_the_private_assertion(monkeypatch):
    monkeypatch.delattr(torch, "_assert_async")
    with pytest.raises(ValueError, match="has the tag 5"):
        new_layer()(batch(3, 4)[0], torch.full((3, 4), 5))


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # which the exporter reads
def test_a_layer_with_labels_compiles_and_exports():
    class Loss(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.crf = CRF.from_labels(["O", "B-X", "I-X"])

        def forward(self, emissions, tags):
            return -self.crf(emissions, tags, tags != -100)

    model, emissions, tags = Loss(), torch.randn(2, 3, 3), torch.tensor([[1, -100, 2], [0, 1, -100]])
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    exported = torch.export.export(model, (emissions, tags)).module()
    for each in (compiled, exported):
        torch.testing.assert_close(each(emissions, tags), model(emissions, tags))
    with pytest.raises(RuntimeError, match="the constraints forbid"):
        compiled(emissions, tags.flip(1))
