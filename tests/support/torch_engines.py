"""Makes the PyTorch layer run on one of its engines: "kernels", "tensors" or "triton"."""

import os

import pytest
import torch

from fastcrf.torch import _cpu, _engines, _operators

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


def use(engine, monkeypatch):
    """Without a GPU, Triton's interpreter and the plain operations run on the CPU."""
    if engine == "tensors":
        monkeypatch.setattr(_engines, "_on_kernels", lambda chains: False)
    if engine == "triton":
        pytest.importorskip("triton")
        from fastcrf.torch import _triton

        def moved(value, device):
            if isinstance(value, tuple):
                parts = [moved(each, device) for each in value]
                return value._make(parts) if hasattr(value, "_make") else tuple(parts)
            return None if value is None else value.to(device)

        class OnDevice:
            def __getattr__(self, name):
                device = "cuda" if torch.cuda.is_available() else "cpu"
                return lambda *given: moved(getattr(_triton, name)(*moved(given, device)), "cpu")

        monkeypatch.setattr(_operators, "_engine", lambda scores: OnDevice() if scores.itemsize == 4 else _cpu)
