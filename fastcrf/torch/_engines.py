"""Chooses the engine for each query.

The fused engines, fastcrf's kernels and Triton's, answer a query in one call, and are reached through _operators.py.
Plain tensor operations, in _tensors.py, serve where those cannot.
"""

import os

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import _operators, _tensors
from ._chains import Chains
from ._exporting import is_exporting

USE_TRITON = os.environ.get("FASTCRF_TRITON") == "1"
TRITON_LABELS = 128  # more would not fit in a program's registers

# Without this private function, only torch.func fails.
_is_in_torch_func = getattr(torch._C, "_are_functorch_transforms_active", bool)


def _is_transformed(chains: Chains) -> bool:
    """Tell whether an export, torch.func or forward mode is at work. They need to see each operation."""
    if torch.compiler.is_compiling():
        return is_exporting()
    return _is_in_torch_func() or any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in chains)


def _on_kernels(chains: Chains) -> bool:
    """Tell whether fastcrf's own kernels can take these chains."""
    return chains.emissions.is_cpu and not _is_transformed(chains)


def _is_fused(chains: Chains) -> bool:
    """Tell whether fastcrf's kernels can take these chains, or Triton's, which have only the loss and Viterbi."""
    emissions = chains.emissions
    if USE_TRITON and emissions.is_cuda and not _is_transformed(chains):
        return emissions.dtype == torch.float32 and emissions.shape[2] <= TRITON_LABELS
    return _on_kernels(chains)


def _has_gradient(chains: Chains) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in chains)


def detached(chains: Chains) -> Chains:
    return Chains(*[tensor.detach() for tensor in chains]) if torch.is_grad_enabled() else chains


def on_cpu(chains: Chains) -> Chains:
    return Chains(*[tensor.detach().cpu() for tensor in chains])


def log_likelihoods(chains: Chains, tags: Tensor | None) -> Tensor:
    """Compute each sequence's log-likelihood, or without tags its -log Z."""
    if _is_fused(chains):
        return _operators.LogLikelihoods.apply(*chains, tags)
    return _tensors.log_likelihood(chains, tags)


def total_log_likelihood(chains: Chains, tags: Tensor | None) -> Tensor:
    if _has_gradient(chains) and _is_fused(chains):
        return _operators.TotalLogLikelihood.apply(*chains, tags)
    return log_likelihoods(chains, tags).sum()


def viterbi(chains: Chains) -> Tensor:
    return _operators.viterbi(*detached(chains)) if _is_fused(chains) else _tensors.viterbi(detached(chains))


def marginals(chains: Chains) -> Tensor:
    is_fast = _on_kernels(chains) and not _has_gradient(chains)
    return _operators.marginals(*chains) if is_fast else _tensors.marginals(chains)


def entropy(chains: Chains) -> Tensor:
    is_fast = _on_kernels(chains) and not _has_gradient(chains)
    return _operators.entropy(*chains) if is_fast else _tensors.entropy(chains)


def top_k(chains: Chains, k: int) -> Tensor:
    """Find the k best paths, as B x T x k."""
    return _operators.top_k(*on_cpu(chains), k).to(chains.mask.device)


def sample(chains: Chains, n: int, generator: torch.Generator | None) -> Tensor:
    """Draw n paths, as B x T x n."""
    if not _on_kernels(chains):
        return _tensors.sample(detached(chains), n, generator)
    uniforms = torch.rand((*chains.mask.shape, n), generator=generator, dtype=torch.float64, device="cpu")
    return _operators.sample(*detached(chains), uniforms)
