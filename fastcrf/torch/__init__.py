"""A CRF layer for PyTorch, and taggers built on it. They need the extra named `torch`."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from .._core.extras import needs_extra as _needs_extra

with _needs_extra("torch", "torch"):
    import torch as _  # noqa: F401

from ._bilstm import BiLSTMCRF
from ._layer import CRF
from ._pieces import align_labels

# TransformerCRF is not listed, so that `import *` works without transformers.
__all__ = ["CRF", "BiLSTMCRF", "align_labels"]

if _TYPE_CHECKING:
    from ._transformer import TransformerCRF as TransformerCRF
else:

    def __getattr__(name: str) -> type:
        if name != "TransformerCRF":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._transformer import TransformerCRF

        return TransformerCRF
