"""Tells an export from a compilation."""

import torch


def is_exporting() -> bool:
    """Tell whether an export is under way.

    In torch 2.8 and 2.9 the public function is true under torch.compile too, where `scan` gives wrong gradients.
    """
    return torch.compiler.is_exporting() and getattr(torch.compiler, "_is_exporting_flag", True)
