#!/usr/bin/env bash
# Checks and times the PyTorch layer on CUDA. It needs `pip install -e ".[dev]"`, with a CUDA build of torch.
set -euo pipefail
cd "$(dirname "$0")/.."
python -c 'import torch; assert torch.cuda.is_available(), "torch finds no GPU"'
python -m pytest --all tests/torch
for fused in 1 0; do
    echo "FASTCRF_TRITON=$fused"
    FASTCRF_TRITON=$fused python -m benchmarks --data . layer_gpu
done
