"""Small layers and batches, with every path listed."""

import math

import numpy as np
import torch

import fastcrf
from fastcrf.torch import CRF
from tests.support.enumeration import Paths

MASKS = [[1, 1, 1, 1, 1], [1, 0, 1, 0, 1], [0, 1, 1, 0, 0], [0, 0, 0, 0, 0], [0, 0, 0, 1, 0], [1, 1, 0, 0, 0]]


def new_layer(n_tags, batch_first=True, dtype=torch.float32, **options):
    layer = CRF(n_tags, batch_first, **options).to(dtype)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    return layer


def gradients(value, emissions, layer):
    return torch.autograd.grad(value, [emissions, layer.transitions, layer.start_transitions, layer.end_transitions])


class Case:
    def __init__(self, dtype, is_constrained):
        labels = ["B-X", "I-X", "O"]
        self.constraints = fastcrf.allowed_transitions(labels, "BIO")
        self.constraints[2][0] = False  # an end constraint too
        self.layer = new_layer(3, dtype=dtype, constraints=self.constraints if is_constrained else None)
        self.mask, self.tolerance = torch.tensor(MASKS).bool(), 2e-5 if dtype == torch.float32 else 1e-10
        self.emissions = (2 * torch.randn(6, 5, 3, dtype=dtype)).masked_fill(~self.mask[..., None], math.nan)
        shared = [self.layer.transitions, self.layer.start_transitions, self.layer.end_transitions]
        shared = [
            np.where(ok | (not is_constrained), each.detach(), -np.inf)
            for ok, each in zip(self.constraints, shared, strict=True)
        ]
        self.paths = [
            Paths.of_arrays(row[on].numpy(), *shared) for row, on in zip(self.emissions, self.mask, strict=True)
        ]

    def padded(self, paths):
        tags = torch.full(self.mask.shape, -100)
        tags[self.mask] = torch.tensor([tag for path in paths for tag in path])
        return tags


def zeroed(n_tags):
    layer = CRF(n_tags, batch_first=True)
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    return layer
