"""A CRF layer for PyTorch, and the BiLSTM-CRF. They need the extra named `torch`."""

from ._bilstm import BiLSTMCRF
from ._layer import CRF

__all__ = ["CRF", "BiLSTMCRF"]
