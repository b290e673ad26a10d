"""The fused engines as custom operators, which torch.compile traces without looking inside."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from . import _cpu, _tensors
from ._chains import Chains, Gradients

# `custom_op` would add tens of microseconds to a call, and import the compiler at the first.
_LIBRARY = torch.library.Library("fastcrf", "FRAGMENT")
_CHAINS = "Tensor emissions, Tensor mask, Tensor transitions, Tensor start, Tensor end"
_GRADIENTS = "(Tensor, Tensor, Tensor, Tensor, Tensor)"


def _engine(emissions: Tensor) -> Any:
    """Choose the engine's module for this device. Triton is imported only when it is needed."""
    if emissions.is_cpu:
        return _cpu
    from . import _triton

    return _triton


def _define(name: str, arguments: list[str], results: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    """Define an operator that takes the five tensors of a `Chains`, and then `arguments`.

    `run` and `fake` take the `Chains` whole. `fake` makes empty results of the right shapes and types, for tracing.
    """
    untraced = cache(lambda: torch.compiler.disable(run))

    def kernel(*given: Any) -> Any:
        """Run the engine untraced. Where a compiled function falls back to Python, the compiler would trace it."""
        return (untraced() if "torch._dynamo" in sys.modules else run)(Chains(*given[:5]), *given[5:])

    _LIBRARY.define(f"{name}({', '.join([_CHAINS, *arguments])}) -> {results}")
    _LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    _LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(f"fastcrf::{name}", lambda *given: fake(Chains(*given[:5]), *given[5:]), lib=_LIBRARY)
    return getattr(torch.ops.fastcrf, name).default


def _on_device(name: str) -> Callable[..., Any]:
    """Make a function that calls the one of this name in the engine for the tensors' device."""
    return lambda chains, *arguments: getattr(_engine(chains.emissions), name)(chains, *arguments)


def _empty(scores: Tensor) -> Tensor:
    """Make an empty tensor of the same shape, which is contiguous whatever the strides of `scores` are."""
    return scores.new_empty(scores.shape)


def _fake_values(chains: Chains, *_: Any) -> Tensor:
    return chains.emissions.new_empty(chains.mask.shape[:1])


def _fake_gradients(chains: Chains, *_: Any) -> Gradients:
    emissions, _mask, transitions, start, end = chains
    return _fake_values(chains), _empty(emissions), _empty(transitions), _empty(start), _empty(end)


def _fake_marginals(chains: Chains) -> Tensor:
    return _empty(chains.emissions)


def _fake_paths(chains: Chains, *n_paths: int) -> Tensor:
    """Make empty paths, of B x T or B x T x n."""
    return chains.mask.new_empty(*chains.mask.shape, *n_paths, dtype=torch.int64)


def _fake_samples(chains: Chains, uniforms: Tensor) -> Tensor:
    return _fake_paths(chains, uniforms.shape[2])


# No operator has a derivative. _engines.py calls one only where none is needed, or through the classes below.
log_likelihood = _define("log_likelihood", ["Tensor? tags"], "Tensor", _on_device("log_likelihood"), _fake_values)
gradients = _define(
    "gradients", ["Tensor? tags", "Tensor weights"], _GRADIENTS, _on_device("gradients"), _fake_gradients
)
viterbi = _define("viterbi", [], "Tensor", _on_device("viterbi"), _fake_paths)
marginals = _define("marginals", [], "Tensor", _cpu.marginals, _fake_marginals)
entropy = _define("entropy", [], "Tensor", _cpu.entropy, _fake_values)
top_k = _define("top_k", ["int k"], "Tensor", _cpu.top_k, _fake_paths)
sample = _define("sample", ["Tensor uniforms"], "Tensor", _cpu.sample, _fake_samples)


def _differentiable_gradients(inputs: tuple[Tensor, ...], weights: Tensor) -> tuple[Tensor | None, ...]:
    """Compute gradients that have derivatives of their own, for a backward pass under create_graph."""
    scores = [tensor.view_as(tensor) if tensor.requires_grad else tensor for tensor in inputs[:5]]
    values = _tensors.log_likelihood(Chains(*scores), inputs[5])
    tracked = [tensor for tensor in scores if tensor.requires_grad]
    found = iter(torch.autograd.grad(values, tracked, weights.expand_as(values), create_graph=True, allow_unused=True))
    return *(next(found) if tensor.requires_grad else None for tensor in scores), None


class LogLikelihoods(torch.autograd.Function):
    """This function gives each chain's log-likelihood, from the five tensors of a `Chains` and the tags.

    The backward pass redoes the recursions, now that it knows each chain's weight. The mask and tags have no gradient.
    """

    @staticmethod
    def forward(context: Any, *inputs: Tensor | None) -> Tensor:
        context.save_for_backward(*inputs)
        return log_likelihood(*inputs)

    @staticmethod
    def backward(context: Any, *weights: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            return _differentiable_gradients(context.saved_tensors, *weights)
        _, d_emissions, d_transitions, d_start, d_end = gradients(*context.saved_tensors, *weights)
        return d_emissions, None, d_transitions, d_start, d_end, None


class TotalLogLikelihood(torch.autograd.Function):
    """This function sums the chains' log-likelihoods, from the same inputs as `LogLikelihoods`.

    All chains have one weight, so one pass gives the sum and its gradient, which the backward pass only scales.
    """

    @staticmethod
    def forward(context: Any, emissions: Tensor, *others: Tensor) -> Tensor:
        values, *counts = gradients(emissions, *others, emissions.new_ones(emissions.shape[0]))
        context.save_for_backward(emissions, *others, *counts)
        return values.sum()

    @staticmethod
    def backward(context: Any, *weight: Tensor) -> tuple[Tensor | None, ...]:
        saved = context.saved_tensors
        if torch.is_grad_enabled():
            return _differentiable_gradients(saved[:-4], *weight)
        d_emissions, d_transitions, d_start, d_end = (count * weight[0] for count in saved[-4:])
        return d_emissions, None, d_transitions, d_start, d_end, None
