"""The PyTorch layer beside pytorch-crf, on the CPU."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
import torchcrf

import fastcrf.torch
from fastcrf import _kernels

from .bench import Bench, backends
from .jobs import measured
from .timing import check, megabytes, report, timed

SHAPES = (32, 128, 9), (32, 128, 37), (8, 512, 17), (32, 64, 128)  # batch, length, labels
CALLS = 5, 100  # in a round, by the peer and by us

Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def _layers(n_labels: int) -> tuple[Any, Any]:
    theirs, ours = torchcrf.CRF(n_labels, batch_first=True), fastcrf.torch.CRF(n_labels, batch_first=True)
    ours.load_state_dict(theirs.state_dict())
    return theirs, ours


def _batch(shape: tuple[int, int, int]) -> Batch:
    return torch.randn(shape, requires_grad=True), torch.randint(shape[2], shape[:2]), torch.ones(shape[:2]).bool()


def _learn(crf: Any, batch: Batch) -> list[torch.Tensor]:
    inputs = [batch[0], *crf.parameters()]
    for each in inputs:
        each.grad = None
    (loss := -crf(*batch)).backward()
    return [loss, *(each.grad for each in inputs)]


def _decode(crf: Any, batch: Batch) -> list[list[int]]:
    with torch.no_grad():
        return crf.decode(batch[0], batch[2])


def _agree(theirs: list[Any], ours: list[Any]) -> bool:
    """The peer's float32 sums grow along the chain, and so does their rounding error."""
    pairs = [(torch.as_tensor(one), torch.as_tensor(other)) for one, other in zip(theirs, ours, strict=True)]
    return all((one - other).abs().max() <= 2e-3 * one.abs().max() for one, other in pairs)


def _compare(bench: Bench, title: str, work: Callable[[Any, Batch], Any], shape: tuple[int, int, int]) -> None:
    def repeat(crf: Any, calls: int) -> None:
        for _ in range(calls):
            work(crf, batch)

    torch.manual_seed(0)
    layers, batch, times = _layers(shape[2]), _batch(shape), ([], [])
    check(_agree(*(work(crf, batch) for crf in layers)), "both layers give one result")
    for _ in range(bench.rounds):
        for crf, calls, side in zip(layers, CALLS, times, strict=True):
            side.append(timed(repeat, crf, calls)[0] / calls)
    report(title, *times)


def layer(bench: Bench) -> None:
    for words, backend, n_threads in [(*each, 1) for each in backends()] + [(", two threads", fastcrf.backend(), 2)]:
        torch.set_num_threads(n_threads)
        with _kernels.use(backend):
            for name, work in (("Loss and backward", _learn), ("Decode", _decode)):
                for shape in SHAPES:
                    _compare(bench, f"{name}, {' x '.join(map(str, shape))}{words}", work, shape)


def _peak(side: int, n_labels: int) -> int:
    crf = _layers(n_labels)[side]
    _learn(crf, _batch((1, 2, n_labels)))  # torch loads much of itself on first use
    return measured(_learn, crf, _batch((64, 256, n_labels)))[1]


def layer_memory(bench: Bench) -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for n_labels in (64, 128, 256):
            peaks = [[fresh.submit(_peak, side, n_labels).result() for _ in range(bench.rounds)] for side in (0, 1)]
            report(f"Peak memory of loss and backward, 64 x 256 x {n_labels}", *peaks, show=megabytes)
