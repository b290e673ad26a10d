"""The fused engines as custom operators, which torch.compile traces without looking inside."""

from typing import Any

import torch
from torch import Tensor
from torch.library import custom_op

from . import _cpu
from ._chains import Chains, Gradients

_CHAINS = "Tensor emissions, Tensor mask, Tensor transitions, Tensor start, Tensor end"


def _engine(emissions: Tensor) -> Any:
    if emissions.is_cpu:
        return _cpu
    from . import _triton

    return _triton


def _define(name: str, more: str, results: str, run: Any, describe: Any) -> Any:
    """An operator of a `Chains`' tensors and `more`. `describe` makes empty results, for tracing."""
    schema = f"({', '.join(filter(None, [_CHAINS, more]))}) -> {results}"
    operator = custom_op(
        f"fastcrf::{name}", lambda *given: run(Chains(*given[:5]), *given[5:]), mutates_args=(), schema=schema
    )
    operator.register_fake(lambda *given: describe(Chains(*given[:5]), *given[5:]))
    return operator


def _fused(name: str) -> Any:
    return lambda chains, *more: getattr(_engine(chains.emissions), name)(chains, *more)


def _by_row(chains: Chains, *_: Any) -> Tensor:
    return chains.emissions.new_empty(chains.mask.shape[:1])


def _paths(chains: Chains, *count: int) -> Tensor:
    return chains.mask.new_empty(*chains.mask.shape, *count, dtype=torch.int64)


def _like(scores: Tensor) -> Tensor:
    return scores.new_empty(scores.shape)


def _gradients(chains: Chains, *_: Any) -> Gradients:
    return _by_row(chains), _like(chains.emissions), _like(chains.transitions), _like(chains.start), _like(chains.end)


# None has a derivative of its own, so asking for one raises.
log_likelihood = _define("log_likelihood", "Tensor? tags", "Tensor", _fused("log_likelihood"), _by_row)
gradients = _define(
    "gradients", "Tensor? tags, Tensor weights", f"(Tensor{', Tensor' * 4})", _fused("gradients"), _gradients
)
viterbi = _define("viterbi", "", "Tensor", _fused("viterbi"), _paths)
marginals = _define("marginals", "", "Tensor", _cpu.marginals, lambda chains: _like(chains.emissions))
entropy = _define("entropy", "", "Tensor", _cpu.entropy, _by_row)
top_k = _define("top_k", "int k", "Tensor", _cpu.top_k, _paths)
sample = _define("sample", "Tensor uniforms", "Tensor", _cpu.sample, lambda chains, u: _paths(chains, u.shape[2]))


class LogLikelihoods(torch.autograd.Function):
    """One for each chain. The backward pass redoes the recursions, now that it knows each chain's weight."""

    @staticmethod
    def forward(context: Any, *inputs: Tensor | None) -> Tensor:
        context.save_for_backward(*inputs)
        return log_likelihood(*inputs)

    @staticmethod
    def backward(context: Any, *weights: Tensor) -> tuple[Tensor | None, ...]:
        _, states, *shared = gradients(*context.saved_tensors, *weights)
        return states, None, *shared, None


class TotalLogLikelihood(torch.autograd.Function):
    """All chains have one weight, so one pass gives the sum and its gradient, which the backward pass only scales."""

    @staticmethod
    def forward(context: Any, emissions: Tensor, *others: Tensor) -> Tensor:
        inputs = emissions, *others, emissions.new_ones(emissions.shape[0])
        values, *counts = gradients(*inputs)
        context.save_for_backward(*inputs, *counts)
        return values.sum()

    @staticmethod
    def backward(context: Any, *weight: Tensor) -> tuple[Tensor | None, ...]:
        saved = context.saved_tensors
        # Under create_graph the saved counts would pass for constants, and a second derivative for zero.
        counts = gradients(*saved[:-4])[1:] if torch.is_grad_enabled() else saved[-4:]
        states, *shared = (each * weight[0] for each in counts)
        return states, None, *shared, None
