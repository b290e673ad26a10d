"""The PyTorch layer beside pytorch-crf."""

import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from statistics import mean
from typing import Any

import torch
import torchcrf

import fastcrf.torch
from fastcrf import _kernels

from .bench import Bench, backends
from .jobs import measured
from .timing import check, duration, megabytes, report

SHAPES = (32, 128, 9), (32, 128, 37), (8, 512, 17), (32, 64, 128)  # batch, length, labels
CALLS = 5  # of each side in a round, in turn and on new inputs, as a network would make them

Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def _layers(n_labels: int, device: str = "cpu") -> tuple[Any, Any]:
    theirs = torchcrf.CRF(n_labels, batch_first=True)
    ours = fastcrf.torch.CRF(n_labels, batch_first=True, validate=device == "cpu")
    ours.load_state_dict(theirs.state_dict())
    return theirs.to(device), ours.to(device)


def _batch(shape: tuple[int, int, int], device: str = "cpu") -> Batch:
    with torch.device(device):
        batch = torch.randn(shape, requires_grad=True), torch.randint(shape[2], shape[:2]), torch.ones(shape[:2]).bool()
    if device == "cuda":
        torch.cuda.synchronize()
    return batch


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


def _seconds(work: Callable[[Any, Batch], Any], crf: Any, batch: Batch) -> float:
    began = time.perf_counter()
    work(crf, batch)
    if batch[0].is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - began


def _compare(bench: Bench, words: str, shapes: Sequence[tuple[int, int, int]], device: str = "cpu") -> None:
    for (name, work), shape in product((("Loss and backward", _learn), ("Decode", _decode)), shapes):
        torch.manual_seed(0)
        layers, batch = _layers(shape[2], device), _batch(shape, device)
        check(_agree(*(work(crf, batch) for crf in layers)), "both layers give one result")
        rounds = []
        for _ in range(bench.rounds):
            calls = [[_seconds(work, crf, _batch(shape, device)) for crf in layers] for _ in range(CALLS)]
            rounds.append(list(map(mean, zip(*calls, strict=True))))
        title = f"{name}, {' x '.join(map(str, shape))}{words}"
        report(title, *zip(*rounds, strict=True))
        if device == "cuda":
            print(f"{title}: {[_count_launches(work, crf, batch) for crf in layers]} launches", file=sys.stderr)


def layer(bench: Bench) -> None:
    torch.set_num_threads(1)
    for words, backend in backends():
        with _kernels.use(backend):
            _compare(bench, words, SHAPES[:1] if words else SHAPES)


def layer_threads(bench: Bench) -> None:
    torch.set_num_threads(2)
    _compare(bench, ", two threads", SHAPES)


def _count_launches(work: Callable[[Any, Batch], Any], crf: Any, batch: Batch) -> int:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        _seconds(work, crf, batch)
    return sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profile.events())


class _Nothing(torch.autograd.Function):
    """The floor: what any loss with a backward pass of its own costs."""

    @staticmethod
    def forward(context: Any, emissions: torch.Tensor) -> torch.Tensor:
        context.gradient = torch.empty_like(emissions)
        return emissions.new_empty(())

    @staticmethod
    def backward(context: Any, _: torch.Tensor) -> torch.Tensor:
        return context.gradient


def layer_gpu(bench: Bench) -> None:
    if not torch.cuda.is_available():
        print("layer_gpu needs a GPU", file=sys.stderr)
        return
    _compare(bench, f", {torch.cuda.get_device_name()}", (*SHAPES, (1024, 128, 17)), "cuda")
    arguments = (lambda _, batch: _Nothing.apply(batch[0]).backward()), None, _batch(SHAPES[0], "cuda")
    print(f"An empty autograd function: {duration(min(_seconds(*arguments) for _ in range(100)))}", file=sys.stderr)


def _peak(side: int, n_labels: int) -> int:
    crf = _layers(n_labels)[side]
    _learn(crf, _batch((1, 2, n_labels)))  # torch loads much of itself on first use
    return measured(_learn, crf, _batch((64, 256, n_labels)))[1]


def layer_memory(bench: Bench) -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for n_labels in (64, 128, 256):
            peaks = [[fresh.submit(_peak, side, n_labels).result() for _ in range(bench.rounds)] for side in (0, 1)]
            report(f"Peak memory of loss and backward, 64 x 256 x {n_labels}", *peaks, show=megabytes)
